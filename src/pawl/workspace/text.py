"""A file's bytes as the text that the model sees, and the way back.

The model sees no byte order mark, and "\\n" for either kind of line end. Changes are spliced into the original bytes,
which are never encoded again, so a wrong guess at the encoding cannot harm the rest of a file.
"""

import codecs
import re
from collections.abc import Iterable

from msgspec import Struct

from pawl.core.errors import ToolFailure

BLOCK = 1 << 18
_SAMPLE = 1 << 15
_WIDE = ("utf-16", "utf-32")
_MARKS = {
    "utf-8": codecs.BOM_UTF8,
    "utf-32-le": codecs.BOM_UTF32_LE,  # It begins with UTF-16's, so it comes first.
    "utf-32-be": codecs.BOM_UTF32_BE,
    "utf-16-le": codecs.BOM_UTF16_LE,
    "utf-16-be": codecs.BOM_UTF16_BE,
}


class Splice(Struct, frozen=True):
    """Puts `new` in the place of `text[start:end]`."""

    start: int
    end: int
    new: str


class Decoder:
    """Decodes a file block by block. The first block that is not plain ASCII settles the encoding."""

    def __init__(self, name: str, head: bytes) -> None:
        self.encoding = "utf-8"
        self.mark = b""
        self._decoder: codecs.IncrementalDecoder | None = None
        if marked := next((encoding for encoding, mark in _MARKS.items() if head.startswith(mark)), None):
            self.mark = _MARKS[marked]
            self._settle(marked)
        elif b"\0" in head[:_SAMPLE]:
            if not (encoding := _guess(head[:_SAMPLE])):
                raise ToolFailure(f"{name} is a binary file, not text. Use a shell command that knows its format.")
            if encoding.startswith(_WIDE):
                self._settle(encoding)
        self._skip = len(self.mark)

    @property
    def errors(self) -> str:
        """Bytes that make no sense are carried through as lone surrogates."""
        return "surrogatepass" if self.encoding.startswith(_WIDE) else "surrogateescape"

    def decode(self, block: bytes) -> str:
        """An empty block ends the file."""
        if self._decoder is None:
            if block.isascii():
                return block.decode()
            self._decoder = self._settle(encoding_of(block))
        skip, self._skip = self._skip, 0
        try:
            return self._decoder.decode(block[skip:], final=not block)
        except UnicodeDecodeError:  # As in UTF-16 that was cut short. `Document` refuses to splice past such damage.
            self._decoder.errors = "replace"
            return self._decoder.decode(block[skip:], final=not block)

    def _settle(self, encoding: str) -> codecs.IncrementalDecoder:
        self.encoding = encoding
        self._decoder = codecs.getincrementaldecoder(encoding)(self.errors)
        return self._decoder


def encoding_of(data: bytes) -> str:
    """For text in which ASCII stands for itself. UTF-8 with a stray byte here and there is still UTF-8."""
    text, used = codecs.utf_8_decode(data, "ignore", len(data) != BLOCK)  # A block may end inside a character.
    strays = used - len(text.encode())
    if strays * 4 <= len(text) - len(text.encode("ascii", "ignore")):
        return "utf-8"
    telling = b"\n".join(line for line in data.split(b"\n") if not line.isascii())
    return _guess(telling[:_SAMPLE]) or "utf-8"


def _guess(sample: bytes) -> str | None:
    import chardet

    # On short files the encodings of DOS and old Macs win by chance, so they are left out.
    era = chardet.EncodingEra.MODERN_WEB
    return chardet.detect(sample, encoding_era=era, prefer_superset=True, compat_names=False)["encoding"]


class Document:
    """A whole text file."""

    def __init__(self, name: str, data: bytes) -> None:
        self.name = name
        self.data = data
        self._decoder = Decoder(name, data[:BLOCK])
        blocks = (data[at : at + BLOCK] for at in (*range(0, len(data), BLOCK), len(data)))
        self._raw = "".join(map(self._decoder.decode, blocks))
        self.text = unix(self._raw)

    def spliced(self, splices: Iterable[Splice]) -> bytes:
        """The file's bytes after splices that are in order. New lines end as the line that they are put in does."""
        pieces = [self._decoder.mark]
        done, char, byte = 0, 0, len(self._decoder.mark)  # The same place in `text`, `_raw` and `data`.
        line_end, newline = -1, "\n"
        for splice in splices:
            char, start = self._advance(char, byte, splice.start - done)
            if char > line_end:
                line_end, newline = self._line_end(char)
            pieces += self.data[byte:start], self._encode(splice.new.replace("\n", newline))
            char, byte = self._advance(char, start, splice.end - splice.start)
            done = splice.end
        return b"".join([*pieces, self.data[byte:]])

    def rewritten(self, content: str) -> bytes:
        """The bytes of a file in this encoding that holds `content`, with the line ends that it has."""
        return self._decoder.mark + self._encode(content)

    def _advance(self, char: int, byte: int, length: int) -> tuple[int, int]:
        """Moves on by `length` characters of `text`."""
        end = char
        while length:  # Each CR that was passed did not count, so go as much further.
            end, length = end + length, self._raw.count("\r\n", end, end + length + 1)
        passed = self._raw[char:end]
        codec = self._decoder.encoding, self._decoder.errors
        try:
            size = len(passed.encode(*codec))
            if self.data[byte : byte + size].decode(*codec) == passed:
                return end, byte + size
        except UnicodeError:
            pass
        raise ToolFailure(f"{self.name} is not sound {codec[0]}, so an edit might damage it. Convert it with `iconv`.")

    def _line_end(self, char: int) -> tuple[int, str]:
        end = self._raw.find("\n", char)
        nearest = end if end >= 0 else self._raw.rfind("\n")
        return end if end >= 0 else len(self._raw), "\r\n" if nearest > 0 and self._raw[nearest - 1] == "\r" else "\n"

    def _encode(self, text: str) -> bytes:
        try:
            return text.encode(self._decoder.encoding)
        except UnicodeEncodeError as error:
            raise ToolFailure(
                f"{self.name} is in {self._decoder.encoding}, which has no {text[error.start]!r}. Nothing was changed. "
                "Use an escape or another character, or first convert the file to UTF-8 with `iconv`."
            ) from None


def unix(text: str) -> str:
    return text.replace("\r\n", "\n") if "\r" in text else text


def lines_of(text: str) -> list[str]:
    """Lines with their ends. `str.splitlines` would also break at form feeds and the like."""
    *whole, rest = text.split("\n")
    return [line + "\n" for line in whole] + ([rest] if rest else [])


def encodable(text: str) -> str:
    """Without the lone surrogates that stand for undecodable bytes, which JSON cannot carry."""
    return text if text.isascii() else re.sub("[\ud800-\udfff]", "\ufffd", text)


def clip(text: str, size: int) -> str:
    """The start of encodable text, in at most `size` bytes."""
    return text[:size].encode()[:size].decode(errors="ignore")
