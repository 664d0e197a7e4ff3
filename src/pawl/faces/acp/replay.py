"""Shows the editor a stored conversation."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from uuid import uuid4

from acp import schema as s

from pawl.app.account import is_crash
from pawl.app.project import Project
from pawl.app.session import AgentSession
from pawl.core.entries import FileChange, Stopped
from pawl.core.errors import PawlError
from pawl.core.messages import Prompt, Reply
from pawl.core.parts import Reasoning, Text
from pawl.faces.acp import calls
from pawl.faces.acp.narrator import plan
from pawl.faces.acp.outbox import Outbox
from pawl.faces.report.family import Placed
from pawl.faces.report.patches import patches
from pawl.ports import FileDiff


async def replay(session: AgentSession, family: Sequence[Placed], outbox: Outbox) -> None:
    """All of it but the turns that were undone, also what compaction has taken from the model."""
    live = [placed for placed in family if not placed.undone]
    diffs: Mapping[FileChange, FileDiff] = {}
    with suppress(PawlError):  # The conversation is worth having without them.
        diffs = await patches(session.project, (act for placed in live for act in placed.line.acts))
    for placed in live:
        if not placed.depth:
            _words(placed, outbox)
        _calls(placed, diffs, session.project, outbox)
    if todos := session.transcript.facts.todos:
        outbox.put(plan(todos))


def _words(placed: Placed, outbox: Outbox) -> None:
    message = uuid4().hex
    match entry := placed.line.entry:
        case Prompt():
            outbox.say("user", message, entry.text)
            for image in (attachment for attachment in entry.attachments if attachment.mime.startswith("image/")):
                content = s.ImageContentBlock(data=image.data, mime_type=image.mime)
                outbox.put(s.UserMessageChunk(content=content, message_id=f"user-{message}"))
        case Reply():
            for part in entry.parts:
                if isinstance(part, Text | Reasoning):
                    outbox.say("agent" if isinstance(part, Text) else "thought", message, part.text)
        case Stopped() if is_crash(entry) and not placed.following:
            outbox.notify(entry.text)


def _calls(placed: Placed, diffs: Mapping[FileChange, FileDiff], project: Project, outbox: Outbox) -> None:
    for act in placed.line.acts:
        about = calls.heading(act.call.name, act.result.title if act.result else "")
        about |= calls.inputs(act.call.arguments, project.directory)
        about |= calls.ending(act, diffs, project.root) or {"status": "failed"}
        outbox.put(s.ToolCallStart(tool_call_id=uuid4().hex, **about))
