"""One language server, which judges files within a deadline."""

import asyncio
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import msgspec

from pawl.core.entries import FileChange
from pawl.links.child import Child, LinkError
from pawl.links.lsp.documents import OpenFile
from pawl.links.lsp.problems import Diagnostic, Report
from pawl.links.lsp.rpc import Message, Peer
from pawl.links.lsp.table import SILENT_WHEN_CLEAN
from pawl.links.lsp.watching import Watchers
from pawl.links.toolchain import Program, Toolchain
from pawl.workspace.text import encodable

FIRST_SECONDS = 6.0  # To start, and to judge its first file.
SECONDS = 3.0
LAGGING_SECONDS = 0.1  # For a server that has not been heard from since it missed a deadline.
QUIET = 0.2  # A server that pushes may send a quick verdict first, and the whole one after.
SILENCE = 1.0  # After this, or twice its usual time, a server that speaks only of changes has seen none.
FAREWELL = 0.3  # To leave when it is asked to. pawl's own exit waits for that.
MAX_STARTS, MAX_OPEN, MAX_PULLS = 3, 32, 30
ASK_AGAIN = (-32801, -32802)  # ContentModified and ServerCancelled, from a server that is still loading.

CAPABILITIES = {
    "workspace": {
        "configuration": True,
        "workspaceFolders": True,
        "didChangeWatchedFiles": {"dynamicRegistration": True},
    },
    "textDocument": {
        "synchronization": {"didSave": True},
        "publishDiagnostics": {"versionSupport": True},
        "diagnostic": {},
    },
}


class LanguageServer:
    """Starts when it is first needed, and again after a crash. It takes its `toolchain` over."""

    def __init__(self, program: Program, executable: str, root: Path, toolchain: Toolchain) -> None:
        self.name, self._program, self._root, self._toolchain = program.name, program, root, toolchain
        self._argv = [executable, *program.command[1:]]
        self.trouble = ""  # A clause that says why it gave no answer.
        self._life: asyncio.Task[None] | None = None
        self._peer: Peer | None = None  # Once it is initialised.
        self._ready = asyncio.Event()
        self._files: dict[str, OpenFile] = {}
        self._watchers = Watchers()
        self._starts, self._patience = 0, FIRST_SECONDS
        self._pulls = False  # It is asked for diagnostics. Otherwise it pushes them.
        self._taciturn = False  # It pushes nothing for a file that was clean and still is.
        self._pace = 0.0  # Seconds that it took to judge the last change.

    async def ready(self) -> bool:
        self._start()
        await self._ready.wait()
        return self._peer is not None

    def expect(self, path: str) -> None:
        """Has a file judged in the background, so that an edit need not wait for that."""
        self._start()
        self._open(path)
        if self._peer:
            self._sync(self._peer, [path])

    async def reports(self, paths: Sequence[str]) -> dict[str, Report]:
        """The errors in files as they are on disk now. It leaves out those that were not judged in time."""
        files: list[OpenFile] = []
        patience = self._patience
        try:
            async with asyncio.timeout(patience) as deadline:
                if await self.ready() and self._peer:
                    files = self._submit(self._peer, paths)
                waiting = [file for file in files if not file.judged.is_set()]
                if waiting and not self._pulls and all(file.report and not file.report.errors for file in waiting):
                    silence = min(max(SILENCE, 2 * self._pace), patience) if self._taciturn else patience
                    deadline.reschedule(max(file.sent for file in waiting) + silence)
                for file in waiting:
                    await file.judged.wait()
        except TimeoutError:
            self._missed(files, patience)
        else:
            if waiting and not self._pulls:
                await asyncio.sleep(QUIET)
        return {file.path: file.report for file in files if file.report and file.judged.is_set()}

    def changed(self, changes: Sequence[FileChange]) -> None:
        if self._peer and (events := self._watchers.events(changes)):
            self._peer.notify("workspace/didChangeWatchedFiles", {"changes": events})

    async def close(self) -> None:
        if self._life:
            try:
                if peer := self._peer:
                    peer.request("shutdown", None, lambda _: peer.notify("exit", None))
                    await asyncio.wait([self._life], timeout=FAREWELL)
            finally:
                self._life.cancel()
            await asyncio.wait([self._life])
        self._toolchain.close()

    def _start(self) -> None:
        if (self._life is None or self._life.done()) and self._starts < MAX_STARTS:
            self._starts += 1
            self._ready.clear()
            self._life = asyncio.create_task(self._live())

    async def _live(self) -> None:
        child = None
        try:
            child = await Child.start(await self._toolchain.launch(self._program, self._argv, self._root))
            peer = Peer(child, self._hear)
            hello = {
                "processId": None,  # In the sandbox it could not see us, and would take us for dead.
                "rootUri": self._root.as_uri(),
                "workspaceFolders": self._folders,
                "initializationOptions": self._program.options or None,
                "capabilities": CAPABILITIES,
            }
            peer.request("initialize", hello, partial(self._initialised, peer))
            await peer.listen()
        except LinkError as error:
            self.trouble = str(error)
        finally:
            for file in self._files.values():
                file.report = None
                file.judged.set()
            self._peer, self._files = None, {}
            if child:
                await child.stop()
            self._ready.set()

    def _initialised(self, peer: Peer, answer: Message) -> None:
        if answer.error:
            raise LinkError(f"refused to start: {' '.join(answer.error.message.split())[:400].rstrip('.')}")
        self._pulls = answer.result["capabilities"].get("diagnosticProvider") not in (None, False)
        peer.notify("initialized", {})
        peer.notify("workspace/didChangeConfiguration", {"settings": self._program.options})
        self._peer = peer
        self._sync(peer, list(self._files))
        self._ready.set()

    def _open(self, path: str) -> None:
        file = self._files.pop(path, None) or OpenFile(path)
        self._files[path] = file  # The newest come last, and the oldest are closed first.
        if not file.version and self.name in SILENT_WHEN_CLEAN:
            file.report = Report()

    def _submit(self, peer: Peer, paths: Sequence[str]) -> list[OpenFile]:
        for path in paths:
            self._open(path)
        self._sync(peer, list(self._files))
        files = [self._files[path] for path in paths if path in self._files]
        if self._pulls:
            for file in files:
                file.judged.clear()  # A change to another file may have changed its errors.
                self._pull(peer, file, file.version, MAX_PULLS)
        return files

    def _sync(self, peer: Peer, paths: Sequence[str]) -> None:
        for path in list(self._files)[:-MAX_OPEN]:
            self._files.pop(path).close(peer)
        for path in paths:
            if path in self._files and not self._files[path].sync(peer):
                self._files.pop(path).close(peer)

    def _pull(self, peer: Peer, file: OpenFile, version: int, tries: int) -> None:
        def answered(answer: Message) -> None:
            if answer.error and answer.error.code in ASK_AGAIN and tries > 1:
                asyncio.get_running_loop().call_later(QUIET, self._pull, peer, file, version, tries - 1)
            else:
                self._judge(file.path, version, answer.result and answer.result["items"])

        if peer is self._peer and version == file.version:
            peer.request("textDocument/diagnostic", {"textDocument": {"uri": file.uri}}, answered)

    def _missed(self, files: list[OpenFile], patience: float) -> None:
        """A deadline has passed. A server that pushes is taken to stand by its last reports, if there are any."""
        if files and not self._pulls and all(file.report for file in files):
            self._taciturn = True
            for file in files:
                file.judged.set()
        else:
            self._patience, self.trouble = LAGGING_SECONDS, self.trouble or f"gave no answer within {patience:g} s"

    def _hear(self, method: str, params: Any) -> Any:
        match method:
            case "textDocument/publishDiagnostics" if not self._pulls:
                path = unquote(urlsplit(params["uri"]).path, errors="surrogateescape")
                self._judge(path, params.get("version"), params["diagnostics"])
            case "client/registerCapability":
                self._watchers.register(params["registrations"])
            case "workspace/configuration":
                return [_section(self._program.options, item.get("section")) for item in params["items"]]
            case "workspace/workspaceFolders":
                return self._folders
        return None

    def _judge(self, path: str, version: int | None, diagnostics: Any) -> None:
        self._patience, self.trouble = SECONDS, ""
        if (file := self._files.get(path)) and version in (None, file.version):
            if file.version > 1 and file.report and file.report.text != file.text:  # Also if it comes too late.
                self._pace = asyncio.get_running_loop().time() - file.sent
            found = msgspec.convert(diagnostics, list[Diagnostic] | None)
            file.report = None if found is None else Report(file.text, [each for each in found if each.is_error])
            file.judged.set()

    @property
    def _folders(self) -> list[dict[str, str]]:
        return [{"uri": self._root.as_uri(), "name": encodable(self._root.name)}]


def _section(settings: Any, name: str | None) -> Any:
    for key in name.split(".") if name else ():
        settings = settings.get(key) if isinstance(settings, dict) else None
    return settings
