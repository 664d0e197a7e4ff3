"""The conversation as the user meets it: what the live rows show, and what becomes of what is typed."""

import asyncio
import re
from collections.abc import Sequence
from pathlib import Path

from prompt_toolkit.enums import EditingMode

from pawl.core.errors import PawlError
from pawl.faces.terminal.conversation import Conversation, Leave
from pawl.faces.terminal.dialogs import Poll
from pawl.faces.terminal.editor import Editor
from pawl.faces.terminal.menu import ROWS, Item
from pawl.faces.terminal.path_index import PathIndex
from pawl.faces.terminal.screen import Screen
from pawl.faces.terminal.status import agent_colour, status_line, work_rows
from pawl.faces.terminal.styled_lines import Line, hang

TICK = 0.1  # Seconds between the steps of a spinner. Nothing ticks unless something runs.
BAR = [("warning", "┃ ")]
_COMMAND = re.compile(r"/(\S+)\s*(.*)", re.DOTALL)


class Chat:
    secret = False

    def __init__(self, screen: Screen, directory: Path, *, auto: bool) -> None:
        self.screen = screen
        self.editor = Editor(self._suggest, self._edited)
        self.field = self.editor.draft
        self.conversation = Conversation(screen, self.editor.restore, directory, auto=auto)
        self.hint = ""  # Takes the status line's place until the next edit.
        self._sent: asyncio.Queue[tuple[str, bool]] = asyncio.Queue()
        self._paths = PathIndex()
        self._scanning: asyncio.Task[None] | None = None
        screen.view = self
        screen.app.editing_mode = EditingMode.VI if self.conversation.preferences.vi else EditingMode.EMACS

    @property
    def colour(self) -> str:
        return "warning" if self.field.text.startswith("!") else agent_colour(self.conversation)

    @property
    def placeholder(self) -> str:
        if self.screen.dialogs.poll:
            return ""
        if self.conversation.busy:
            return "Enter steers · Alt+Enter queues a follow-up"
        return "Say what to do · / commands · @ files · ! shell"

    @property
    def polling(self) -> bool:
        """Whether Enter would answer a question."""
        poll = self.screen.dialogs.poll
        return bool(poll and poll.ready and (poll.engaged or not self.field.text))

    def submit(self, text: str, *, follow_up: bool = False) -> None:
        self._sent.put_nowait((text, follow_up))

    async def serve(self, first: list[str]) -> None:
        """Deals with `first` and then with what is sent, in order, until the user leaves."""
        while True:
            text, follow_up = (first.pop(0), False) if first else await self._sent.get()
            try:
                await self._handle(text, follow_up)
            except Leave:
                return
            except PawlError as error:
                if not self.conversation.is_open:
                    raise
                self.screen.say(str(error), "bad")
                self.editor.restore(text)
            self.screen.refresh()

    def rows(self, width: int, room: int) -> tuple[list[Line], list[Line]]:
        conversation, menu = self.conversation, self.editor.menu
        if not conversation.is_open:
            return [[]], []
        if poll := self.screen.dialogs.poll:
            if running := conversation.feed.rows(width, asking=True):
                self.screen.refresh(TICK)
            above = [*running, [], *self._poll_rows(poll, width, room - 3), []]
        elif conversation.busy:
            above = [*conversation.feed.rows(width), [], *work_rows(conversation, width, room), []]
            self.screen.refresh(TICK)
        else:
            above = [[]]
        if menu.items:
            return above, menu.rows(width, max(min(ROWS, room // 2), 1))
        return above, [[("warning", f"  {self.hint}")] if self.hint else status_line(conversation, width)]

    def _poll_rows(self, poll: Poll, width: int, room: int) -> list[Line]:
        keys = "↑↓ choose · Enter confirms · Esc rejects" if self.polling else "↑↓ to answer · Enter sends your text"
        menu = poll.menu.rows(width - 2, active=self.polling, whole=True)
        options = [[], *menu, [("muted", f"  {keys}" if poll.ready else "")]]
        return hang(BAR, [*poll.heading(width - 2, room - len(options)), *options], BAR)

    async def _handle(self, text: str, follow_up: bool) -> None:
        conversation, session = self.conversation, self.conversation.session
        if text.startswith("!") and (line := text[1:].strip()):
            conversation.start(lambda: session.call(text, "bash", {"command": line}), text)
        elif (command := _COMMAND.fullmatch(text)) and self._is_command(command[1]):
            from pawl.faces.terminal import commands

            await commands.run(conversation, command[1], command[2])
        else:
            await conversation.send(text, follow_up=follow_up)
        await asyncio.sleep(0)  # A run begins before the next message is looked at.

    def _is_command(self, name: str) -> bool:
        """A message may also begin with a path, such as /etc/hosts."""
        return name in self.conversation.session.project.commands or bool(re.fullmatch(r"[\w-]+", name))

    def _edited(self) -> None:
        self.hint = ""
        self.screen.dialogs.hush()

    def _suggest(self, word: str) -> Sequence[Item]:
        if not self.conversation.is_open:
            return ()
        if word.startswith("/"):
            from pawl.faces.terminal import commands

            return commands.matching(self.conversation, word[1:])
        project = self.conversation.session.project
        if self._scanning is None or (word == "@" and self._scanning.done() and not self.editor.menu.items):
            self._scanning = asyncio.create_task(self._paths.scan(project.directory, project.root))
            self._scanning.add_done_callback(lambda _: self._scanned())
        return [Item(path, value=_mention(path)) for path in self._paths.matching(word[1:], project.directory)]

    def _scanned(self) -> None:
        self.editor.renew()
        self.screen.refresh()


def _mention(path: str) -> str:
    return f'@"{path}"' if re.search(r"[\s`,;()<>']", path) else f"@{path}"
