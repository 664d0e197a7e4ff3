"""Tasks that a crash or an interrupt cut short.

The parent's call is settled and never starts again. The child has a journal of its own, so it goes on as any session
does, and its report reaches the parent as a note.
"""

import asyncio
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from pawl.app.account import is_crash
from pawl.app.options import Options
from pawl.app.session import AgentSession, opened
from pawl.app.subagents.changes import adopt_changes
from pawl.app.subagents.children import HALTING, Children, child_id, own_ids
from pawl.app.subagents.errand import Errand
from pawl.core.entries import Entry, Queued, Stopped
from pawl.core.errors import SessionBusy
from pawl.core.messages import Note, Prompt, Result, Step
from pawl.core.stream import Notice
from pawl.core.verdict import Stop
from pawl.tools.task import Assignment, Task

TOPIC = "task"
OPENING = "News of the tasks whose outcome was unknown. None was started twice."


async def recover(parent: AgentSession, step: Step) -> None:
    """Adopts what the step's children had changed, so that undo covers it even if the session never runs again."""
    store, errands = parent.store, [errand for errand, _ in _errands(parent, step)]
    for errand in errands:
        with suppress(SessionBusy):
            async with opened(store, store.open(errand.id), parent.project, Options()):
                pass  # Opening a session closes what a crash left open.
    adopt_changes(parent, {errand.id: errand.key for errand in errands})


async def resume(children: Children, step: Step) -> Stop | None:
    """Records the reports. A rejection, a loop or a spent budget stops the parent too."""
    parent, recorder = children.parent, children.parent.processor.recorder
    cut = [(errand, result) for errand, result in _errands(parent, step) if result.outcome == "interrupted"]
    since = _after(step.reply.time, parent.journal.entries())
    if not cut or any(isinstance(entry, Note) and entry.topic == TOPIC for entry in since):
        return None
    newest = next(message for message in reversed(parent.transcript.history) if not isinstance(message, Note))
    async with asyncio.TaskGroup() as group:
        runs = {e: group.create_task(_go_on(children, e, result, isinstance(newest, Prompt))) for e, result in cut}
    stops = {errand: run.result() for errand, run in runs.items()}
    room = parent.processor.real_window.result_limit
    reports = (
        f"## {errand.assignment.description}\n{parent.processor.toolbox.fit(errand.report(stopped), room)}"
        for errand, stopped in stops.items()
    )
    recorder.record(Note("\n\n".join([OPENING, *reports]), TOPIC))
    for errand, stopped in stops.items():
        if stopped.reason in HALTING:
            return Stop(stopped.reason, errand.report(stopped))
    return parent.loop.budget.spent() if parent.loop else None


async def _go_on(children: Children, errand: Errand, result: Result, user_spoke: bool) -> Stopped:
    entries = _after(result.started or 0, children.parent.store.entries(errand.id))
    if any(isinstance(entry, Prompt | Queued) for entry in entries):
        errand.prompt = None
    stops = [entry for entry in entries if isinstance(entry, Stopped)]
    if stops and stops[-1].reason == "done":
        return stops[-1]
    crashed = bool(stops) and is_crash(stops[-1])
    if user_spoke and not crashed:  # Whoever interrupts and then speaks may want something else now.
        return Stopped("interrupted")
    children.parent.processor.recorder.publish(Notice(f"Going on with the task `{errand.assignment.description}`."))
    return await children.run(errand)


def _errands(parent: AgentSession, step: Step) -> Iterator[tuple[Errand, Result]]:
    """The step's tasks that got as far as having a session. Those of a fork's original are not the fork's to run."""
    own = own_ids(parent)
    for call, result in zip(step.reply.calls, step.results, strict=True):
        if call.name.lower() == Task.name and result.started:
            with suppress(msgspec.DecodeError):  # A program may have a tool of its own by this name.
                assignment = msgspec.json.decode(call.arguments, type=Assignment)
                errand = Errand(call.key, assignment, child_id(parent.id, call.key))
                if errand.id in own:
                    yield errand, result


def _after(time: float, entries: list[Entry]) -> list[Entry]:
    return [entry for entry in entries if entry.time >= time]
