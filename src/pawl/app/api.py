"""The library's public names. Each can be imported from `pawl`."""

from pawl.app.agent import Agent
from pawl.app.attach import prompt_with
from pawl.app.commands import run_command
from pawl.app.config import Config
from pawl.app.features.base import Feature
from pawl.app.session import AgentSession as Session
from pawl.app.structured import json_answers
from pawl.core.calls import CallMoved
from pawl.core.enquiry import Enquiry
from pawl.core.entries import Changed, Compacted, Stopped
from pawl.core.errors import ConfigError, JournalError, PawlError, SessionBusy, SessionNotFound, ToolFailure
from pawl.core.events import CallProgress, Event, Retrying
from pawl.core.messages import Note, Prompt, Reply, Result, Step
from pawl.core.parts import Attachment, Failure, Usage
from pawl.core.permissions import Answer, Question
from pawl.core.stream import (
    Notice,
    ReasoningDelta,
    ReasoningEnd,
    ReasoningStart,
    StepFinish,
    StepStart,
    StreamEnd,
    StreamError,
    StreamEvent,
    TextDelta,
    TextEnd,
    TextStart,
    ToolCall,
    ToolError,
    ToolInputDelta,
    ToolInputEnd,
    ToolInputStart,
    ToolResult,
    Wire,
)
from pawl.core.verdict import Compact, Continue, Stop, Verdict
from pawl.core.window import Window
from pawl.ports import Context, Model, Output, Request, Tool
from pawl.runtime.budget import Limits
from pawl.runtime.gate import Gate
from pawl.runtime.processor import Processor
from pawl.tools.function import tool

__all__ = [
    "Agent",
    "Answer",
    "Attachment",
    "CallMoved",
    "CallProgress",
    "Changed",
    "Compact",
    "Compacted",
    "Config",
    "ConfigError",
    "Context",
    "Continue",
    "Enquiry",
    "Event",
    "Failure",
    "Feature",
    "Gate",
    "JournalError",
    "Limits",
    "Model",
    "Note",
    "Notice",
    "Output",
    "PawlError",
    "Processor",
    "Prompt",
    "Question",
    "ReasoningDelta",
    "ReasoningEnd",
    "ReasoningStart",
    "Reply",
    "Request",
    "Result",
    "Retrying",
    "Session",
    "SessionBusy",
    "SessionNotFound",
    "Step",
    "StepFinish",
    "StepStart",
    "Stop",
    "Stopped",
    "StreamEnd",
    "StreamError",
    "StreamEvent",
    "TextDelta",
    "TextEnd",
    "TextStart",
    "Tool",
    "ToolCall",
    "ToolError",
    "ToolFailure",
    "ToolInputDelta",
    "ToolInputEnd",
    "ToolInputStart",
    "ToolResult",
    "Usage",
    "Verdict",
    "Window",
    "Wire",
    "json_answers",
    "prompt_with",
    "run_command",
    "tool",
]
