"""The live rows: some above the input, the input, and some below it."""

from typing import Protocol

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.data_structures import Size
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.layout import BufferControl, Dimension, FormattedTextControl, HSplit, Layout, Window
from prompt_toolkit.layout.processors import AfterInput, ConditionalProcessor, PasswordProcessor

from pawl.faces.terminal.early import PROMPT
from pawl.faces.terminal.styled_lines import Line, clip
from pawl.faces.terminal.theme import Theme


class View(Protocol):
    """What the live rows show."""

    @property
    def field(self) -> Buffer: ...

    @property
    def secret(self) -> bool: ...

    @property
    def placeholder(self) -> str: ...

    @property
    def colour(self) -> str: ...

    def rows(self, width: int, room: int) -> tuple[list[Line], list[Line]]:
        """Those above the input, and those below. What does not fit the room is cut from the top."""


class Frame:
    def __init__(self, theme: Theme, view: View) -> None:
        self._theme, self._view = theme, view
        self._width = self._tallest = 1
        self.above: list[Line] = []
        self.below: list[Line] = []
        dots = ConditionalProcessor(PasswordProcessor("•"), Condition(lambda: self._view.secret))
        self._control = BufferControl(view.field, [dots, AfterInput(self._placeholder)])
        self.input = Window(
            self._control,
            height=lambda: Dimension(1, self._tallest),
            dont_extend_height=True,
            wrap_lines=True,
            get_line_prefix=self._prefix,
            style=theme("band"),
        )
        above = Window(FormattedTextControl(lambda: self._text(self.above)), height=lambda: len(self.above))
        below = Window(FormattedTextControl(lambda: self._text(self.below)), height=lambda: len(self.below))
        slack = Window(height=Dimension(preferred=0))
        self.layout = Layout(HSplit([above, self.input, below, slack]), self.input)

    def focus(self, view: View) -> None:
        self._view, self._control.buffer = view, view.field

    def fill(self, size: Size, width: int) -> None:
        """Always less than the whole screen: a row that scrolled off the top could never be erased."""
        self._width, self._tallest = width, max(size.rows * 2 // 5, 1)
        room = max(size.rows - 1 - self.input.preferred_height(size.columns, self._tallest).preferred, 0)
        above, below = self._view.rows(width, room)
        self.below = [clip(row, width) for row in below[:room]]
        self.above = [clip(row, width) for row in above[max(len(above) - room + len(self.below), 0) :]]

    def _prefix(self, line: int, wraps: int) -> StyleAndTextTuples:
        return [(self._theme(f"{self._view.colour} bold"), "  " if line or wraps else PROMPT)]

    def _placeholder(self) -> StyleAndTextTuples:
        hint = clip([("muted", self._view.placeholder)], self._width - 2)
        return [] if self._view.field.text else self._text([hint])

    def _text(self, rows: list[Line]) -> StyleAndTextTuples:
        pieces = [piece for row in rows for piece in (("", "\n"), *row)]
        return [(self._theme(style), text) for style, text in pieces[1:]]
