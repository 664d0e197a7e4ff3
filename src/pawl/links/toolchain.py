"""Finds language servers and formatters, and confines them: a project's code can be their plug-in or their config."""

import asyncio
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from pawl.links.child import Launch, LinkError, installed
from pawl.workspace.sandbox import Confinement, sandbox_kind
from pawl.workspace.sandbox.sandbox import Sandbox, open_sandbox

PROJECT_BINS = ("node_modules/.bin", ".venv/bin", "venv/bin")


class Program(Struct, frozen=True):
    name: str
    command: Sequence[str] = ()
    extensions: Sequence[str] = ()
    markers: Sequence[str] = ()  # Globs for files in a folder above, each with any text after a colon in it.
    env: Mapping[str, str] = {}
    options: Mapping[str, Any] = {}
    named: bool = False  # The config asks for it by name.
    custom: bool = False  # And gives its command.

    def handles(self, path: str) -> bool:
        return not self.extensions or path.endswith(tuple(self.extensions))


def built_in(name: str, command: str, extensions: str, markers: str = "") -> Program:
    return Program(name, tuple(command.split()), tuple(extensions.split()), tuple(markers.split()))


def configured(defaults: Sequence[Program], changes: Mapping[str, Program | None]) -> list[Program]:
    """The config's programs, then the other built-in ones. None disables one."""
    known = {program.name: program for program in defaults}

    def changed(base: Program, change: Program) -> Program:
        command, extensions = change.command or base.command, change.extensions or base.extensions
        return Program(
            base.name, command, extensions, base.markers, change.env, change.options, True, bool(change.command)
        )

    named = [changed(known.get(name, change), change) for name, change in changes.items() if change]
    return [*named, *(program for program in defaults if program.name not in changes)]


class Toolchain:
    def __init__(self, confinement: Confinement, env: Mapping[str, str]) -> None:
        self.root, self.confinement, self.env = confinement.root, confinement, env
        self._sandboxes: dict[bool, Sandbox | None] = {}

    @property
    def sandboxed(self) -> bool:
        return sandbox_kind(self.confinement.kind) is not None

    def owns(self, path: str) -> bool:
        return Path(os.path.realpath(path)).is_relative_to(self.root)

    def find(self, program: Program, path: str) -> str | None:
        """The executable to use for a file. With no sandbox, only one that the user has named and installed."""
        if not program.command or not (program.named or self.sandboxed):
            return None
        name = os.path.expanduser(program.command[0])
        own = [folder / bins for folder in self._above(path) for bins in PROJECT_BINS] if self.sandboxed else []
        return installed(str(self.root / name) if "/" in name else name, {**self.env, **program.env}, own)

    def marked(self, program: Program, path: str) -> Path | None:
        """The outermost folder above a file that has one of the program's markers."""
        for folder in reversed(list(self._above(path))):
            for pattern, _, text in (marker.partition(":") for marker in program.markers):
                if any(_holds(file, text) for file in folder.glob(pattern)):
                    return folder
        return None

    async def launch(self, program: Program, argv: Sequence[str], directory: Path) -> Launch:
        """A built-in command has no network, so it can neither fetch anything nor send anything away."""
        network = self.confinement.network and program.custom

        def prepare() -> Launch:
            if network not in self._sandboxes:
                self._sandboxes[network] = open_sandbox(replace(self.confinement, network=network), self.env)
            env = {**self.env, **program.env}
            if sandbox := self._sandboxes[network]:
                return Launch(sandbox.wrap(list(argv)), directory, env | sandbox.variables)
            return Launch(argv, directory, env)

        try:
            return await asyncio.to_thread(prepare)
        except OSError as error:
            raise LinkError(f"could not be put in the sandbox: {error}") from None

    def close(self) -> None:
        for sandbox in filter(None, self._sandboxes.values()):
            sandbox.close()

    def _above(self, path: str) -> Iterator[Path]:
        return (folder for folder in Path(path).parents if folder.is_relative_to(self.root))


def _holds(file: Path, text: str) -> bool:
    try:
        if not file.is_file():
            return False
        with file.open("rb") as opened:
            return not text or text.encode() in opened.read(2**20)
    except OSError:
        return False
