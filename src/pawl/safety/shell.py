"""Follows a command line through Bash's grammar, to every command that it would run."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby, zip_longest

from tree_sitter import Node

from pawl.safety import programs
from pawl.safety.acts import HOLE, Command, Deadline, TooComplex
from pawl.safety.arguments import Arguments
from pawl.safety.commands import Script, describe
from pawl.safety.grammar import REDIRECTS, chain, parse, role, substitution_at
from pawl.safety.words import Expander

MAX_CHARACTERS = 1_000_000  # With the scripts that it hands to `sh -c` and `eval`.
MAX_COMMANDS = 10_000
MAX_DEPTH = 100
MAX_UNROLLED = 20_000  # Characters of `for` bodies that are followed once a value. Past it, the variable is unknown.
LOOKAHEAD = 1_000  # Characters that are parsed again, for a `$(...)` that the grammar overlooked.

_WORDS = ("word", "string", "concatenation", "expansion", "arithmetic_expansion", "command_substitution")
_SIMPLE = ("command", "declaration_command", "unset_command")


class Reading:
    """The `commands` of one command line, in order. Raises `TooComplex`."""

    def __init__(self, text: str, directory: str, variables: dict[str, str], deadline: Deadline) -> None:
        self.commands: list[Command] = []
        self._deadline = deadline
        self._expander = Expander({**variables, "PWD": directory, "IFS": " "}, self._backquoted)
        self._made: set[str] = set()
        self._text, self._root = "", parse("")
        self._characters = self._depth = self._unrolled = 0
        self._parent = Command([], directory)
        self._script(text.encode(errors="replace").decode().replace("\0", ""))
        if self._expander.confused:
            self._add(Command([HOLE], directory, text))
        elif self._expander.opaque:
            self._add(Command([], directory, text))

    @property
    def _directory(self) -> str:
        return self._expander.variables["PWD"]

    @_directory.setter
    def _directory(self, path: str) -> None:
        self._expander.variables["PWD"] = path

    # Statements

    def _script(self, text: str) -> None:
        with self._source(text) as root:
            self._expander.confused |= root.has_error
            self._walk(root)

    def _walk(self, node: Node, redirects: Sequence[Node] = ()) -> None:
        """`redirects` are those that the grammar hangs on a whole list or pipeline, but belong to its last command."""
        with self._deeper():
            if node.type in _SIMPLE:
                self._simple(node, [*node.children, *redirects])
            elif node.type == "redirected_statement" and (body := node.child_by_field_name("body")):
                self._walk(body, [*(child for child in node.named_children if child != body), *redirects])
            elif node.type in ("list", "pipeline", "negated_command"):
                *first, last = chain(node)
                for link in [*first, last]:
                    with self._subshell(node.type == "pipeline"):
                        self._walk(link, redirects if link is last else ())
            elif node.type in REDIRECTS:
                self._simple(node, [node])
            else:
                if redirects:
                    self._simple(redirects[0], redirects)
                self._compound(node)

    def _compound(self, node: Node) -> None:
        if node.type in _WORDS:
            self._marked(node, node)
        elif node.type in ("regex", "extglob_pattern"):
            self._marked(node, node, heredoc=True)  # As there, only expansions are special.
        elif node.type == "variable_assignment":
            if _steers(self._assign(node)):
                self._add(Command([self._written(node)], self._directory))
        elif node.type == "for_statement":
            self._loop(node)
        else:
            text = self._written(node)
            if node.type == "while_statement":
                self._expander.forget(re.findall(r"\b(\w+)\+?=", text))
            self._expander.opaque |= text.startswith(("[[", "((", "[ -v")) or node.type == "c_style_for_statement"
            with self._subshell(node.type in ("subshell", "function_definition")):
                self._statements(node)

    def _statements(self, node: Node) -> None:
        for child, after in zip_longest(node.children, node.children[1:]):
            if not child.is_named:
                continue
            before = self._directory
            with self._subshell(after is not None and after.type == "&"):
                self._walk(child)
            if self._directory != before and not self._could_exist(self._directory):
                self._directory = before  # The `cd` fails, and the next statement runs where this one began.

    def _loop(self, node: Node) -> None:
        variable, *listed, body = node.named_children
        name, values = self._written(variable), self._fields(listed)
        self._expander.forget([name])
        self._expander.opaque |= _steers(name)
        for value in values or [HOLE]:
            self._unrolled += len(self._written(body))
            if name != "PWD":
                self._expander.variables[name] = value if self._unrolled < MAX_UNROLLED else HOLE
            self._walk(body)
            if self._unrolled >= MAX_UNROLLED:
                break

    # Simple commands

    def _simple(self, node: Node, parts: Sequence[Node]) -> None:
        ends = [part.end_byte for part in parts if part.type != "heredoc_redirect"]
        command = Command([], self._directory, self._text[node.start_byte : max([node.end_byte, *ends])])
        following: list[Node] = []
        stdin = self._parts(command, parts, following, exported=node.type != "command")
        command.understood = not command.words
        self._expander.confused |= bool(command.words and re.match(r"\w+=", command.words[0]))
        self._add(command, stdin)
        for statement in following:
            self._walk(statement)

    def _parts(self, command: Command, parts: Sequence[Node], following: list[Node], *, exported: bool) -> str:
        """Fills in a command's words and redirections. Gives its input, if that is written here."""
        stdin = HOLE
        for kind, group in groupby(parts, role):
            if kind == "words":
                command.words += self._fields(list(group))
                continue
            for part in group:
                if kind == "variable_assignment":
                    name = self._assign(part, lasting=exported)
                    command.steered |= name not in programs.HARMLESS_VARIABLES
                    command.words += [f"{name}={HOLE}"] if exported else []
                elif kind == "file_redirect":
                    self._redirect(command, part)
                elif kind == "herestring_redirect":
                    stdin = " ".join(self._fields(part.named_children[-1:]))
                elif kind == "heredoc_redirect":
                    stdin = self._heredoc(part)
                    self._parts(command, part.named_children, following, exported=False)
                elif kind == "statement":
                    following.append(part)
        return stdin

    def _redirect(self, command: Command, node: Node) -> None:
        operator = next(child.type for child in node.children if not child.is_named)
        words = self._fields(node.children_by_field_name("destination"))
        if words and not operator.endswith("-"):
            target = words.pop(0)
            if not (operator.endswith("&") and target.rstrip("-").isdigit()):
                command.touch("write" if ">" in operator else "read", target)
        command.words += words

    def _heredoc(self, node: Node) -> str:
        parts = {child.type: child for child in node.children}
        if not (body := parts.get("heredoc_body")):
            return HOLE
        if set(self._written(parts["heredoc_start"])) & set("'\"\\"):
            return self._written(body)
        return self._expander.value(self._marked(body, body, heredoc=True))

    def _add(self, command: Command, stdin: str = HOLE) -> None:
        if len(self.commands) >= MAX_COMMANDS:
            raise TooComplex(f"runs more than {MAX_COMMANDS:,} commands")
        command.incidental |= self._parent.incidental
        command.steered |= self._parent.steered
        self.commands.append(command)
        if command.name in programs.CHANGES_DIRECTORY:
            self._change_directory(command)
        elif command.name in programs.SETS_VARIABLES:
            self._expander.forget(command.words[1:])
        for inner in describe(command, stdin):
            with self._deeper(), self._subshell(command.name not in programs.IN_THIS_SHELL):
                if isinstance(inner, Script):
                    self._inner_script(inner)
                else:
                    self._add(inner, stdin)
        self._made.update(os.path.normpath(touch.path) for touch in command.touches if touch.access == "write")

    def _change_directory(self, command: Command) -> None:
        variables, operands = self._expander.variables, Arguments(command.words[1:]).operands
        target = operands[0] if operands else variables["HOME"] if command.name == "cd" else "-"
        target = variables.get("OLDPWD", HOLE) if target == "-" else target
        variables["OLDPWD"] = self._directory
        self._directory = os.path.normpath(os.path.join(self._directory, target))
        command.touch("mention", self._directory)
        command.incidental |= not command.steered

    def _inner_script(self, script: Script) -> None:
        outer, self._parent, self._directory = self._parent, script.like, script.like.directory
        self._expander.confused |= HOLE in script.text
        self._script(script.text)
        self._parent = outer

    def _could_exist(self, folder: str) -> bool:
        return HOLE in folder or folder in self._made or os.path.isdir(folder)

    # Words

    def _assign(self, node: Node, *, lasting: bool = True) -> str:
        name = self._written(node).partition("=")[0]
        value = node.child_by_field_name("value")
        if value and value.type == "array":
            self._fields(value.named_children)
            text = HOLE
        else:
            text = self._expander.value(self._marked(value, value)) if value else ""
        self._expander.opaque |= "[" in name
        self._expander.confused |= value is not None and self._text[value.start_byte - 1] != "="
        if lasting and name.isidentifier():
            self._expander.assign(name, text)
        elif lasting:
            self._expander.forget([name.rstrip("+").partition("[")[0]])
        return name

    def _fields(self, nodes: Sequence[Node]) -> list[str]:
        # The grammar splits some words and joins others, so the whole span is read afresh.
        return self._expander.fields(self._marked(nodes[0], nodes[-1]), self._directory) if nodes else []

    def _marked(self, first: Node, last: Node, *, heredoc: bool = False) -> str:
        span = range(first.start_byte, last.end_byte)
        return self._expander.marked(self._text, span, self._substitute, heredoc=heredoc)

    def _substitute(self, start: int) -> tuple[int, str]:
        if node := substitution_at(self._root, start):
            return node.end_byte, self._output(node)
        # The grammar overlooks some, such as one that follows the indent of a here-document.
        with self._source(self._text[start : start + LOOKAHEAD]) as root:
            if node := substitution_at(root, 0):
                return start + node.end_byte, self._output(node)
        self._expander.confused = True
        return start + 2, HOLE

    def _output(self, node: Node) -> str:
        self._expander.confused |= node.has_error
        with self._deeper(), self._subshell():
            self._statements(node)
        if node.type == "process_substitution":
            return "/dev/fd/63"
        if (text := self._written(node)) == "$(pwd)":
            return self._directory
        return f"{self._expander.variables['TMPDIR']}/{HOLE}" if text in ("$(mktemp)", "$(mktemp -d)") else HOLE

    def _backquoted(self, text: str) -> None:
        with self._subshell():
            self._script(text)

    def _written(self, node: Node) -> str:
        return self._text[node.start_byte : node.end_byte]

    # Scopes

    @contextmanager
    def _source(self, text: str) -> Iterator[Node]:
        self._characters += len(text)
        if self._characters > MAX_CHARACTERS:
            raise TooComplex(f"is longer than {MAX_CHARACTERS:,} characters")
        outer = self._text, self._root
        self._text, self._root = text, parse(text)
        yield self._root
        self._text, self._root = outer

    @contextmanager
    def _deeper(self) -> Iterator[None]:
        self._deadline.check()
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise TooComplex(f"is nested more than {MAX_DEPTH} levels deep")
        yield
        self._depth -= 1

    @contextmanager
    def _subshell(self, is_one: bool = True) -> Iterator[None]:
        directory = self._directory
        yield
        if is_one:
            self._directory = directory


def _steers(variable: str) -> bool:
    """Whether merely assigning it reaches the commands that follow."""
    return variable in os.environ or variable in programs.SHELL_VARIABLES
