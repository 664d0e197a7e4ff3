"""What a command line would do, as far as that can be told before it runs."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from pawl.core.parts import Value

HOLE = "\ufffc"
"""Stands in a word for text that is known only at run time, such as the output of `$(...)`."""

Access = Literal["list", "mention", "read", "search", "write", "move", "delete"]
"""A path is "mentioned" to a program that pawl does not know. To "search" is to read a whole tree."""

CHANGES: tuple[Access, ...] = ("write", "move", "delete")


class TooComplex(Exception):
    """A command line is past a limit. The message says which."""


class Touch(Value, frozen=True):
    access: Access
    path: str  # Absolute, with its links unresolved.
    setting: str = ""  # In a config file of Git's, the word for what changes: a key, or `add` in `git remote add`.


class Harm(Value, frozen=True):
    """Something that undo cannot mend. An allow rule lifts the question only if its pattern has `word` in it."""

    kind: Literal["publishing", "killing"]
    word: str


class Command(Struct):
    """One command that would run. With no words, it is only a redirection."""

    words: list[str]
    directory: str
    written: str = ""
    touches: list[Touch] = []
    only: list[str] = []  # Globs for the names of the files that it searches, if it passes over the rest.
    harm: Harm | None = None
    plain: list[str] = []  # Its words without the options that hide its subcommand, if it has such.
    steered: bool = False  # A variable or an option may make it do something other than its words say.
    incidental: bool = False  # It only wraps another, or is part of one. A rule for `*` passes it over.
    understood: bool = False  # It does nothing beyond its `touches`.

    @property
    def name(self) -> str:
        return self.words[0].rpartition("/")[2] if self.words else ""

    @property
    def label(self) -> str:
        return self.written or " ".join(self.words)

    @property
    def setting(self) -> str:
        return next((touch.setting for touch in self.touches if touch.setting), "")

    def touch(self, access: Access, *paths: str) -> None:
        for path in paths:
            if path not in ("", "-"):
                self.touches.append(Touch(access, path if path.startswith("/") else f"{self.directory}/{path}"))

    def mention(self, words: Sequence[str]) -> None:
        """Any argument of an unknown program may be a path, and so may the value in `--option=VALUE`."""
        self.touch("mention", *(word.partition("=")[2] if word.startswith("-") else word for word in words))

    def inner(self, words: Sequence[str] = ()) -> "Command":
        """A command that this one runs."""
        return Command(list(words), self.directory, steered=self.steered, incidental=self.incidental)


class Script(Value, frozen=True):
    """A command line inside a command. Its commands take their folder and standing from `like`."""

    text: str
    like: Command
