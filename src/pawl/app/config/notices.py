"""What the user is told about their config, each thing once."""

from pathlib import Path

MAX_NAMED = 12


class Notices:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._lines: dict[str, None] = {}
        self._unsupported: dict[str, str] = {}  # The first source of each.

    def add(self, line: str) -> None:
        self._lines[line] = None

    def misspelt(self, source: str, name: str, meant: str) -> None:
        self.add(f"{self._short(source)}: `{name}` is not a setting, and is ignored. Did you mean `{meant}`?")

    def idle_rule(self, source: str, name: str, meant: str) -> None:
        self.add(f"{self._short(source)}: `{name}` applies to no built-in tool. Did you mean `{meant}`?")

    def unsupported(self, source: str, name: str) -> None:
        self._unsupported.setdefault(name, self._short(source))

    def lines(self, untrusted: list[str]) -> list[str]:
        lines = list(self._lines)
        if self._unsupported:
            by_source: dict[str, list[str]] = {}
            for name, source in self._unsupported.items():
                by_source.setdefault(source, []).append(name)
            named = "; ".join(f"{', '.join(names)} ({source})" for source, names in by_source.items())
            lines.append(f"Not supported, and ignored: {named}.")
        if names := list(dict.fromkeys(untrusted)):
            more = f" and {len(names) - MAX_NAMED} more" if len(names) > MAX_NAMED else ""
            lines.append(
                f"Left out until you trust this project's config: {', '.join(names[:MAX_NAMED])}{more}. "
                "Run `pawl trust` to see them and decide."
            )
        return [line.replace("\n", " ") for line in lines]  # A name in a project cannot start a line of its own.

    def _short(self, source: str) -> str:
        return source.removeprefix(f"{self._root}/")


def nearest(name: str, known: list[str]) -> str:
    """The known name that `name` may be a typo for, or ""."""
    from difflib import get_close_matches

    return next(iter(get_close_matches(name[:100].lower(), known, 1, 0.75)), "")
