"""Expands a command's template. Pure: the caller runs the commands and attaches the files."""

import re
import shlex

from msgspec import Struct

_ARGUMENT = r"\$(ARGUMENTS|[1-9]\d?(?!\d))"
_WORD = r""""([^"]*)"|'([^']*)'|(\S+)"""
_RUN = r"!`([^`]+)`"
_ATTACH = r"(?<![\w`])@([^\s`,;()<>\"']*[^\s`,;()<>\"'.:!?*])"  # Without the punctuation that ends a sentence.


class Run(Struct, frozen=True):
    """A shell command, whose output takes its place."""

    command: str


class Attach(Struct, frozen=True):
    """A mention of a file, to attach if it exists. Either way the prompt keeps the text `@path`."""

    path: str


Piece = str | Run | Attach


def pieces_of(template: str) -> list[Piece]:
    pieces: list[Piece] = []
    end = 0
    for found in re.finditer(f"{_RUN}|{_ATTACH}", template):
        pieces += (template[end : found.start()], Run(found[1]) if found[1] else Attach(found[2]))
        end = found.end()
    return [piece for piece in (*pieces, template[end:]) if piece != ""]


def words_of(arguments: str, count: int) -> list[str]:
    """Quotes join words. A `count` fixes their number: the last takes the rest, and missing ones are empty."""
    words = ["".join(forms) for forms in re.findall(_WORD, arguments)]
    if count:
        words += [""] * (count - len(words))
        words[count - 1 :] = [" ".join(words[count - 1 :])]
    return words


def expand(template: str, arguments: str) -> list[Piece]:
    """The prompt, in order. The template is split before the arguments go in, so they can add no command or file."""
    used = re.findall(_ARGUMENT, template)
    words = words_of(arguments, max((int(name) for name in used if name.isdigit()), default=0))

    def filled(text: str) -> str:
        return re.sub(_ARGUMENT, lambda name: words[int(name[1]) - 1] if name[1].isdigit() else arguments, text)

    def expanded(piece: Piece) -> Piece:
        if isinstance(piece, str):
            return filled(piece)
        if isinstance(piece, Attach):
            return Attach(filled(piece.path))
        if not re.search(_ARGUMENT, piece.command):
            return piece
        # The shell gets the arguments as variables, so they stay text however the command quotes them.
        return Run(f"set -- {shlex.join(words)}; ARGUMENTS={shlex.quote(arguments)}; {piece.command}")

    pieces = [expanded(piece) for piece in pieces_of(template)]
    return [*pieces, f"\n\n{arguments}"] if arguments.strip() and not used else pieces
