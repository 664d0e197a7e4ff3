"""Gives new lines the file's own indentation, when the model has written another."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import pairwise


def indenter(sent: Sequence[str], found: Sequence[str]) -> Callable[[str], str] | None:
    """Learns from lines as the model sent them and as the file has them. None if they disagree about the nesting."""
    pairs = {(_margin(ours), _margin(theirs)) for ours, theirs in zip(sent, found, strict=True) if ours.strip()}
    if all(ours == theirs for ours, theirs in pairs):
        return lambda line: line
    levels = sorted(pairs, key=lambda pair: len(pair[0].expandtabs()))
    for lower, higher in pairwise(levels):
        if any(len(low.expandtabs()) >= len(high.expandtabs()) for low, high in zip(lower, higher, strict=True)):
            return None
    known = dict(levels)
    (our_low, their_low), (our_high, their_high) = levels[0], levels[-1]
    unit = their_high[:1] or our_high[:1]
    # How many of the file's characters stand for one of the model's.
    if len(our_high) > len(our_low) and len(their_high) > len(their_low):
        scale = Fraction(len(their_high) - len(their_low), len(our_high) - len(our_low))
    elif our_high and unit != our_high[0]:
        scale = Fraction(len(their_high), len(our_high))
    else:
        scale = Fraction(1, 4) if unit == "\t" and not our_high else Fraction(1)

    def indent(line: str) -> str:
        margin = _margin(line)
        if not line.strip():
            return line
        if margin not in known:
            width = len(their_low) + (len(margin) - len(our_low)) * (1 if margin[:1] == unit == "\t" else scale)
            known[margin] = unit * int(width) + " " * int(max(width, 0) % 1 / scale)
        return known[margin] + line[len(margin) :]

    return indent


def _margin(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]
