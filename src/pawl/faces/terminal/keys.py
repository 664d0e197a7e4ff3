"""What each key does in the conversation. The Emacs and vi keys for editing are prompt_toolkit's."""

from collections.abc import Callable

from prompt_toolkit.filters import Condition, FilterOrBool, to_filter, vi_insert_mode
from prompt_toolkit.key_binding import KeyPressEvent

from pawl.faces.terminal.chat import Chat
from pawl.faces.terminal.keyboard import LONE_ESCAPE

LEAVE_HINT = "Press Ctrl+C again to leave."


class Keys:
    def __init__(self, chat: Chat) -> None:
        self._chat, self._editor, self._draft = chat, chat.editor, chat.editor.draft
        self._conversation, self._dialogs = chat.conversation, chat.screen.dialogs
        vi_typing = vi_insert_mode & Condition(lambda: bool(self._draft.text) or not self._conversation.busy)
        self._bind(["enter"], self._enter)
        self._bind(["c-j"], self._newline)
        self._bind(["escape enter", "c-q"], self._follow_up)
        self._bind(["up", "c-p"], lambda: self._move(-1))
        self._bind(["down", "c-n"], lambda: self._move(1))
        self._bind(["tab"], lambda: self._tab(1))
        self._bind(["s-tab"], lambda: self._tab(-1))
        self._bind([LONE_ESCAPE], self._escape, ~vi_typing)
        self._bind(["c-c"], self._cancel)
        self._bind(["c-d"], lambda: chat.submit("/exit"), Condition(lambda: not self._draft.text))
        self._bind(["c-r"], lambda: chat.submit("/history"))
        self._bind(["c-o"], lambda: chat.submit("/output"))
        self._bind(["c-g", "c-x c-e"], self._draft.open_in_editor)
        self._bind(["c-z"], chat.screen.app.suspend_to_background)

    def _bind(self, sequences: list[str], act: Callable[[], object], when: FilterOrBool = True) -> None:
        def handle(event: KeyPressEvent) -> None:
            act()

        chatting = Condition(lambda: self._dialogs.form is None)
        for sequence in sequences:
            self._chat.screen.keys.add(*sequence.split(), filter=chatting & to_filter(when))(handle)

    def _enter(self) -> None:
        if self._chat.polling and (poll := self._dialogs.poll):
            poll.answer.set_result(poll.menu.selected)
        elif self._draft.document.char_before_cursor == "\\" and self._draft.cursor_position:
            self._draft.delete_before_cursor()
            self._newline()
        else:
            # A command that is picked runs at once. A file that is picked is only a part of the message.
            completed = bool(self._editor.menu.items) and self._editor.complete()
            if not completed or (self._draft.text.startswith("/") and len(self._draft.text.split()) == 1):
                self._send(follow_up=False)

    def _newline(self) -> None:
        self._draft.insert_text("\n")

    def _follow_up(self) -> None:
        if self._conversation.busy:
            self._send(follow_up=True)
        else:
            self._newline()

    def _send(self, *, follow_up: bool) -> None:
        if text := self._editor.take(self._conversation.mask):
            self._chat.submit(text, follow_up=follow_up)

    def _move(self, by: int) -> None:
        conversation, poll = self._conversation, self._dialogs.poll
        if self._editor.menu.items:
            self._editor.menu.move(by)
        elif poll and poll.ready:
            if self._chat.polling:  # With a draft, the first arrow only turns to the question.
                poll.menu.move(by)
            poll.engaged = True
        elif poll:
            self._dialogs.hush()
        elif by > 0:
            self._draft.auto_down()
        elif conversation.busy and not self._draft.text and conversation.session.transcript.facts.queue:
            conversation.take_back()
        else:
            self._draft.auto_up()

    def _tab(self, by: int) -> None:
        conversation = self._conversation
        if self._editor.menu.items:
            self._editor.complete()
        elif conversation.is_open:
            names = [agent.name for agent in conversation.session.project.config.primary_agents]
            now = conversation.session.agent.name
            conversation.use_agent(names[(names.index(now) + by) % len(names) if now in names else 0])

    def _escape(self) -> None:
        if self._editor.menu.items:
            self._editor.dismiss()
        elif (poll := self._dialogs.poll) and poll.ready:
            poll.answer.set_result(None)
        elif self._conversation.busy:
            self._conversation.interrupt()

    def _cancel(self) -> None:
        if self._draft.text:
            self._draft.save_to_undo_stack()
            self._draft.text = ""
        elif self._conversation.busy:
            self._conversation.interrupt()
        elif self._chat.hint == LEAVE_HINT:
            self._chat.submit("/exit")
        else:
            self._chat.hint = LEAVE_HINT
