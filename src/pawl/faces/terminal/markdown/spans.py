"""Markdown within one line: emphasis, code and links."""

import re
from functools import cache
from typing import TYPE_CHECKING

from pawl.faces.terminal.styled_lines import Line, plain

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

STYLES = {"strong": "bold", "em": "italic", "s": "strike", "link": "accent underline"}
_MARKUP = re.compile(r"[*_~`\[\\]")
_OPENER = re.compile(r"`|\]\(|\[[^\]]*$|(?<!\w)[*_~]+[^\s*_~]")


def inline(source: str) -> Line:
    if not _MARKUP.search(source):
        return [("", source)]
    line: Line = []
    styles: list[str] = []
    address = ""
    for token in load_parser().parseInline(source)[0].children or ():
        kind, _, edge = token.type.rpartition("_")
        if token.markup == "__":  # In a reply about code this is __init__.py, and not bold.
            line.append((" ".join(styles), "__"))
        elif token.type == "image":
            line += [(" ".join(styles), token.content), ("muted", f" ({token.attrs['src']})")]
        elif edge == "open":
            styles.append(STYLES.get(kind, ""))
            address = str(token.attrs.get("href", address))
        elif edge == "close":
            styles.pop()
            if kind == "link" and not plain(line[-1:]).endswith(address):  # A link never hides where it leads.
                line.append(("muted", f" ({address})"))
        else:
            line.append((" ".join([*styles, "literal"] if kind == "code" else styles), token.content))
    return line


def is_closed(line: Line) -> bool:
    """Whether no later text could change how this looks."""
    return not _OPENER.search(plain(piece for piece in line if "literal" not in piece[0]))


@cache
def load_parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("zero").enable(["backticks", "emphasis", "strikethrough", "link", "image", "escape"])
