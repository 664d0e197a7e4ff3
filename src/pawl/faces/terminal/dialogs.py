"""What the user is asked, one thing at a time: a `Form` that they have opened, or a `Poll` that comes unasked."""

import asyncio
from collections.abc import Callable, Sequence

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from pawl.faces.terminal.keyboard import LONE_ESCAPE
from pawl.faces.terminal.menu import ROWS, Item, Menu
from pawl.faces.terminal.styled_lines import Line, paragraphs

QUIET = 0.5  # Seconds without a key before a question takes any.

Heading = Callable[[int, int], list[Line]]
"""Gives the rows for a width, and for a height if it can."""


class Form:
    """It has the keyboard at once: a list of `items` to search or, where they are None, a field to fill."""

    colour = "accent"

    def __init__(self, title: str, items: Sequence[Item] | None, text: str = "", *, secret: bool = False) -> None:
        self._title, self._items, self.secret = title, items, secret
        self.placeholder = "Type to search" if items else ""
        self.field = Buffer(document=Document(text), on_text_changed=self._search)
        self.menu = Menu(items or ())
        self.answer: asyncio.Future[Item | None] = asyncio.get_running_loop().create_future()

    def rows(self, width: int, room: int) -> tuple[list[Line], list[Line]]:
        title = [[], *paragraphs("bold", self._title, width)]
        if not self._items:
            return title, [[("muted", "  Enter confirms · Esc cancels" if self._items is None else "  Esc cancels")]]
        rows = self.menu.rows(width, max(min(ROWS + 2, room - len(title) - 2), 1))
        keys = [("muted", "  ↑↓ choose · Enter confirms · Esc cancels")]
        return title, [*rows, keys] if rows else [[("muted", "  Nothing matches.")], keys]

    def accept(self) -> None:
        if self._items is None:
            self.answer.set_result(Item(self.field.text.strip()))
        elif self.menu.selected:
            self.answer.set_result(self.menu.selected)

    def _search(self, field: Buffer) -> None:
        words = field.text.lower().split()
        texts = ((item, f"{item.label} {item.hint} {item.value}".lower()) for item in self._items or ())
        self.menu = Menu([item for item, text in texts if all(word in text for word in words)])


class Poll:
    """A question that may come while the user is typing.

    Text always goes on into the draft. The arrows and Enter are the poll's only after a quiet moment and, if there is
    a draft, only after an arrow.
    """

    def __init__(self, heading: Heading, menu: Menu) -> None:
        self.heading, self.menu = heading, menu
        self.ready = self.engaged = False
        self.answer: asyncio.Future[Item | None] = asyncio.get_running_loop().create_future()


class Dialogs:
    def __init__(self, keys: KeyBindings, redraw: Callable[[], None]) -> None:
        self._keys, self._redraw = keys, redraw
        self._forms: list[Form] = []
        self._poll: Poll | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._bind(["enter", "c-j"], Form.accept)
        self._bind([LONE_ESCAPE, "c-c"], lambda form: form.answer.set_result(None))
        self._bind(["up", "c-p", "s-tab"], lambda form: form.menu.move(-1))
        self._bind(["down", "c-n", "tab", "c-r"], lambda form: form.menu.move(1))

    @property
    def form(self) -> Form | None:
        return next((form for form in reversed(self._forms) if not form.answer.done()), None)

    @property
    def poll(self) -> Poll | None:
        return self._poll if self._poll and not self._poll.answer.done() and not self.form else None

    async def pick(self, title: str, items: Sequence[Item], current: str | None = None) -> str:
        """Gives the item's value, which is empty if the user cancels."""
        form = Form(title, items)
        form.menu.at = next((at for at, item in enumerate(items) if item.value == current), 0)
        return chosen.value if (chosen := await self._fill(form)) else ""

    async def text(self, title: str, text: str = "", *, secret: bool = False) -> str | None:
        answer = await self._fill(Form(title, None, text, secret=secret))
        return answer.label if answer else None

    async def ask(self, heading: Heading, menu: Menu, *, at_once: bool = False) -> Item | None:
        """One at a time. `at_once` is for a poll that follows from the user's last key."""
        self._poll = poll = Poll(heading, menu)
        if at_once:
            poll.ready = poll.engaged = True
        else:
            self.hush()
        try:
            self._redraw()
            return await poll.answer
        finally:
            self._poll = None
            self._redraw()

    def hush(self) -> None:
        """The user is busy with something else, so the poll must wait for quiet again."""
        if self._timer:
            self._timer.cancel()
        if poll := self._poll:
            poll.ready = poll.engaged = False
            self._timer = asyncio.get_running_loop().call_later(QUIET, self._arm, poll)

    def _bind(self, sequences: list[str], act: Callable[[Form], object]) -> None:
        def handle(event: KeyPressEvent) -> None:
            if self.form:
                act(self.form)

        for sequence in sequences:
            self._keys.add(*sequence.split(), filter=Condition(lambda: self.form is not None))(handle)

    def _arm(self, poll: Poll) -> None:
        poll.ready = True
        self._redraw()

    async def _fill(self, form: Form) -> Item | None:
        self._forms.append(form)
        try:
            self._redraw()
            return await form.answer
        finally:
            self._forms.remove(form)
            self.hush()
            self._redraw()
