"""Reads one reply's events into a draft, and hands its calls to the scheduler as they arrive."""

import time
from collections.abc import AsyncGenerator, AsyncIterable
from typing import assert_never

from pawl.core import stream as s
from pawl.core.draft import Draft
from pawl.core.messages import Reply
from pawl.core.parts import Failure, Opaque, ProviderCall, ProviderResult, Reasoning, Text
from pawl.runtime.recorder import Recorder
from pawl.runtime.scheduler import Scheduler

UNFINISHED = Failure("transient", "The reply ended before it was finished.")


class Attempt:
    """One try at one reply. With no scheduler it is an aside: its calls are not run, and its text is not shown."""

    def __init__(self, recorder: Recorder, calls: Scheduler | None = None, window: int = 0) -> None:
        self._recorder, self._calls, self._window = recorder, calls, window
        self.draft = Draft(recorder.transcript.facts.steps + 1, recorder.transcript.call_ids)
        self.started = time.time()
        self._protocol = ""
        self._ending: s.StepFinish | Failure = UNFINISHED
        self._committed = False

    async def consume(self, events: AsyncIterable[s.StreamEvent]) -> s.StepFinish | Failure:
        try:
            async for event in events:
                self._take(event)
                if self.draft.repeating:
                    return s.StepFinish("repeating")
                if isinstance(event, s.StreamError | s.StreamEnd):
                    break
        except Exception as error:  # Someone else's stream may raise what ours would report.
            return Failure("transient" if isinstance(error, OSError) else "fatal", f"{type(error).__name__}: {error}")
        finally:
            for end in self.draft.loose_ends():
                self._take(end)
            if isinstance(events, AsyncGenerator):
                await events.aclose()
        return self._ending

    def commit(self, finish: s.StepFinish) -> None:
        draft, model = self.draft, self._recorder.transcript.facts.model
        self._recorder.record(
            Reply(
                draft.step,
                model,
                self._protocol,
                draft.parts(),
                finish.reason,
                finish.usage,
                self.started,
                self._window,
            )
        )
        self._committed = True
        if self._calls:
            self._calls.commit()

    def salvage(self) -> None:
        """Keeps what an interrupted reply had said."""
        if not self._committed and self.draft.parts():
            self.commit(s.StepFinish("interrupted"))

    def _take(self, event: s.StreamEvent) -> None:
        draft, calls = self.draft, self._calls
        if calls or isinstance(event, s.Wire):
            self._recorder.publish(event)
        match event:
            case s.TextDelta():
                draft.write(Text, event.index, event.text)
            case s.ReasoningDelta():
                draft.write(Reasoning, event.index, event.text)
            case s.ToolInputDelta() | s.ToolInputEnd() | s.Wire() | s.Notice() | s.StreamEnd():
                pass
            case s.TextStart():
                draft.open(Text, event.index)
            case s.ReasoningStart():
                draft.open(Reasoning, event.index)
            case s.TextEnd():
                draft.close(Text, event.index, event.text, event.native)
            case s.ReasoningEnd():
                draft.close(Reasoning, event.index, event.text, event.native, event.signed)
            case s.ToolInputStart():
                if calls:
                    calls.expect(draft.key(event.index), event.name)
            case s.ToolCall(by_provider=True):
                draft.add(event.index, ProviderCall(event.id, event.name, event.arguments, event.native))
            case s.ToolCall():
                if calls:
                    calls.submit(draft.call(event))
            case s.ToolResult() | s.ToolError():
                failed = isinstance(event, s.ToolError)
                draft.add(event.index, ProviderResult(event.id, event.output, failed, event.native))
            case s.UnknownBlock():
                draft.add(event.index, Opaque(event.native))
            case s.StepStart():
                self._protocol = event.protocol
            case s.StepFinish():
                self._ending = event
            case s.StreamError():
                self._ending = event.failure
            case _:
                assert_never(event)
