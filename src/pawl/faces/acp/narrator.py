"""Turns one session's events into updates. Of a subagent, the editor is shown only the calls."""

from collections.abc import Sequence
from functools import partial
from uuid import uuid4

from acp import schema as s

from pawl.app.account import Account, Act
from pawl.app.session import AgentSession
from pawl.core.calls import CallMoved
from pawl.core.entries import Changed, Compacted, Entry, Planned, Stopped, Switched, Todo
from pawl.core.errors import PawlError
from pawl.core.events import CallProgress, Event, Retrying
from pawl.core.messages import Reply, Result
from pawl.core.stream import Notice, ReasoningDelta, StepStart, TextDelta, ToolCall, ToolError, ToolResult
from pawl.faces import describe
from pawl.faces.acp import calls
from pawl.faces.acp.meter import Meter
from pawl.faces.acp.outbox import Outbox, Update
from pawl.faces.report.patches import patches

SPEAK_FOR_THEMSELVES = ("done", "interrupted", "error", "empty")  # The last two are the error of the prompt's response.


class Narrator:
    """A listener."""

    def __init__(self, session: AgentSession, outbox: Outbox, meter: Meter, *, is_child: bool) -> None:
        self._session, self._outbox, self._meter, self._is_child = session, outbox, meter, is_child
        self._directory = session.project.directory
        self._account = Account(model=session.transcript.facts.model)
        self._message = ""
        self._progress: dict[str, str] = {}
        self.ids: dict[str, str] = {}  # By key. A key is given out again after a failed attempt, and an id never is.

    def __call__(self, event: Event) -> None:
        if isinstance(event, Entry):
            self._account.apply(event)
        if not self._is_child:
            self._tell(event)
        self._tell_of_calls(event)
        if isinstance(event, Reply | Compacted):
            self._meter.charge(self._account.lines[-1])
        elif isinstance(event, Stopped):
            self._account, self.ids = Account(model=self._account.model), {}

    def _tell(self, event: Event) -> None:
        outbox = self._outbox
        match event:
            case TextDelta():
                outbox.say("agent", self._message, event.text)
            case ReasoningDelta():
                outbox.say("thought", self._message, event.text)
            case StepStart():
                self._message = uuid4().hex
            case Planned():
                outbox.put(plan(event.todos))
            case Retrying():
                outbox.notify(describe.retrying(event, event.delay))
            case Notice():
                outbox.notify(event.text)
            case Compacted():
                outbox.notify(describe.compacted(event), "info")
            case Switched() if event.model != self._session.model.name:
                outbox.notify(f"Going on with {event.model}.")
            case Stopped() if event.reason not in SPEAK_FOR_THEMSELVES:
                outbox.notify(describe.stopped(event))

    def _tell_of_calls(self, event: Event) -> None:
        put, ids, acts = self._outbox.put, self.ids, self._account.acts
        match event:
            case CallMoved(state="pending"):
                ids[event.key] = id = uuid4().hex
                put(s.ToolCallStart(tool_call_id=id, status="pending", **calls.heading(event.name)))
            case CallMoved(state="running"):
                heading = calls.heading(event.name, event.title)
                put(s.ToolCallProgress(tool_call_id=ids[event.key], status="in_progress", **heading))
            case CallMoved(state="settled") if event.key not in acts:
                why = calls.verbatim("Dropped, because its reply broke off. It changed nothing.")
                put(s.ToolCallProgress(tool_call_id=ids[event.key], status="failed", content=[why]))
            case CallProgress():
                if event.key not in self._progress:
                    put(partial(self._output_so_far, event.key, ids[event.key]))
                self._progress[event.key] = event.text
            case Reply():
                for call in event.calls:
                    put(s.ToolCallProgress(tool_call_id=ids[call.key], **calls.inputs(call.arguments, self._directory)))
            case Result() | Changed() if event.key in ids and (isinstance(event, Result) or event.files):
                put(partial(self._ending, acts[event.key], ids[event.key]))
            case ToolCall(by_provider=True):
                ids[event.id] = id = uuid4().hex
                about = calls.heading(event.name) | calls.inputs(event.arguments, self._directory)
                put(s.ToolCallStart(tool_call_id=id, status="in_progress", **about))
            case ToolResult() | ToolError() if event.id in ids:
                status: s.ToolCallStatus = "failed" if isinstance(event, ToolError) else "completed"
                output = calls.verbatim(event.output)
                put(s.ToolCallProgress(tool_call_id=ids[event.id], status=status, content=[output]))

    async def _output_so_far(self, key: str, id: str) -> Update:
        return s.ToolCallProgress(tool_call_id=id, content=[calls.verbatim(self._progress.pop(key))])

    async def _ending(self, act: Act, id: str) -> Update | None:
        if not act.result:
            return None
        try:
            diffs = await patches(self._session.project, [act])
        except PawlError:
            diffs = {}
        heading = calls.heading(act.call.name, act.result.title)
        return s.ToolCallProgress(tool_call_id=id, **heading, **calls.ending(act, diffs, self._session.project.root))


def plan(todos: Sequence[Todo]) -> s.AgentPlanUpdate:
    entries = [
        s.PlanEntry(content=todo.content, priority=todo.priority, status=todo.status)
        for todo in todos
        if todo.status != "cancelled"
    ]
    return s.AgentPlanUpdate(entries=entries)
