"""The draft, and what is suggested for the word at its cursor."""

import re
from collections.abc import Callable, Sequence

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document

from pawl.faces.terminal.history import TypedHistory
from pawl.faces.terminal.menu import Item, Menu

_WORD = re.compile(r"(?:\A/|(?<!\S)@)\S*\Z")
LONGEST_WORD = 500


class Editor:
    def __init__(self, suggest: Callable[[str], Sequence[Item]], changed: Callable[[], None]) -> None:
        """`suggest` is given a word that begins with `/` or `@`."""
        self._suggest, self._changed = suggest, changed
        self._word = ""
        self.menu = Menu()
        self.draft = Buffer(
            history=TypedHistory(),
            tempfile_suffix=".md",
            on_text_changed=self._edited,
            on_cursor_position_changed=self._moved,
            on_text_insert=lambda _: self.suggest(),
        )

    def take(self, mask: Callable[[str], str]) -> str:
        """Empties the draft into the history, which `mask` keeps keys out of."""
        text, history = self.draft.text.strip(), self.draft.history
        if (kept := mask(text)) and history.get_strings()[-1:] != [kept]:
            history.append_string(kept)
        self.draft.reset()
        self._edited(self.draft)
        return text

    def restore(self, *texts: str) -> None:
        """Gives words back, before whatever has been typed since."""
        self.draft.document = Document("\n\n".join(filter(None, [*texts, self.draft.text])))

    def suggest(self) -> None:
        self._word = self._word_at_cursor()
        self.menu = Menu(self._suggest(self._word) if self._word else ())

    def renew(self) -> None:
        if self._word:
            self.suggest()

    def dismiss(self) -> None:
        self._word, self.menu = "", Menu()

    def complete(self) -> bool:
        """Puts the selected suggestion in the word's place. Returns whether that changed the word."""
        word, item = self._word, self.menu.selected
        assert item
        self.dismiss()
        self.draft.delete_before_cursor(len(word))
        self.draft.insert_text(item.value if item.value.endswith("/") else f"{item.value} ")
        return item.value != word

    def _edited(self, draft: Buffer) -> None:
        self._changed()
        self._moved(draft)

    def _moved(self, draft: Buffer) -> None:
        """Only typing opens the menu. If recalling a command did, the arrows could not go on through the history."""
        if self._word and (word := self._word_at_cursor()) != self._word:
            if word and self._word.startswith(word):
                self.suggest()
            else:
                self.dismiss()

    def _word_at_cursor(self) -> str:
        end = self.draft.cursor_position
        found = _WORD.search(self.draft.text, max(end - LONGEST_WORD, 0), end)
        return found[0] if found else ""
