"""Paths as text that JSON can hold. A byte that is not UTF-8 becomes U+FFFD and two hexadecimal digits."""

import re


def to_text(path: bytes) -> str:
    text = path.decode(errors="surrogateescape")
    if text.isascii():
        return text
    return re.sub("[\udc80-\udcff\ufffd]", lambda odd: _escaped(odd[0].encode(errors="surrogateescape")), text)


def to_path(text: str) -> bytes:
    return re.sub(b"\xef\xbf\xbd([0-9a-f]{2})", lambda odd: bytes([int(odd[1], 16)]), text.encode())


def _escaped(data: bytes) -> str:
    return "".join(f"\ufffd{byte:02x}" for byte in data)
