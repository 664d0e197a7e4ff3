"""Keeps keys out of text."""

from collections.abc import Iterable

SHORTEST = 12  # A shorter key is a placeholder, such as "ollama", and masking it would garble ordinary words.
HIDDEN_KEY = "[key hidden]"


class Secrets:
    def __init__(self, candidates: Iterable[str] = ()) -> None:
        # The longest first, since one key can hold another.
        self.keys = sorted({key for key in candidates if len(key) >= SHORTEST}, key=len, reverse=True)

    def found_in(self, text: str) -> bool:
        return any(key in text for key in self.keys)

    def mask(self, text: str) -> str:
        """Text that is fit to store and send: with no key in it, and no lone surrogate."""
        for key in self.keys:
            text = text.replace(key, HIDDEN_KEY)
        return text if text.isascii() else text.encode(errors="replace").decode()
