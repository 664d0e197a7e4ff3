"""One run of one child session."""

import asyncio
from collections import deque
from collections.abc import Callable

from pawl.app.session import AgentSession
from pawl.core.calls import CallMoved
from pawl.core.entries import Stopped
from pawl.core.events import Event
from pawl.core.messages import Prompt
from pawl.core.permissions import Answer, Question
from pawl.ports import Approver
from pawl.tools.task import Assignment

SHOWN_CALLS = 5


class Errand:
    """With no prompt, the child goes on with the run that was stopped."""

    def __init__(self, key: str, assignment: Assignment, new_id: str) -> None:
        self.key, self.assignment, self.id = key, assignment, assignment.task_id or new_id
        self.prompt: Prompt | None = Prompt(assignment.prompt)
        self.progress: Callable[[str], None] = lambda text: None
        self.child: AgentSession | None = None
        self.interrupted = False
        self._calls: deque[str] = deque(maxlen=SHOWN_CALLS)

    def interrupt(self) -> None:
        self.interrupted = True
        if self.child:
            self.child.interrupt()

    async def ask(self, approver: Approver, question: Question) -> Answer:
        if self.interrupted:  # The cancellation is on its way, and nobody should be troubled meanwhile.
            await asyncio.Event().wait()
        return await approver(question)

    def show(self, event: Event) -> None:
        if isinstance(event, CallMoved) and event.state == "running":
            self._calls.append(" ".join(f"{event.name} {event.title[:200]}".split()))
            self.progress("\n".join(self._calls))

    def report(self, stopped: Stopped) -> str:
        if stopped.reason == "done":
            return f"{stopped.text}\n\n[task_id: {self.id}]"
        task, why = self.assignment.description, stopped.text or "It was interrupted."
        return f"The task `{task}` is unfinished, and what it did so far stands (task_id: {self.id}). {why}"
