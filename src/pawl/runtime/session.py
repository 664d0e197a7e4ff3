"""One conversation. Every face drives it through these few methods, and listens."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import msgspec
from msgspec.structs import replace

from pawl.core.entries import Brief, Queued, Stopped, Withdrawn
from pawl.core.errors import PawlError, SessionBusy
from pawl.core.events import Event
from pawl.core.messages import Note, Prompt
from pawl.core.stream import StepFinish, StreamEvent, ToolCall
from pawl.core.transcript import Transcript
from pawl.core.verdict import Stop
from pawl.ports import Journal, Snapshots
from pawl.runtime.gate import Gate
from pawl.runtime.loop import Loop, Rig
from pawl.runtime.processor import Processor
from pawl.runtime.recorder import Listener
from pawl.runtime.settle import settle
from pawl.runtime.supervisor import Supervisor, Work
from pawl.runtime.undo import Diff, Reverted, diff, redo, undo

MAX_PROMPT = 32 * 1024 * 1024
INTERRUPTED = Stop("interrupted")


class Session:
    def __init__(self, journal: Journal, processor: Processor, rig: Rig, snapshots: Snapshots | None = None) -> None:
        self.id, self.journal, self.processor, self.rig = journal.id, journal, processor, rig
        self._recorder, self._snapshots = processor.recorder, snapshots
        self._run: Supervisor | None = None  # The present run, or the last.
        self._reverting: asyncio.Future[Reverted] | None = None

    @property
    def transcript(self) -> Transcript:
        return self._recorder.transcript

    @property
    def busy(self) -> bool:
        return self._run is not None and not self._run.task.done()

    @property
    def loop(self) -> Loop | None:
        """Of the present run, or the last."""
        return self._run.loop if self._run else None

    @property
    def has_late_prompt(self) -> bool:
        """Whether a prompt was steered too late for the last run, and so needs another."""
        return self._run is not None and self._run.has_late_prompt

    def listen(self, listener: Listener) -> Callable[[], None]:
        """`listener` is called on the event loop, so it must not block. Returns the function that removes it."""
        return self._recorder.listen(listener)

    async def recover(self) -> None:
        """Closes whatever a crash left open."""
        settle(self._recorder)
        await self.processor.changes.recover()
        if self.transcript.facts.busy:
            self._recorder.record(Stopped("interrupted", "The process ended during this run."))

    def start(self, prompt: str | Prompt | None = None) -> "asyncio.Task[Stopped]":
        """Begins a run. With no prompt, it goes on with the one that was stopped."""
        return self._launch(prompt, Loop.run)

    async def run(self, prompt: str | Prompt | None = None) -> Stopped:
        """Runs to the next stop. Cancelling this interrupts the run."""
        return await self._see_through(self.start(prompt))

    async def send(self, prompt: str | Prompt | None = None) -> AsyncIterator[Event]:
        """Runs to the next stop, and yields each event. The run does not wait for the reader."""
        events: asyncio.Queue[Event | None] = asyncio.Queue()
        leave = self.listen(events.put_nowait)
        try:
            task = self.start(prompt)
            task.add_done_callback(lambda _: events.put_nowait(None))
            try:
                while (event := await events.get()) is not None:
                    yield event
                task.result()
            finally:
                if not task.done():
                    await self.stop()
        finally:
            leave()

    def steer(self, prompt: str | Prompt, *, follow_up: bool = False) -> None:
        """Queues a prompt for the next step or, as a follow-up, for when the turn is done."""
        self._recorder.record(Queued(self._prepared(prompt), follow_up))
        if self._run:
            self._run.steered = True

    def withdraw(self) -> list[Prompt]:
        """Takes back the prompts that are still queued."""
        return [self._recorder.record(Withdrawn(queued.prompt)).prompt for queued in self.transcript.facts.queue]

    def interrupt(self, why: Stop = INTERRUPTED) -> None:
        """Asks the run to stop now. What was done is kept."""
        if self._run:
            self._run.interrupt(why)

    async def stop(self) -> None:
        """Interrupts the run, and waits for its cleanup. An undo or a redo is let finish."""
        if self._reverting and not self._reverting.done():
            await asyncio.wait([self._reverting])
        if self._run and self.busy:
            self.interrupt()
            await asyncio.wait([self._run.task])

    async def compact(self) -> Stopped:
        return await self._see_through(self._launch(None, Loop.compact))

    async def call(self, prompt: str | Prompt, tool: str, arguments: dict[str, Any], *, then: str = "") -> Stopped:
        """Runs one call that the user gave, as a turn of its own. No rule is asked.

        Nor is the model, unless `then` is given: a note with which it goes on from the result.
        """

        async def events() -> AsyncIterator[StreamEvent]:
            yield ToolCall("", tool, msgspec.json.encode(arguments).decode())
            yield StepFinish()

        async def work(loop: Loop) -> Stop:
            await self.processor.process(events(), gate=Gate())
            if not then:
                return Stop("done")
            if not self.transcript.facts.run.halt:
                self._recorder.record(Note(then, "news"))
            return await loop.run()

        return await self._see_through(self._launch(prompt, work))

    async def undo(self, *, uncertain: bool = False) -> Reverted:
        """Takes back the newest turn: its files and its part of the conversation."""
        return await self._revert(lambda: undo(self._recorder, self.journal, self._snapshots, uncertain))

    async def redo(self) -> Reverted:
        return await self._revert(lambda: redo(self._recorder, self.journal, self._snapshots))

    async def diff(self, *, whole: bool = False) -> Diff:
        """What the newest turn changed, or the whole session."""
        return await diff(self.journal.entries(), self._snapshots, whole)

    async def _revert(self, work: Callable[[], Awaitable[Reverted]]) -> Reverted:
        """A cancellation waits for the end, or the files would go back and the conversation would not."""
        self._check_idle()
        self._reverting = task = asyncio.ensure_future(work())
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            await asyncio.wait([task])
            raise

    def _check_idle(self) -> None:
        if self.busy or (self._reverting and not self._reverting.done()):
            raise SessionBusy(f"Session {self.id} is at work. Wait for it, steer it, or interrupt it.")

    def _prepared(self, prompt: str | Prompt) -> Prompt:
        prompt = Prompt(prompt) if isinstance(prompt, str) else prompt
        if not prompt.whole.strip() and not prompt.attachments:
            raise PawlError("The prompt is empty. Say what you want done.")
        if len(prompt.whole) > MAX_PROMPT:
            raise PawlError("The prompt is over 32 MB. Put the text in a file, and name the file instead.")
        return replace(prompt, text=self._recorder.mask(prompt.text), context=self._recorder.mask(prompt.context))

    def _record_brief(self) -> None:
        brief, specs = self.transcript.facts.brief, self.processor.toolbox.specs
        if not brief.time or brief.tools != specs:
            self._recorder.record(Brief(brief.system if brief.time else self._recorder.mask(self.rig.system()), specs))

    def _launch(self, prompt: str | Prompt | None, work: Work) -> "asyncio.Task[Stopped]":
        self._check_idle()
        recorder, loop = self._recorder, Loop(self.processor, self.rig)
        prepared = None if prompt is None else self._prepared(prompt)
        settle(recorder)  # A full disk can have left a step open.
        self._record_brief()
        if prepared:
            # It waits its turn if a stopped run left older prompts in the queue, or if a hook has yet to see it.
            recorder.record(Queued(prepared) if self.transcript.facts.queue or self.rig.screen else prepared)
        waiting = [queued.prompt for queued in self.transcript.facts.queue] if prepared else []
        self._run = Supervisor(self.processor, loop, work, waiting)
        return self._run.task

    async def _see_through(self, task: "asyncio.Task[Stopped]") -> Stopped:
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            await self.stop()
            raise
