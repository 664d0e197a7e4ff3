"""A command line, run on paper: its commands so far, and the folder and variables that they leave to the next."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pawl.safety import programs
from pawl.safety.acts import HOLE, Command, Script, TooComplex
from pawl.safety.arguments import Arguments
from pawl.safety.commands import describe
from pawl.safety.deadline import check_time
from pawl.safety.words import Expander

MAX_COMMANDS = 10_000
MAX_DEPTH = 100


class Rehearsal:
    """`read` goes through the text of a script, and calls `add` for each command in it. Raises `TooComplex`."""

    def __init__(self, directory: str, variables: dict[str, str], read: Callable[["Rehearsal", str], None]) -> None:
        self.commands: list[Command] = []
        self.expander = Expander({**variables, "PWD": directory, "IFS": " "}, self._backquoted)
        self.parsed = self.unrolled = 0  # Characters of all scripts, and of `for` bodies once for each value.
        self._read = read
        self._parent = Command([], directory)  # The script that is being read takes its standing from this.
        self._written: set[str] = set()
        self._depth = 0

    @property
    def directory(self) -> str:
        return self.expander.variables["PWD"]

    @directory.setter
    def directory(self, path: str) -> None:
        self.expander.variables["PWD"] = path

    def add(self, command: Command, stdin: str = HOLE) -> None:
        """Adds a command, and those that it runs in turn."""
        if len(self.commands) >= MAX_COMMANDS:
            raise TooComplex(f"runs more than {MAX_COMMANDS:,} commands")
        command.incidental |= self._parent.incidental
        command.steered |= self._parent.steered
        self.commands.append(command)
        if command.name in programs.CHANGES_DIRECTORY:
            self._change_directory(command)
        elif command.name in programs.SETS_VARIABLES:
            self.expander.forget(command.words[1:])
        for inner in describe(command, stdin):
            with self.deeper(), self.subshell(command.name not in programs.IN_THIS_SHELL):
                if isinstance(inner, Script):
                    self._script(inner)
                else:
                    self.add(inner, stdin)
        self._written.update(os.path.normpath(touch.path) for touch in command.touches if touch.access == "write")

    @contextmanager
    def statement(self) -> Iterator[None]:
        """After a `cd` that fails, the next statement runs where this one began."""
        before = self.directory
        yield
        after = self.directory
        if not (after == before or HOLE in after or after in self._written or os.path.isdir(after)):
            self.directory = before

    @contextmanager
    def subshell(self, is_one: bool = True) -> Iterator[None]:
        before = self.directory
        yield
        if is_one:
            self.directory = before

    @contextmanager
    def deeper(self) -> Iterator[None]:
        check_time()
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise TooComplex(f"is nested more than {MAX_DEPTH} levels deep")
        yield
        self._depth -= 1

    def _change_directory(self, command: Command) -> None:
        variables, operands = self.expander.variables, Arguments(command.words[1:]).operands
        unnamed = variables["HOME"] if command.name == "cd" else "-"
        target = operands[0] if operands else unnamed
        if target == "-":
            target = variables.get("OLDPWD", HOLE)
        variables["OLDPWD"] = self.directory
        self.directory = os.path.normpath(os.path.join(self.directory, target))
        command.touch("mention", self.directory)
        command.incidental |= not command.steered

    def _script(self, script: Script) -> None:
        outer, self._parent, self.directory = self._parent, script.like, script.like.directory
        self.expander.confused |= HOLE in script.text
        self._read(self, script.text)
        self._parent = outer

    def _backquoted(self, text: str) -> None:
        with self.subshell():
            self._read(self, text)
