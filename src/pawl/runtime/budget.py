"""Limits on one run."""

from pawl.core.parts import Usage, Value
from pawl.core.verdict import Stop
from pawl.ports import Model


class Limits(Value, frozen=True):
    steps: int | None = None
    cost: float | None = None  # Dollars.
    seconds: float | None = None


class Budget:
    """Counts what a run has used. A parent's budget is shared: by a session's children, or by a batch."""

    def __init__(self, limits: Limits = Limits(), parent: "Budget | None" = None) -> None:
        self.limits, self._parent = limits, parent
        self.steps, self.cost = 0, 0.0
        self._unpriced = ""

    def charge(self, model: Model, usage: Usage, steps: int = 1) -> None:
        self.steps += steps
        if self.limits.cost is not None:  # Prices are slow to load, so they are not asked for idly.
            price = model.price(usage)
            self.cost += price or 0.0
            self._unpriced = model.name if price is None else self._unpriced
        if self._parent:
            self._parent.charge(model, usage, steps)

    def spent(self) -> Stop | None:
        limits = self.limits
        if limits.steps is not None and self.steps >= limits.steps:
            return Stop("max_steps", f"The limit of {limits.steps} step{'s' * (limits.steps > 1)} was reached.")
        if limits.cost is not None and self.cost >= limits.cost:
            return Stop("max_cost", f"The limit of ${limits.cost:g} was reached, at ${self.cost:.4g}.")
        if self._unpriced:
            remedy = "Set the model's `cost` in the config, or drop the limit."
            return Stop("max_cost", f"The cost limit cannot be kept: {self._unpriced} has no known price. {remedy}")
        return self._parent.spent() if self._parent else None
