"""What the user has asked for, and so has the keyboard at once: a list to search, or a field to fill."""

import asyncio
from collections.abc import Callable, Sequence

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from pawl.faces.terminal.lines import Line, paragraphs
from pawl.faces.terminal.menu import ROWS, Item, Menu


class Form:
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
            return title, [[("muted", "  " + "Enter confirms · " * (self._items is None) + "Esc cancels")]]
        rows = self.menu.rows(width, max(min(ROWS + 2, room - len(title) - 2), 1)) or [
            [("muted", "  Nothing matches.")]
        ]
        return title, [*rows, [("muted", "  ↑↓ choose · Enter confirms · Esc cancels")]]

    def accept(self) -> None:
        if chosen := Item(self.field.text.strip()) if self._items is None else self.menu.selected:
            self.answer.set_result(chosen)

    def _search(self, field: Buffer) -> None:
        words = field.text.lower().split()
        texts = ((item, f"{item.label} {item.hint} {item.value}".lower()) for item in self._items or ())
        self.menu = Menu([item for item, text in texts if all(word in text for word in words)])


def bind_forms(keys: KeyBindings, shown: Callable[[], Form | None]) -> None:
    def bind(names: str, act: Callable[[Form], object]) -> None:
        def handle(event: KeyPressEvent) -> None:
            if form := shown():
                act(form)

        for name in names.split():
            keys.add(name, filter=Condition(lambda: shown() is not None))(handle)

    bind("enter c-j", Form.accept)
    bind("escape c-c", lambda form: form.answer.set_result(None))
    bind("up c-p s-tab", lambda form: form.menu.move(-1))
    bind("down c-n tab c-r", lambda form: form.menu.move(1))
