"""Follows a command line through Bash's grammar, to every command that it would run."""

import os
import re
from collections.abc import Sequence
from itertools import groupby, zip_longest

from tree_sitter import Node

from pawl.safety import programs
from pawl.safety.acts import HOLE, Command, TooComplex
from pawl.safety.grammar import CHAINS, PATTERNS, REDIRECTS, SIMPLE, WORDS, chain, parse, role, substitution_at
from pawl.safety.rehearsal import Rehearsal

MAX_CHARACTERS = 1_000_000  # With the scripts that it hands to `sh -c` and `eval`.
MAX_UNROLLED = 20_000  # Characters of `for` bodies that are followed once a value. Past it, the variable is unknown.
LOOKAHEAD = 1_000  # Characters that are parsed again, for a `$(...)` that the grammar overlooked.


def commands_in(text: str, directory: str, variables: dict[str, str]) -> list[Command]:
    """In order. Raises `TooComplex`."""
    run = Rehearsal(directory, variables, _read)
    _read(run, text.encode(errors="replace").decode().replace("\0", ""))
    if run.expander.confused:
        run.add(Command([HOLE], directory, text))
    elif run.expander.opaque:
        run.add(Command([], directory, text))
    return run.commands


def _read(run: Rehearsal, text: str) -> None:
    source = _Source(run, text)
    run.expander.confused |= source.root.has_error
    source.walk(source.root)


class _Source:
    """The text and the tree of one script."""

    def __init__(self, run: Rehearsal, text: str) -> None:
        run.parsed += len(text)
        if run.parsed > MAX_CHARACTERS:
            raise TooComplex(f"is longer than {MAX_CHARACTERS:,} characters")
        self._run, self._expander = run, run.expander
        self._text, self.root = text, parse(text)

    # Statements

    def walk(self, node: Node, redirects: Sequence[Node] = ()) -> None:
        """`redirects` are those that the grammar hangs on a whole list or pipeline, but belong to its last command."""
        with self._run.deeper():
            if node.type in SIMPLE:
                self._simple(node, [*node.children, *redirects])
            elif node.type == "redirected_statement" and (body := node.child_by_field_name("body")):
                self.walk(body, [*(child for child in node.named_children if child != body), *redirects])
            elif node.type in CHAINS:
                links = chain(node)
                for link in links:
                    with self._run.subshell(node.type == "pipeline"):
                        self.walk(link, redirects if link is links[-1] else ())
            elif node.type in REDIRECTS:
                self._simple(node, [node])
            else:
                if redirects:
                    self._simple(redirects[0], redirects)
                self._compound(node)

    def _compound(self, node: Node) -> None:
        if node.type in WORDS:
            self._marked(node, node)
        elif node.type in PATTERNS:
            self._marked(node, node, heredoc=True)  # As there, only expansions are special.
        elif node.type == "variable_assignment":
            if _steers(self._assign(node)):
                self._run.add(Command([self._written(node)], self._run.directory))
        elif node.type == "for_statement":
            self._loop(node)
        else:
            text = self._written(node)
            if node.type == "while_statement":
                self._expander.forget(re.findall(r"\b(\w+)\+?=", text))
            self._expander.opaque |= text.startswith(("[[", "((", "[ -v")) or node.type == "c_style_for_statement"
            with self._run.subshell(node.type in ("subshell", "function_definition")):
                self._statements(node)

    def _statements(self, node: Node) -> None:
        for child, after in zip_longest(node.children, node.children[1:]):
            if child.is_named:
                with self._run.statement(), self._run.subshell(after is not None and after.type == "&"):
                    self.walk(child)

    def _loop(self, node: Node) -> None:
        variable, *listed, body = (child for child in node.named_children if child.type != "comment")
        name, values = self._written(variable), self._fields(listed)
        self._expander.forget([name])
        self._expander.opaque |= _steers(name)
        for value in values or [HOLE]:
            self._run.unrolled += len(self._written(body))
            is_last = self._run.unrolled >= MAX_UNROLLED
            if name != "PWD":
                self._expander.variables[name] = HOLE if is_last else value
            self.walk(body)
            if is_last:
                break

    # Simple commands

    def _simple(self, node: Node, parts: Sequence[Node]) -> None:
        ends = [part.end_byte for part in parts if part.type != "heredoc_redirect"]
        command = Command([], self._run.directory, self._text[node.start_byte : max([node.end_byte, *ends])])
        following: list[Node] = []
        stdin = self._parts(command, parts, following, exported=node.type != "command")
        command.understood = not command.words
        self._expander.confused |= bool(command.words and re.match(r"\w+=", command.words[0]))
        self._run.add(command, stdin)
        for statement in following:
            self.walk(statement)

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
        return self._expander.fields(self._marked(nodes[0], nodes[-1]), self._run.directory) if nodes else []

    def _marked(self, first: Node, last: Node, *, heredoc: bool = False) -> str:
        span = range(first.start_byte, last.end_byte)
        return self._expander.marked(self._text, span, self._substitute, heredoc=heredoc)

    def _substitute(self, start: int) -> tuple[int, str]:
        if node := substitution_at(self.root, start):
            return node.end_byte, self._output(node)
        # The grammar overlooks some, such as one that follows the indent of a here-document.
        piece = _Source(self._run, self._text[start : start + LOOKAHEAD])
        if node := substitution_at(piece.root, 0):
            return start + node.end_byte, piece._output(node)
        self._expander.confused = True
        return start + 2, HOLE

    def _output(self, node: Node) -> str:
        self._expander.confused |= node.has_error
        with self._run.deeper(), self._run.subshell():
            self._statements(node)
        if node.type == "process_substitution":
            return "/dev/fd/63"
        if (text := self._written(node)) == "$(pwd)":
            return self._run.directory
        return f"{self._expander.variables['TMPDIR']}/{HOLE}" if text in ("$(mktemp)", "$(mktemp -d)") else HOLE

    def _written(self, node: Node) -> str:
        return self._text[node.start_byte : node.end_byte]


def _steers(variable: str) -> bool:
    """Whether merely assigning it reaches the commands that follow."""
    return variable in os.environ or variable in programs.SHELL_VARIABLES
