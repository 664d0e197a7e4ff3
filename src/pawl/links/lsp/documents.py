"""A file that a language server has open. It then reads the file from us, and no longer from the disk."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path

from pawl.core.errors import ToolFailure
from pawl.links.lsp.problems import Report
from pawl.links.lsp.rpc import Peer
from pawl.links.lsp.table import language_of
from pawl.workspace.text import Document, encodable

MAX_BYTES = 2**20


class OpenFile:
    def __init__(self, path: str) -> None:
        self.path, self.uri = path, Path(path).as_uri()
        self.text, self.version = "", 0  # As the server has them. Version 0 has not been sent.
        self.sent = 0.0  # When, by the event loop's clock.
        self.report: Report | None = None  # The last that came, which may be of an older text.
        self.judged = asyncio.Event()  # Set once `report` holds for `text`.

    def sync(self, peer: Peer) -> bool:
        """Tells the server what the disk has. Returns False if that is no longer a text of a size to check."""
        if (text := self._read()) is None:
            return False
        if text != self.text or not self.version:
            self.text, self.version, self.sent = text, self.version + 1, asyncio.get_running_loop().time()
            self.judged.clear()
            name = {"uri": self.uri, "version": self.version}
            if self.version == 1:
                whole = {**name, "languageId": language_of(self.path), "text": text}
                peer.notify("textDocument/didOpen", {"textDocument": whole})
            else:
                peer.notify("textDocument/didChange", {"textDocument": name, "contentChanges": [{"text": text}]})
                peer.notify("textDocument/didSave", {"textDocument": {"uri": self.uri}})
        return True

    def close(self, peer: Peer) -> None:
        if self.version:
            peer.notify("textDocument/didClose", {"textDocument": {"uri": self.uri}})

    def _read(self) -> str | None:
        with suppress(OSError, ToolFailure):
            if os.path.isfile(self.path) and os.path.getsize(self.path) <= MAX_BYTES:
                return encodable(Document(self.path, Path(self.path).read_bytes()).text)
        return None
