"""One conversation. Every face drives it through these few methods, and listens."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from pawl.core.entries import Brief, Queued, Stopped, StopReason, Withdrawn
from pawl.core.errors import JournalError, PawlError, SessionBusy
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
from pawl.runtime.undo import Diff, Reverted, diff, redo, undo

MAX_PROMPT = 32 * 1024 * 1024
DISK_REMEDY = "Check that the disk has room and that you may write there, and continue the session."
INTERRUPTED = Stop("interrupted")
Work = Callable[[Loop], Awaitable[Stop]]


class Session:
    def __init__(self, journal: Journal, processor: Processor, rig: Rig, snapshots: Snapshots | None = None) -> None:
        self.id, self.journal, self.processor, self.rig = journal.id, journal, processor, rig
        self.loop: Loop | None = None  # Of the present run, or the last.
        self._recorder, self._snapshots = processor.recorder, snapshots
        self._task: asyncio.Task[Stopped] | None = None
        self._deadline: asyncio.Timeout | None = None
        self._interrupted: Stop | None = None
        self._steered = self._restoring = False

    @property
    def transcript(self) -> Transcript:
        return self._recorder.transcript

    @property
    def busy(self) -> bool:
        return self._task is not None and not self._task.done()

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
        self._steered = True

    def withdraw(self) -> list[Prompt]:
        """Takes back the prompts that are still queued."""
        return [self._recorder.record(Withdrawn(queued.prompt)).prompt for queued in self.transcript.facts.queue]

    def interrupt(self, why: Stop = INTERRUPTED) -> None:
        """Asks the run to stop now. What was done is kept."""
        self._interrupted = self._interrupted or why
        if self._deadline and not self._deadline.expired():
            self._deadline.reschedule(0)

    async def stop(self) -> None:
        """Interrupts the run, and waits for its cleanup."""
        if self._task and self.busy:
            self.interrupt()
            await asyncio.wait([self._task])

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
        with self._reverting():
            return await undo(self._recorder, self.journal, self._snapshots, uncertain)

    async def redo(self) -> Reverted:
        with self._reverting():
            return await redo(self._recorder, self.journal, self._snapshots)

    async def diff(self, *, whole: bool = False) -> Diff:
        """What the newest turn changed, or the whole session."""
        return await diff(self.journal.entries(), self._snapshots, whole)

    @contextlib.contextmanager
    def _reverting(self) -> Iterator[None]:
        """The newest turn must stay the same while its files are restored."""
        self._check_idle()
        self._restoring = True
        try:
            yield
        finally:
            self._restoring = False

    def _check_idle(self) -> None:
        if self.busy or self._restoring:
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
        waiting: list[Prompt] = []
        if prepared:
            # What a stopped run left in the queue is older than this prompt, so it goes first.
            waiting = [*(queued.prompt for queued in self.transcript.facts.queue), prepared]
            if waiting[1:] or self.rig.screen:
                recorder.record(Queued(prepared))
            else:
                recorder.record(waiting.pop())
        self.loop, self._interrupted, self._steered = loop, None, False
        self._task = asyncio.create_task(self._conduct(work, loop, waiting))
        return self._task

    async def _conduct(self, work: Work, loop: Loop, waiting: list[Prompt]) -> Stopped:
        began = asyncio.get_running_loop().time()
        try:
            stop = await self._in_time(work, loop, waiting, began)
            while stop.reason == "done" and self._has_late_prompt():
                stop = await self._in_time(Loop.run, loop, [], began)
            return self._recorder.record(Stopped(stop.reason, stop.text))
        except PawlError as error:
            return self._give_up("error", str(error))
        except OSError as error:
            return self._give_up("error", f"{error}. {DISK_REMEDY}")
        except Exception as error:
            self._give_up("error", f"{type(error).__name__}: {error}")
            raise
        except asyncio.CancelledError:  # Whoever holds the task has cancelled it.
            self._give_up("interrupted")
            raise

    def _has_late_prompt(self) -> bool:
        """One came after the last verdict, or during work that asks for none, such as a compaction."""
        return self._steered and not self._interrupted and bool(self.transcript.facts.queue)

    async def _in_time(self, work: Work, loop: Loop, waiting: list[Prompt], began: float) -> Stop:
        """An interrupt is the time limit, brought forward."""
        seconds = self.rig.limits.seconds
        limit = None if seconds is None else began + seconds
        deadline = asyncio.timeout_at(0 if self._interrupted else limit)
        try:
            async with deadline as self._deadline:
                return await loop.admit(waiting) or await work(loop)
        except TimeoutError:
            if not deadline.expired():
                raise
            return self._interrupted or Stop("max_time", f"The limit of {seconds:g} s was reached.")
        finally:
            self._deadline = None
            await self.processor.changes.flush()

    def _give_up(self, reason: StopReason, cause: str = "") -> Stopped:
        """Listeners hear of the stop even when the journal can take no more."""
        stopped = Stopped(reason, self._recorder.mask(cause))
        with contextlib.suppress(JournalError):
            settle(self._recorder)
            return self._recorder.record(stopped)
        self._recorder.publish(stopped)
        return stopped

    async def _see_through(self, task: "asyncio.Task[Stopped]") -> Stopped:
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            await self.stop()
            raise
