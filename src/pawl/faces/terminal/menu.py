"""A list with one item selected."""

from collections.abc import Sequence
from typing import NamedTuple

from pawl.faces.terminal.lines import Line, cells, clip, hang, plain, wrap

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
        column = min(max((cells(item.label) for item in shown), default=0), width - 2 - hint_room)
        rows: list[Line] = []
        for at, item in enumerate(shown, first):
            chosen = active and at == self.at
            line = [("accent bold" if chosen else "" if active else "muted", item.label)]
            line = line if whole else clip(line, column)
            line += [("muted", " " * (max(column - cells(plain(line)), 0) + 2) + item.hint)] if item.hint else []
            marker = [("accent bold", "❯ " if chosen else "  ")]
            rows += hang(marker, wrap(line, width - 2) if whole else [clip(line, width - 2)])
        return [*rows, [("muted", f"  {self.at + 1} of {len(self.items):,}")]] if len(self.items) > height else rows
