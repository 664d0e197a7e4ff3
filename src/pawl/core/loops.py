"""Notices a model that goes round in circles: in its calls, or inside one reply."""

from collections.abc import Iterable
from zlib import crc32

import msgspec

from pawl.core.messages import Result
from pawl.core.parts import Call, Value

LONGEST_CYCLE = 8
ROUNDS = 2  # Equal rounds, after which a third is a loop.
PATIENT_ROUNDS = 20  # The same for a cycle that really waits, such as a poll with a sleep.
REAL_WAIT = 5.0
BABBLE = 16 * 1024


class Footprint(Value, frozen=True, array_like=True):
    """A finished call, as small as comparing it allows."""

    call: int
    result: int
    waited: bool
    label: str


def fingerprint(call: Call) -> int:
    """Equal for calls that mean the same, whatever the order and spacing of their arguments."""
    try:
        canonical = msgspec.json.encode(msgspec.json.decode(call.arguments or "{}"), order="sorted")
    except (msgspec.DecodeError, RecursionError):
        canonical = call.arguments.encode()
    return _digest(call.name.encode() + canonical)


def _digest(data: bytes) -> int:
    return len(data) << 32 | crc32(data)


class Trail(Value, frozen=True):
    """The latest calls with their results, and the calls of loops that the model was told about."""

    steps: tuple[Footprint, ...] = ()
    warned: frozenset[int] = frozenset()

    def cycle(self, call: int) -> tuple[Footprint, ...]:
        """The cycle that `call` would begin once too often. Empty if there is none."""
        steps = self.steps
        for length in range(1, min(LONGEST_CYCLE, len(steps) // ROUNDS) + 1):
            if steps[-length].call != call:
                continue
            cycle = steps[-length:]
            rounds = PATIENT_ROUNDS if any(step.waited for step in cycle) else ROUNDS
            seen = [(step.call, step.result) for step in steps[-length * rounds :]]
            if seen == seen[-length:] * rounds:
                return cycle
        return ()

    def after(self, finished: Iterable[tuple[Call, Result]]) -> "Trail":
        trail = self
        for call, result in finished:
            trail = trail._after(call, result)
        return trail

    def _after(self, call: Call, result: Result) -> "Trail":
        mark, warned = fingerprint(call), self.warned
        if result.outcome == "repeated" and (cycle := self.cycle(mark)):
            # It counts as having given its usual result, so that the cycle's next call is caught too.
            step, warned = cycle[0], warned | {step.call for step in cycle}
        else:
            output = result.output.replace(result.unique, "")
            seen = "".join([output, *(attachment.data for attachment in result.attachments)])
            waited = result.started is not None and result.time - result.started >= REAL_WAIT
            step = Footprint(mark, _digest(seen.encode()), waited, f"{call.name} {result.title}".strip()[:80])
        return Trail((*self.steps[1 - LONGEST_CYCLE * PATIENT_ROUNDS :], step), warned)


def repeated_span(data: bytes) -> int:
    """The length of the span that fills the last 16 KB of `data` by repeating, or 0."""
    if len(data) < BABBLE:
        return 0
    tail = data[-BABBLE:]
    period = tail.find(tail[: BABBLE // 2], 1)
    return period if period > 0 and tail[period:] == tail[:-period] else 0
