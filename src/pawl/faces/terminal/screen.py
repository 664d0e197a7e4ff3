"""The terminal: scrollback that is written once, and beneath it a few live rows that are redrawn."""

import asyncio
import os
import signal
from collections.abc import Callable, Coroutine, Iterable
from contextlib import suppress
from functools import cache
from typing import Any

from prompt_toolkit.application import Application
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.cursor_shapes import DynamicCursorShapeConfig, ModalCursorShapeConfig
from prompt_toolkit.data_structures import Size
from prompt_toolkit.filters import vi_mode
from prompt_toolkit.input.typeahead import store_typeahead
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.styles import Style

from pawl.core.errors import PawlError
from pawl.faces.terminal.dialogs import Dialogs
from pawl.faces.terminal.display import Display
from pawl.faces.terminal.early import is_linux_console
from pawl.faces.terminal.keyboard import Keyboard
from pawl.faces.terminal.layout import Frame, View
from pawl.faces.terminal.styled_lines import Line, cells, paragraphs, plain, safe
from pawl.faces.terminal.theme import Theme

FRAME = 1 / 30  # Seconds between redraws that no key has caused.


class Screen:
    def __init__(self, typed: bytes) -> None:
        """`typed` is what the terminal has sent so far."""
        self.view: View = _Blank()
        self.keys = KeyBindings()
        self.dialogs = Dialogs(self.keys, self._focus)
        self._spaced = True  # Whether the scrollback ends in a blank row.
        self._theme, self._keyboard, self._display = Theme(os.environ, typed), Keyboard(typed), Display()
        self._attributes = cache(lambda style: Style([]).get_attrs_for_style_str(self._theme(style)))
        self._frame = Frame(self._theme, self.view)
        self._finished: list[Line] = []
        self._columns = 0
        self._timer: asyncio.TimerHandle | None = None
        self.app = _Inline(
            self._frame.layout,
            key_bindings=self.keys,
            include_default_pygments_style=False,
            color_depth=self._theme.depth,
            cursor=DynamicCursorShapeConfig(lambda: ModalCursorShapeConfig() if vi_mode() else None),
            erase_when_done=True,
            max_render_postpone_time=None,
            terminal_size_polling_interval=None,
            before_render=self._begin_frame,
            after_render=lambda _: self._display.end_frame(),
            input=self._keyboard,
            output=self._display,
        )
        self.app.ttimeoutlen = 0.025  # For the rest of a sequence that begins with Esc.

    @property
    def width(self) -> int:
        """The last column is left free: terminals differ in what they do after writing to it."""
        return max(self._display.get_size().columns - 1, 10)

    @property
    def height(self) -> int:
        return self._display.get_size().rows

    def show(self, rows: Iterable[Line]) -> None:
        """Adds to the scrollback. Blank rows in a row become one."""
        for row in rows:
            if row or not self._spaced:
                self._finished.append(row)
            self._spaced = not row
        self.refresh()

    def block(self, rows: Iterable[Line]) -> None:
        self.show([[], *rows, []])

    def say(self, text: str, style: str = "muted") -> None:
        self.block(paragraphs(style, text, self.width))

    def send(self, sequence: str) -> None:
        self._display.write_raw(sequence)
        self._display.flush()

    def refresh(self, delay: float = FRAME) -> None:
        loop = asyncio.get_running_loop()
        if self._timer is None or self._timer.when() > loop.time() + delay:
            if self._timer:
                self._timer.cancel()
            self._timer = loop.call_later(delay, self._tick)

    async def run(self, work: Callable[[], Coroutine[Any, Any, None]]) -> int:
        """Shows the screen for as long as the work takes, and gives an exit code. A signal cancels the work."""
        loop, code = asyncio.get_running_loop(), 0
        tasks: list[asyncio.Task[None]] = []

        def begin() -> None:
            self._focus()
            tasks.append(asyncio.create_task(work()))
            tasks[0].add_done_callback(lambda _: self.app.exit() if self.app.is_running else None)

        def end(number: int) -> None:
            nonlocal code
            if not code:  # A second signal must not cut the cleanup short.
                code = 128 + number
                tasks[0].cancel()

        for number in (signal.SIGTERM, signal.SIGHUP):
            loop.add_signal_handler(number, end, number)
        # Here Ctrl+C is a key. As a signal it was meant for a program that had the terminal, and it can come late.
        loop.add_signal_handler(signal.SIGINT, lambda: None)
        loop.set_exception_handler(lambda _, fault: self._complain(fault))
        store_typeahead(self._keyboard, self._keyboard.read_keys())
        try:
            await self.app.run_async(begin, set_exception_handler=False, handle_sigint=False)
        except EOFError:
            end(signal.SIGHUP)
        with suppress(asyncio.CancelledError):
            await tasks[0]
        return code

    def _complain(self, fault: dict[str, Any]) -> None:
        error = fault.get("exception")
        self.say(str(error) if isinstance(error, PawlError) else f"{fault['message']}: {error!r}", "bad")

    def _tick(self) -> None:
        self._timer = None
        self.app.invalidate()

    def _focus(self) -> None:
        self._frame.focus(self.dialogs.form or self.view)
        self.app.invalidate()

    def _begin_frame(self, app: Application[None]) -> None:
        display, frame, size = self._display, self._frame, self._display.get_size()
        display.begin_frame()
        if size.columns < self._columns and _reflows():
            self._erase_reflowed(size)
        before = _lengths(frame.above)
        frame.fill(size, self.width)
        if self._spaced and frame.above[:1] == [[]]:
            del frame.above[0]
        # tmux reflows a row by the longest that it has been since it was last cleared whole.
        shrunk = any(new < old for new, old in zip(_lengths(frame.above), before, strict=False))
        if self._finished or shrunk or size.columns != self._columns or len(frame.above) != len(before):
            app.renderer.erase()
        self._columns = size.columns
        for row in self._finished:
            self._write(row)
        self._finished = []

    def _erase_reflowed(self, size: Size) -> None:
        """The terminal has wrapped the live rows again, so more of them lie above the cursor than were drawn."""
        if (drawn := self.app.renderer.last_rendered_screen) is None:
            return
        cursor = drawn.get_cursor_position(self._frame.input)
        rows = (drawn.data_buffer[y].items() for y in range(cursor.y))
        ends = (max((x for x, cell in row if cell.char != " " or "bg:" in cell.style), default=0) for row in rows)
        self._display.cursor_up(sum(end // size.columns for end in (*ends, cursor.x)))
        self.app.renderer.erase()
        if "TMUX" in os.environ:
            # It makes room by pushing the top rows out of reach. This moves the cursor only if it is near the top.
            self._display.cursor_up(size.rows // 4)
            self._display.cursor_down(size.rows // 4)

    def _write(self, row: Line) -> None:
        for at, (style, text) in enumerate(row):
            if text or (not at and "bg:" in self._theme(style)):
                self._display.set_attributes(self._attributes(style), self._theme.depth)
                self._display.write_raw(safe(text) or "\x1b[K")
        self._display.write_raw("\x1b[0m\r\n")


class _Inline(Application[None]):
    """prompt_toolkit has no public way to change what a resize does. A test fails if this method is renamed there."""

    def _on_resize(self) -> None:
        self.invalidate()  # The next frame sees the new size, and knows better how much to erase.


class _Blank:
    """The view until another is set."""

    secret, placeholder, colour = False, "", "accent"

    def __init__(self) -> None:
        self.field = Buffer()

    def rows(self, width: int, room: int) -> tuple[list[Line], list[Line]]:
        return [], []


def _lengths(rows: list[Line]) -> list[int]:
    return [cells(plain(row)) for row in rows]


def _reflows() -> bool:
    """All terminals in wide use wrap their rows again when they narrow, except for these two."""
    return "TMUX" in os.environ or not ("XTERM_VERSION" in os.environ or is_linux_console())
