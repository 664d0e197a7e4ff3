"""The numbers that flags take."""

import math

import click


class Number(click.ParamType[float]):
    """Unlike click's ranges, it says in words what it wants, adds no formula to the help, and refuses `nan`."""

    name = "number"

    def __init__(self, kind: type[float], low: int, high: float = math.inf, *, above: bool = False) -> None:
        self._kind, self._low, self._high, self._above = kind, low, high, above

    def convert(self, value: str | float, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            number = self._kind(value)
        except ValueError:
            number = math.nan
        if not self._low <= number <= self._high or (self._above and number == self._low):
            self.fail(f"Give {self._wanted()}, not {value!r}.", param, ctx)
        return number

    def _wanted(self) -> str:
        noun = "a whole number" if self._kind is int else "a number"
        if self._high < math.inf:
            return f"{noun} from {self._low} to {self._high}"
        return f"{noun} above {self._low}" if self._above else f"{noun} of {self._low} or more"


POSITIVE = Number(float, 0, above=True)
