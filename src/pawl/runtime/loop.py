"""The loop. It only obeys verdicts."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Sequence
from typing import assert_never

from msgspec import Struct
from msgspec.structs import replace

from pawl.core import retry
from pawl.core.entries import Switched, Withdrawn
from pawl.core.errors import PromptRefused
from pawl.core.events import Event, Retrying
from pawl.core.messages import Note, Prompt, Reply
from pawl.core.parts import Usage
from pawl.core.verdict import Compact, Continue, Stop, Tolerance, Verdict, too_long
from pawl.core.window import BYTES_PER_TOKEN, weigh
from pawl.ports import Advisor, Model, Request, Shelf
from pawl.runtime.budget import Budget, Limits
from pawl.runtime.compaction import compact
from pawl.runtime.processor import Processor

RETRIES_BEFORE_FALLBACK = 3


class Rig(Struct, kw_only=True):
    """What a session runs with, besides its processor. A face may change it between runs."""

    models: Callable[[], Sequence[Model]]  # The model, then those to fall back on. Called as each run begins.
    shelf: Shelf
    system: Callable[[], str] = str  # Called once, for a new session.
    advisors: Sequence[Advisor] = ()
    # Sees each prompt before the model does. It gives a note to go with it, or None, or raises `PromptRefused`.
    screen: Callable[[Prompt], Awaitable[str | None]] | None = None
    tolerance: Tolerance = Tolerance()
    limits: Limits = Limits()
    shared_budget: Budget | None = None
    trace: bool = False


class Loop:
    """One run of a session."""

    def __init__(self, processor: Processor, rig: Rig) -> None:
        self._processor, self._recorder, self._rig = processor, processor.recorder, rig
        self._model, *self._fallbacks = rig.models()
        self.budget = Budget(rig.limits, rig.shared_budget)
        self._room = 0  # The last request's output limit.

    async def run(self) -> Stop:
        verdict = await self._take_up(self._model)
        while True:
            if not isinstance(verdict, Stop):
                verdict = self.budget.spent() or verdict
            self._recorder.publish(verdict)
            match verdict:
                case Continue():
                    verdict = await self._step(verdict)
                case Compact():
                    verdict = await self._compact(verdict)
                case Stop():
                    if isinstance(verdict := await self._reprieve(verdict), Stop):
                        return verdict
                case _:
                    assert_never(verdict)

    async def compact(self) -> Stop:
        await self._take_up(self._model)
        await self._compact(Compact("asked"))
        return Stop("done")

    async def admit(self, prompts: Sequence[Prompt]) -> Stop | None:
        """Moves queued prompts into the history."""
        await self._processor.changes.flush()  # Changes belong to the turn that made them.
        for prompt in prompts:
            try:
                note = await self._rig.screen(prompt) if self._rig.screen else None
            except PromptRefused as refusal:
                self._recorder.record(Withdrawn(prompt))
                return Stop("blocked", str(refusal))
            self._recorder.record(prompt)
            if note:
                self._recorder.record(Note(note, "news"))
        return None

    async def _take_up(self, model: Model) -> Verdict:
        self._model, tolerance = model, self._rig.tolerance
        if self._recorder.transcript.facts.model != model.name:
            self._recorder.record(Switched(model.name))
        if self._fallbacks:
            tolerance = replace(tolerance, max_retries=min(tolerance.max_retries, RETRIES_BEFORE_FALLBACK))
        self._processor.window, self._processor.tolerance = await model.window(), tolerance
        return self._processor.verdict()

    async def _step(self, verdict: Continue) -> Verdict:
        processor, recorder, transcript = self._processor, self._recorder, self._recorder.transcript
        if verdict.prompts:
            return await self.admit(verdict.prompts) or processor.verdict()
        if verdict.note:
            recorder.record(Note(verdict.note, verdict.reason))
        if failure := transcript.facts.run.failure:
            tries = transcript.facts.run.failures.count(failure.kind)
            recorder.publish(waiting := Retrying(failure, tries, retry.delay(failure, tries, random.random())))
            await asyncio.sleep(waiting.delay)
        elif verdict.reason != "paused":
            for advisor in self._rig.advisors:
                if isinstance(news := await advisor.before_step(transcript), Stop):
                    return news
                if news:
                    recorder.record(Note(news, "news"))
        processor.window = await self._model.window()
        if (task := asyncio.current_task()) and task.cancelling():
            raise asyncio.CancelledError  # An advisor or a model swallowed the interrupt, and it comes only once.
        brief, self._room = transcript.facts.brief, processor.real_window.output_room(transcript.tokens)
        history, trace = tuple(transcript.history), self._rig.trace
        request = Request(brief.system, brief.tools, history, self._room, recorder.session, trace, transcript.memo)
        leave = recorder.listen(self._charge)  # As the reply comes: its calls may be subagents on the same budget.
        try:
            return await processor.process(self._model.stream(request))
        finally:
            leave()

    def _charge(self, event: Event) -> None:
        if isinstance(event, Reply):
            # A server that counts nothing must not slip past a cost limit.
            guess = Usage(self._recorder.transcript.tokens, weigh(event) // BYTES_PER_TOKEN)
            self.budget.charge(self._model, event.usage if event.usage.is_known else guess)

    async def _compact(self, why: Compact) -> Verdict:
        transcript = self._recorder.transcript
        refusal, weight = transcript.facts.run.failure, transcript.weight
        compacted = await compact(self._processor, self._model, self._rig.shelf, why, self._rig.trace)
        if compacted.usage.output:
            self.budget.charge(self._model, compacted.usage, steps=0)
        if refusal and refusal.kind == "overflow" and transcript.weight >= weight:
            window, tokens = self._processor.real_window, transcript.tokens
            # What did not fit may have been the room that was asked for the answer.
            if not (refusal.limit and tokens <= window.ceiling and window.output_room(tokens) < self._room):
                return too_long(refusal.message)
        return self._processor.verdict()

    async def _reprieve(self, stop: Stop) -> Verdict:
        """A way to go on after all: with another model, or because an advisor sends this one back to work."""
        if self._recorder.transcript.facts.run.failure and stop.reason == "error" and self._fallbacks:
            return await self._take_up(self._fallbacks.pop(0))
        if stop.reason != "done":
            return stop
        for advisor in self._rig.advisors:
            if isinstance(objection := await advisor.before_stop(self._recorder.transcript), Stop):
                return objection
            if objection:
                self._recorder.record(Note(objection, "objection"))
                break
        return self._processor.verdict()  # A prompt may also have been queued meanwhile.
