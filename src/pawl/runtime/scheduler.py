"""Runs the calls of one reply.

A read starts as soon as it is whole, even while the reply streams. A write waits until the reply is in the journal and
the calls before it are over, and then records its intent before it starts. So an attempt that fails has changed
nothing and can be repeated, and a write that a crash cut short is known, and is never started again.
"""

import asyncio
import time
from functools import partial

from pawl.core.calls import CallMoved, CallState, Effect, must_wait
from pawl.core.entries import Started
from pawl.core.events import CallProgress
from pawl.core.loops import LONGEST_CYCLE, ROUNDS, Footprint, fingerprint
from pawl.core.messages import Outcome, Result
from pawl.core.parts import Call
from pawl.core.permissions import Answer, Need, Question, Ruling
from pawl.ports import Approver, Context, Output
from pawl.runtime.changes import ChangeLog
from pawl.runtime.gate import Gate, Refusal
from pawl.runtime.recorder import Recorder
from pawl.runtime.settle import NEVER_STARTED, OUTCOME_UNKNOWN, settle
from pawl.runtime.toolbox import Bound, Toolbox, describe

GRACE = 0.25  # Seconds that running calls get to finish when the step ends early.
UNWIND = 0.5  # And then to honour their cancellation.
READ_CUT_SHORT = "Interrupted before it finished. It only reads, so it changed nothing."
CUT_AT_THE_START = "Not run: the output limit cut it off before its arguments. Send it again, or in smaller calls."
AFTER_REFUSAL = "This call never started, because the run was stopped at another call of the same reply."


class Job:
    def __init__(self, call: Call, toolbox: Toolbox) -> None:
        self.call, self.fingerprint = call, fingerprint(call)
        self.bound: Bound | None = None
        self.problem = ""
        try:
            self.bound = toolbox.bind(call)
        except Exception as error:
            self.problem = describe(error)
        self.effect: Effect = self.bound.intent.effect if self.bound else "read"
        self.started: float | None = None
        self.asked: tuple[float, float] | None = None
        self.asked_for = self.progress = ""
        self.result: Result | None = None
        self.over = asyncio.Event()

    @property
    def title(self) -> str:
        return self.bound.intent.title if self.bound else ""


class Scheduler:
    def __init__(self, recorder: Recorder, toolbox: Toolbox, gate: Gate, changes: ChangeLog, limit: int) -> None:
        self._recorder, self._toolbox, self._gate, self._changes, self._limit = recorder, toolbox, gate, changes, limit
        self._states: dict[str, CallMoved] = {}
        self._jobs: dict[Job, asyncio.Task[None]] = {}
        self._committed = asyncio.Event()
        self._halted = False

    def expect(self, key: str, name: str) -> None:
        if key not in self._states:
            self._states[key] = CallMoved(key, name)
            self._recorder.publish(self._states[key])

    def submit(self, call: Call) -> None:
        self.expect(call.key, call.name)
        job = Job(call, self._toolbox)
        self._jobs[job] = asyncio.create_task(self._carry(job, list(self._jobs)))

    def commit(self) -> None:
        """The reply is in the journal."""
        self._committed.set()
        for job in self._jobs:
            if job.result:
                self._recorder.record(job.result)

    async def finish(self) -> None:
        if running := [task for task in self._jobs.values() if not task.done()]:
            await asyncio.wait(running, return_when=asyncio.FIRST_EXCEPTION)
        for task in self._jobs.values():
            if task.done():
                task.result()

    async def close(self) -> None:
        """Ends what still runs, and settles the step."""
        try:
            await self._wind_down()
        finally:
            for job in self._jobs:
                if job.started and not job.result:
                    truth = READ_CUT_SHORT if job.effect == "read" else OUTCOME_UNKNOWN
                    so_far = f"\nIts output so far:\n{job.progress}" if job.progress else ""
                    self._end(job, "interrupted", Output(truth + so_far))
                elif job.asked:
                    self._end(job, "interrupted", Output(NEVER_STARTED))
            settle(self._recorder)
            for key, moved in self._states.items():
                if moved.state not in ("completed", "failed"):
                    self._move(key, "failed")
                self._move(key, "settled")

    async def _wind_down(self) -> None:
        left = {job: task for job, task in self._jobs.items() if not task.done()}
        begun = {job: task for job, task in left.items() if job.started and self._committed.is_set()}
        children = [task for job, task in begun.items() if job.effect == "delegate"]
        running = [task for task in begun.values() if task not in children]
        try:
            for task in left.values():
                if task not in running:
                    task.cancel()
            if running:
                await asyncio.wait(running, timeout=GRACE)
        finally:
            for task in running:
                task.cancel()
        if left:
            await asyncio.wait(left.values(), timeout=UNWIND)
        if children:  # A child session winds down as this one does, so it ends, and its changes belong to this turn.
            await asyncio.wait(children)

    async def _carry(self, job: Job, earlier: list[Job]) -> None:
        try:
            output = await self._run(job, *await self._admit(job, earlier))
        except Refusal as refusal:
            self._end(job, refusal.outcome, Output(str(refusal)))
        else:
            self._end(job, output.halt or ("error" if output.failed else "ok"), output)

    async def _admit(self, job: Job, earlier: list[Job]) -> tuple[Bound, Ruling]:
        if job.effect != "read":
            await self._committed.wait()
            if (reply := self._recorder.transcript.reply) and reply.cut_before_arguments(job.call):
                raise Refusal("error", CUT_AT_THE_START)
        for other in earlier:
            if must_wait(job.effect, other.effect):
                await other.over.wait()
        cycle = await self._cycle(job, earlier)
        self._check_halt()
        if cycle:
            warned = job.fingerprint in self._recorder.transcript.facts.run.trail.warned
            await self._gate.admit_loop(job.call.name, cycle, warned, partial(self._ask, job, cycle))
        if job.bound is None:
            raise Refusal("error", job.problem)
        if revise := job.bound.intent.revise:
            await self._committed.wait()
            job.bound.intent = await revise(job.call.key)
            self._check_halt()
        intent = job.bound.intent
        needs = intent.needs or (Need(job.call.name),)
        return job.bound, await self._gate.admit(needs, partial(self._ask, job, ()), intent.opinion)

    async def _cycle(self, job: Job, earlier: list[Job]) -> tuple[Footprint, ...]:
        trail, reach = self._recorder.transcript.facts.run.trail, LONGEST_CYCLE * ROUNDS
        recent = [*(step.call for step in trail.steps[-reach:]), *(other.fingerprint for other in earlier[-reach:])]
        if recent[-reach:].count(job.fingerprint) < ROUNDS:
            return ()
        for other in earlier:  # Only their results can tell a loop from progress.
            await other.over.wait()
        return trail.after((other.call, other.result) for other in earlier if other.result).cycle(job.fingerprint)

    async def _ask(self, job: Job, cycle: tuple[Footprint, ...], approver: Approver, ruling: Ruling) -> Answer:
        await self._committed.wait()  # Nobody is troubled about a reply that may yet fail.
        self._check_halt()
        self._move(job.call.key, "asking", job.title)
        preview = job.bound.intent.preview if job.bound else None
        try:
            detail = "\n".join(step.label for step in cycle) or (preview() if preview else job.title)
        except Exception as error:
            raise Refusal("error", describe(error)) from None
        mask = self._recorder.mask
        ruling = ruling.masked(mask)
        question = Question(self._recorder.session, job.call.key, job.call.name, mask(job.title), mask(detail), ruling)
        job.asked_for = job.asked_for or ruling.permission
        since = job.asked[0] if job.asked else time.time()
        try:
            return await approver(question)
        finally:
            job.asked = (since, time.time())

    def _check_halt(self) -> None:
        if self._halted:
            raise Refusal("interrupted", AFTER_REFUSAL)

    async def _run(self, job: Job, bound: Bound, ruling: Ruling) -> Output:
        key, recorder, mark = job.call.key, self._recorder, None
        if job.effect != "read":
            mark = await self._changes.mark(bound.intent.paths)
            recorder.record(Started(key, mark), durable=True)
        job.started = time.time()
        self._move(key, "running", job.title)
        report = partial(self._report, job)
        try:
            return await bound.run(
                Context(recorder.session, key, self._limit, ruling.unconfined, report, recorder.record)
            )
        finally:
            self._changes.scan(key, mark)

    def _report(self, job: Job, text: str) -> None:
        job.progress = self._recorder.mask(text)
        self._recorder.publish(CallProgress(job.call.key, job.progress))

    def _end(self, job: Job, outcome: Outcome, output: Output) -> None:
        if job.result:
            return  # A tool that ignored its cancellation has finished after all. The model was told "unknown".
        self._halted |= outcome in ("rejected", "looped")
        mask, key = self._recorder.mask, job.call.key
        job.result = Result(
            key,
            outcome,
            self._toolbox.fit(mask(output.text), self._limit),
            title=mask(job.title),
            details=output.details,
            attachments=output.attachments,
            started=job.started,
            asked=job.asked,
            asked_for=job.asked_for,
            unique=output.unique,
            time=time.time(),
        )
        self._move(key, "completed" if outcome == "ok" else "failed", job.title)
        if self._committed.is_set():
            self._recorder.record(job.result)
        job.over.set()

    def _move(self, key: str, state: CallState, title: str = "") -> None:
        self._states[key] = self._states[key].to(state, self._recorder.mask(title))
        self._recorder.publish(self._states[key])
