"""Has the files of a call judged before and after it, and tells the model the difference."""

import asyncio
import os
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from pawl.core.entries import FileChange
from pawl.links.lsp.problems import Diagnostic, Report, added
from pawl.links.lsp.server import LanguageServer
from pawl.links.lsp.table import NAMES
from pawl.links.sharing import Leases
from pawl.links.toolchain import Program, Toolchain
from pawl.links.wrapping import Wrapper, edited, with_remarks
from pawl.ports import Context, Output, Tool
from pawl.workspace.files import Files

MAX_SHOWN = 20

Reports = dict[tuple[LanguageServer, str], Report]
Problem = tuple[str, Diagnostic]  # With its file.


class Checker:
    """One session's use of the project's language servers."""

    def __init__(self, programs: Sequence[Program], toolchain: Toolchain, warn: Callable[[str], None]) -> None:
        self._programs, self._toolchain, self._warn = programs, toolchain, warn
        self._leases: Leases[LanguageServer] = Leases()
        self._warned: set[str] = set()

    def warm_up(self, path: str) -> None:
        for server in self._servers(path):
            server.expect(path)

    def changed(self, changes: Sequence[FileChange]) -> None:
        for server in self._leases.held.values():
            server.changed(changes)

    async def reports(self, paths: Sequence[str]) -> Reports:
        work: dict[LanguageServer, list[str]] = {}
        for path in filter(os.path.isfile, paths):
            for server in self._servers(path):
                work.setdefault(server, []).append(path)
        answers = await asyncio.gather(*(server.reports(files) for server, files in work.items()))
        reports: Reports = {}
        for server, answer in zip(work, answers, strict=True):
            if server.trouble:
                self._complain(server.name, server.trouble)
            reports |= {(server, path): report for path, report in answer.items()}
        return reports

    async def close(self) -> None:
        await self._leases.close()

    def _servers(self, path: str) -> list[LanguageServer]:
        """Those that the config gives a command for, and the first of the others that is installed."""
        toolchain, servers, has_built_in = self._toolchain, [], False
        for program in self._programs:
            if not program.handles(path) or (has_built_in and not program.custom) or not toolchain.owns(path):
                continue
            if executable := toolchain.find(program, path):
                has_built_in |= program.name in NAMES
                root = toolchain.marked(program.roots, path) or toolchain.root
                identity = (repr(program), executable, root, toolchain.confinement, frozenset(toolchain.env.items()))
                servers.append(self._leases.take(identity, partial(self._server, program, executable, root)))
            elif program.named:
                self._complain(program.name, "is not installed")
        return servers

    def _server(self, program: Program, executable: str, root: Path) -> LanguageServer:
        """With a toolchain of its own, since it may outlive this session."""
        return LanguageServer(program, executable, root, Toolchain(self._toolchain.confinement, self._toolchain.env))

    def _complain(self, name: str, trouble: str) -> None:
        if name not in self._warned:
            self._warned.add(name)
            self._warn(f"The language server {name} {trouble}. Edits go on without its diagnostics until it answers.")


class Checked(Wrapper):
    def __init__(self, inner: Tool, checker: Checker, files: Files) -> None:
        super().__init__(inner)
        self._checker, self._files = checker, files

    async def run(self, args: Any, context: Context) -> Output:
        paths = edited(self.inner.intent(args))
        before = await self._checker.reports(paths)
        created = [path for path in paths if not os.path.exists(path)]
        output = await self.inner.run(args, context)
        # With no report from before, an old error could not be told from a new one.
        after = await self._checker.reports([*dict.fromkeys(path for _, path in before), *created])
        new: dict[Problem, Report] = {}  # Two servers may report the same one.
        for (server, path), report in after.items():
            if path in created or (server, path) in before:
                new |= {(path, error): report for error in added(before.get((server, path), Report()), report)}
        return self._told(output, new) if new else output

    def _told(self, output: Output, new: dict[Problem, Report]) -> Output:
        lines = ["This change added errors:"]
        shown: dict[str, list[Diagnostic]] = {}
        for (path, error), report in islice(new.items(), MAX_SHOWN):
            start, message = error.range.start, " ".join(error.message.split())[:400]
            lines.append(f"{self._files.name(path)}:{start.line + 1}:{report.column(start)}: {message}")
            shown.setdefault(path, []).append(error)
        if len(new) > MAX_SHOWN:
            lines.append(f"and {len(new) - MAX_SHOWN} more")
        output = replace(output, details={**output.details, "diagnostics": msgspec.to_builtins(shown)})
        return with_remarks(output, ["\n".join(lines)])


class Warming(Wrapper):
    """A file that is read may well be edited next, so its server starts while the model thinks."""

    def __init__(self, inner: Tool, checker: Checker) -> None:
        super().__init__(inner)
        self._checker = checker

    async def run(self, args: Any, context: Context) -> Output:
        output = await self.inner.run(args, context)
        for need in self.inner.intent(args).needs:
            self._checker.warm_up(need.subject)
        return output
