"""A list with one item selected."""

from collections.abc import Sequence
from typing import NamedTuple

from pawl.faces.terminal.styled_lines import Line, cells, clip, hang, plain, wrap

ROWS = 8


class Item(NamedTuple):
    label: str
    hint: str = ""
    value: str = ""


class Menu:
    def __init__(self, items: Sequence[Item] = (), at: int = 0) -> None:
        self.items, self.at = items, at

    @property
    def selected(self) -> Item | None:
        return self.items[self.at] if self.items else None

    def move(self, by: int) -> None:
        self.at = (self.at + by) % max(len(self.items), 1)

    def rows(self, width: int, height: int = ROWS, *, active: bool = True, whole: bool = False) -> list[Line]:
        """With `whole`, what is too long is wrapped and not cut."""
        first = max(min(self.at - height // 2, len(self.items) - height), 0)
        shown = self.items[first : first + height]
        hint_room = min(max((cells(item.hint) + 2 for item in shown if item.hint), default=0), width // 2)
        column = min(max((cells(item.label) for item in shown if item.hint), default=0), width - 2 - hint_room)
        rows: list[Line] = []
        for at, item in enumerate(shown, first):
            chosen = active and at == self.at
            marker = [("accent bold", "❯ " if chosen else "  ")]
            label = [("accent bold" if chosen else "" if active else "muted", item.label)]
            rows += hang(marker, _entry(label, item.hint, column, width - 2, whole))
        return [*rows, [("muted", f"  {self.at + 1} of {len(self.items):,}")]] if len(self.items) > height else rows


def _entry(label: Line, hint: str, column: int, width: int, whole: bool) -> list[Line]:
    if not hint:
        return wrap(label, width) if whole else [clip(label, width)]
    if whole and cells(plain(label)) > column:
        return [*wrap(label, width), *hang([("", "  ")], wrap([("muted", hint)], width - 2))]
    label = clip(label, column)
    label.append(("", " " * (column + 2 - cells(plain(label)))))
    room = width - column - 2
    return hang(label, wrap([("muted", hint)], room) if whole else [clip([("muted", hint)], room)])
