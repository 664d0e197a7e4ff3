"""Expands words as Bash does: quotes, escapes, variables, braces, `~` and globs."""

import codecs
import os
import re
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase

from pawl.safety.acts import HOLE, TooComplex
from pawl.safety.deadline import check_time
from pawl.safety.trees import entries

# For one command line. What variables, braces and globs would give beyond these stays unknown.
MAX_VARIABLE_CHARACTERS = 1_000_000
MAX_BRACE_WORDS = 256
MAX_GLOB_ENTRIES = 20_000
MAX_WORDS = 50_000

# A character that is special because it is unquoted travels as a lone surrogate, which no text holds.
_SPECIAL = "  {},~*?[]"
_MARKS = "".join(chr(0xD800 + n) for n in range(len(_SPECIAL)))
SPLIT, GAP, OPEN, CLOSE, COMMA, TILDE, STAR, ANY, BRACKET = list(_MARKS[:-1])
QUOTE = "\ud8ff"  # Keeps an empty quoted word from vanishing.
_MARK = str.maketrans(_SPECIAL + "\t\n", _MARKS + GAP + GAP)
_MARK_VALUE = str.maketrans(" \t\n*?[", SPLIT * 3 + STAR + ANY + BRACKET)  # It is split after braces are expanded.
_UNMARK = str.maketrans(_MARKS, _SPECIAL, QUOTE)

_EXPANSIONS = r"""
    | \$(?P<variable>[A-Za-z_]\w*|[0-9@*#?$!-]) | \$\{(?P<braced>\w+)\}
    | (?P<opaque>\$\{[^{}`$'"\\]*+\}|\$\(\([^()`$]*+\)\)|\$\(\(|\$\{|\$\[)
    | (?P<substitution>\$\() | `(?P<backquoted>(?:[^`\\]|\\.)*+)`
"""
_UNQUOTED = rf"""(?xsa)
    (?P<bare>[^\\'"$`<>()|&;\n]+) | \\(?P<escaped>.) | '(?P<single>[^']*)' | (?P<double>\$?")
    | \$'(?P<ansi>(?:[^'\\]|\\.)*+)' | (?P<process>[<>]\() {_EXPANSIONS} | (?P<literal>[$\\]) | (?P<stray>.)
"""
_QUOTED = rf"""(?xsa) \\(?P<escaped>[$`"\\\n]) | (?P<double>") {_EXPANSIONS} | (?P<literal>[^\\"$`]+|.)"""

Substitute = Callable[[int], tuple[int, str]]
"""Follows the `$(...)` or `<(...)` that starts at an offset. Gives its end, and what it stands for."""


class Expander:
    """Holds what one command line knows of variables, and hands the commands inside words to the grammar."""

    def __init__(self, variables: dict[str, str], backquoted: Callable[[str], None]) -> None:
        self.variables = variables
        self.opaque = False  # It met arithmetic or `${x...}`, which can run code that no word shows.
        self.confused = False  # It met syntax where the grammar promised a word.
        self._backquoted = backquoted
        self._assigned: set[str] = set()
        self._characters_left = MAX_VARIABLE_CHARACTERS
        self._entries_left, self._words_left = MAX_GLOB_ENTRIES, MAX_WORDS

    def assign(self, name: str, value: str) -> None:
        # Which of two assignments holds depends on the branches that are taken, so then neither is trusted.
        if name != "PWD":
            self.variables[name] = HOLE if name in self._assigned else value
            self._assigned.add(name)

    def forget(self, names: Iterable[str]) -> None:
        for name in names:
            self.assign(name, HOLE)

    def marked(self, text: str, span: range, substitute: Substitute, *, heredoc: bool = False) -> str:
        """Takes quotes and expansions out of a span of text, and marks what is still special."""
        pieces, at, quoted, nested = [], span.start, heredoc, False
        while token := re.compile(_QUOTED if quoted else _UNQUOTED).match(text, at, span.stop):
            kind, at = token.lastgroup or "", token.end()
            piece = token[kind]
            match kind:
                case "bare":
                    piece = piece.translate(_MARK)
                case "escaped" if piece == "\n":
                    piece = ""
                case "single":
                    piece += QUOTE
                case "double" if not heredoc:
                    quoted, piece = not quoted, QUOTE
                case "ansi":
                    piece = _unescape(piece) + QUOTE
                case "variable" | "braced":
                    piece = self._variable(piece) if quoted else self._variable(piece).translate(_MARK_VALUE)
                case "substitution" | "process":
                    at, piece = substitute(token.start())
                case "backquoted":
                    self._backquoted(re.sub(r"\\([$`\\])", r"\1", piece))
                    piece = HOLE
                case "opaque":
                    # Where only its start was matched, the rest is read as words, which finds any command there.
                    self.opaque, nested = True, nested or piece[-1] in "({["
                    piece = HOLE
                case "stray":
                    self.confused |= not nested
            pieces.append(piece)
        return "".join(pieces)

    def fields(self, marked: str, directory: str) -> list[str]:
        """The words that a program would be given."""
        paths = []
        expanded = (text for field in marked.split(GAP) for text in _braces(field))
        for word in (word for text in expanded for word in text.split(SPLIT) if word):
            check_time()
            self._words_left -= 1
            if self._words_left < 0:
                raise TooComplex(f"has more than {MAX_WORDS:,} words")
            paths += self._glob(self._tilde(word), directory)
        return paths

    def value(self, marked: str) -> str:
        """The text of an assignment or a here-document, which is neither split nor globbed."""
        return self._tilde(marked).translate(_UNMARK)

    def _variable(self, name: str) -> str:
        value = self.variables.get(name, HOLE)
        self._characters_left -= len(value)
        return value if self._characters_left >= 0 else HOLE

    def _tilde(self, word: str) -> str:
        if not word.startswith(TILDE):
            return word
        user, slash, rest = word[1:].partition("/")
        known = {"": self.variables["HOME"], "+": self.variables["PWD"]}
        return (known.get(user) or os.path.expanduser(f"~{user.translate(_UNMARK)}")) + slash + rest

    def _glob(self, word: str, directory: str) -> list[str]:
        literal = word.translate(_UNMARK)
        if not _is_glob(word) or HOLE in word:
            return [literal]
        found = [""]
        for part in word.split("/"):
            found = [f"{path}{name}/" for path in found for name in self._names(os.path.join(directory, path), part)]
        if self._entries_left < 0:
            return [re.sub(f"[{STAR}{ANY}{BRACKET}]", HOLE, word).translate(_UNMARK)]
        return sorted(path[:-1] for path in found if os.path.lexists(os.path.join(directory, path[:-1]))) or [literal]

    def _names(self, folder: str, part: str) -> Iterator[str]:
        if not _is_glob(part):
            yield part.translate(_UNMARK)
            return
        pattern = re.sub(r"[*?[]", r"[\g<0>]", part).replace(f"{BRACKET}^", f"{BRACKET}!").translate(_UNMARK)
        for entry in entries(folder):
            self._entries_left -= 1
            if self._entries_left < 0:
                return
            if fnmatchcase(entry.name, pattern) and (pattern[0] == "." or entry.name[0] != "."):
                yield entry.name


def _is_glob(word: str) -> bool:
    return STAR in word or ANY in word or BRACKET in word


def _braces(field: str) -> list[str]:
    if OPEN not in field:
        return [field]
    inside = f"[^{OPEN}{CLOSE}]"
    waiting, done = [re.sub(rf"{OPEN}\w+\.\.[\w.]+{CLOSE}", HOLE, field)], list[str]()
    while waiting:
        if len(waiting) + len(done) > MAX_BRACE_WORDS:
            return [HOLE]
        word = waiting.pop()
        if group := re.search(f"{OPEN}([^{OPEN}{CLOSE}{COMMA}]*+{COMMA}{inside}*+){CLOSE}", word):
            waiting += [word[: group.start()] + one + word[group.end() :] for one in reversed(group[1].split(COMMA))]
        else:
            done.append(word)
    return done


def _unescape(text: str) -> str:
    """The meaning of `$'...'`."""

    def character(escape: re.Match[str]) -> str:
        code = escape[1]
        if code[0] in "xuU01234567" and code not in ("x", "u", "U"):
            number = int(code[1:], 16) if code[0] in "xuU" else int(code, 8)
            return chr(number) if 0 < number < 0xD800 else HOLE
        return codecs.decode(escape[0], "unicode_escape") if code in "abfnrtv\\'\"" else HOLE

    return re.sub(r"(?s)\\(x[\da-fA-F]{1,2}|u[\da-fA-F]{1,4}|U[\da-fA-F]{1,8}|[0-7]{1,3}|.)", character, text)
