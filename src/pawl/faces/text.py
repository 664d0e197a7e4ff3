"""Makes text from a model, a tool or a file safe to show."""

_CONTROLS = {code: f"^{chr(code ^ 0x40)}" for code in (*range(0x20), 0x7F) if chr(code) not in "\n\t"}
_UNSEEN = (*range(0x80, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A))  # C1 controls, and bidi overrides.
_VISIBLE: dict[int, str] = {**_CONTROLS, **dict.fromkeys(_UNSEEN, "\ufffd")}


def printable(text: str) -> str:
    """Shows each control as a sign. It works a character at a time, so a sequence split over deltas is safe too."""
    return text.replace("\r\n", "\n").translate(_VISIBLE)


def one_line(text: str, width: int = 120) -> str:
    line = printable(" ".join(text[: 4 * width].split()))
    return line if len(line) <= width else f"{line[: width - 1]}…"
