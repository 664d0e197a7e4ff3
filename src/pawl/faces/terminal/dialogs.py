"""What the user is asked, one thing at a time."""

import asyncio
from collections.abc import Callable, Sequence

from pawl.faces.terminal.forms import Form
from pawl.faces.terminal.lines import Line
from pawl.faces.terminal.menu import Item, Menu

QUIET = 0.5  # Seconds without a key before a question takes any.

Heading = Callable[[int, int], list[Line]]
"""Gives the rows for a width, and for a height if it can."""


class Poll:
    """A question that comes unasked, perhaps while the user is typing.

    Text always goes on into the draft. The arrows and Enter are the poll's only after a quiet moment and, if there is
    a draft, only after an arrow.
    """

    def __init__(self, heading: Heading, menu: Menu) -> None:
        self.heading, self.menu = heading, menu
        self.ready = self.engaged = False
        self.answer: asyncio.Future[Item | None] = asyncio.get_running_loop().create_future()


class Dialogs:
    def __init__(self, redraw: Callable[[], None]) -> None:
        self._redraw = redraw
        self._forms: list[Form] = []
        self._poll: Poll | None = None
        self._timer: asyncio.TimerHandle | None = None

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
