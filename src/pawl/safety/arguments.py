"""Splits a program's arguments into options and operands, as getopt does."""

from collections.abc import Sequence


class Arguments:
    """`valued` names the options that take a value. With `ordered`, the first operand ends the options.

    Here and in the tables, a set of options is one string, with spaces between them. `-i?` takes a value
    only if that is in the same word, as in `sed -i.bak`.
    """

    def __init__(self, words: Sequence[str], valued: str = "", *, ordered: bool = False) -> None:
        self.options: list[tuple[str, str]] = []
        self.operands: list[str] = []
        takes_value, rest = valued.split(), iter(words)
        for word in rest:
            if word == "--":
                self.operands += rest
            elif word in takes_value:
                self.options.append((word, next(rest, "")))
            elif word.startswith("--"):
                name, _, value = word.partition("=")
                self.options.append((name, value))
            elif word.startswith("-") and word != "-":
                for after, letter in enumerate(word[1:], 2):
                    if f"-{letter}" in takes_value:
                        self.options.append((f"-{letter}", word[after:] or next(rest, "")))
                        break
                    if f"-{letter}?" in takes_value:
                        self.options.append((f"-{letter}", word[after:]))
                        break
                    self.options.append((f"-{letter}", ""))
            else:
                self.operands += [word, *rest] if ordered else [word]

    def values(self, names: str) -> list[str]:
        """The values of these options. A long one may be abbreviated."""
        wanted = names.split()
        return [
            value
            for option, value in self.options
            if any(name == option or (len(option) > 2 and name.startswith(option)) for name in wanted)
        ]

    def has(self, names: str) -> bool:
        return bool(self.values(names))
