"""A call's life, and which calls may run together."""

from typing import Literal

from pawl.core.parts import Value

CallState = Literal["pending", "asking", "running", "completed", "failed", "settled"]

NEXT: dict[CallState, frozenset[CallState]] = {
    "pending": frozenset({"asking", "running", "failed"}),
    "asking": frozenset({"asking", "running", "failed"}),
    "running": frozenset({"completed", "failed"}),
    "completed": frozenset({"settled"}),
    "failed": frozenset({"settled"}),
    "settled": frozenset(),
}

Effect = Literal["read", "write", "delegate"]
"""What a call does to the world. To delegate is to write through a child session, which guards its own calls."""


class CallMoved(Value, frozen=True, tag="call_moved"):
    """A call has reached a new state."""

    key: str
    name: str
    state: CallState = "pending"
    title: str = ""

    def to(self, state: CallState, title: str = "") -> "CallMoved":
        if state not in NEXT[self.state]:
            raise ValueError(f"call {self.key} cannot go from {self.state} to {state}")
        return CallMoved(self.key, self.name, state, title or self.title)


def must_wait(later: Effect, earlier: Effect) -> bool:
    """Reads run together, and so do delegates. Everything else keeps the order that the model gave."""
    return later != earlier or later == "write"
