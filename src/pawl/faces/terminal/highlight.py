"""Colours code a line at a time, so that it can be shown as it arrives."""

import os
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

from pygments.token import Comment, Generic, Keyword, Name, Number, Operator, String, is_token_subtype

from pawl.faces.terminal.styled_lines import Line

if TYPE_CHECKING:
    from pygments.lexer import Lexer

LONGEST_LINE = 500  # Longer ones are data, and some lexers take very long over them.

STYLES: dict[tuple[str, ...], str] = {
    Comment: "muted italic",
    Keyword: "special",
    Keyword.Constant: "warning",
    Keyword.Type: "literal",
    Operator.Word: "special",
    String: "good",
    Number: "warning",
    Name.Function: "accent",
    Name.Class: "accent",
    Name.Tag: "accent",
    Name.Decorator: "accent",
    Name.Builtin: "literal",
    Name.Attribute: "literal",
    Generic.Inserted: "good",
    Generic.Deleted: "bad",
    Generic.Heading: "bold",
    Generic.Subheading: "accent",
}


class Highlighter:
    def __init__(self, language: str) -> None:
        """`language` is a name, such as "python", or a file's path."""
        self._lexer = _lexer(os.path.splitext(language)[1] or os.path.basename(language).lower())
        self._opener = ""  # The line that began a string or comment which is still open: all the context there is.

    def __call__(self, text: str, *, whole: bool = True) -> Line:
        if self._lexer is None or len(text) > LONGEST_LINE:
            return [("", text)]
        line: Line = []
        skip, kind = len(self._opener), None
        for kind, value in self._lexer.get_tokens(f"{self._opener}{text}\n"):
            if shown := value[max(skip, 0) :].rstrip("\n"):
                line.append((_style(kind), shown))
            skip -= len(value)
        if whole:
            is_open = kind is not None and (is_token_subtype(kind, String) or kind is Comment.Multiline)
            self._opener = (self._opener or f"{text}\n") if is_open else ""
        # A lexer may drop or change characters, and what is shown must be what is there.
        return line if "".join(part for _, part in line) == text else [("", text)]


@cache
def _lexer(name: str) -> "Lexer | None":
    from pygments import lexers
    from pygments.util import ClassNotFound

    if name in ("", "text", "txt", ".txt"):
        return None
    with suppress(ClassNotFound):
        return lexers.get_lexer_by_name(name.lstrip("."), stripnl=False)
    with suppress(ClassNotFound):
        return lexers.get_lexer_for_filename(f"file.{name.lstrip('.')}", stripnl=False)
    return None


@cache
def _style(kind: tuple[str, ...]) -> str:
    """A kind of token is a path, such as ("Keyword", "Constant"), and takes its parent's style if it has none."""
    return (STYLES.get(kind) or _style(kind[:-1])) if kind else ""
