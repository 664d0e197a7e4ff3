"""Finds language servers and formatters, and confines them: a project's code can be their plug-in or their config."""

import asyncio
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from pawl.links.child import Launch, LinkError
from pawl.workspace.executables import installed
from pawl.workspace.sandbox import Confinement, sandbox_kind
from pawl.workspace.sandbox.sandbox import Sandbox, open_sandbox

PROJECT_BINS = ("node_modules/.bin", ".venv/bin", "venv/bin")


class Program(Struct, frozen=True):
    """`roots` and `signs` are markers: globs for a file in a folder above, each with any text after a colon in it."""

    name: str
    command: Sequence[str] = ()
    extensions: Sequence[str] = ()
    roots: Sequence[str] = ()  # They show the folder for a language server to work in.
    signs: Sequence[str] = ()  # They show that a project uses the program.
    env: Mapping[str, str] = {}
    options: Mapping[str, Any] = {}
    named: bool = False  # The config asks for it by name.
    custom: bool = False  # And gives its command.

    def handles(self, path: str) -> bool:
        return not self.extensions or path.endswith(tuple(self.extensions))


def built_in(name: str, command: str, extensions: str, *, roots: str = "", signs: str = "") -> Program:
    return Program(name, command.split(), extensions.split(), roots.split(), signs.split())


def configured(defaults: Sequence[Program], changes: Mapping[str, Program | None]) -> list[Program]:
    """The config's programs, then the other built-in ones. None disables one."""
    known = {program.name: program for program in defaults}
    named = [_changed(known.get(name, change), change) for name, change in changes.items() if change]
    return [*named, *(program for program in defaults if program.name not in changes)]


def _changed(base: Program, change: Program) -> Program:
    return replace(
        base,
        command=change.command or base.command,
        extensions=change.extensions or base.extensions,
        env=change.env,
        options=change.options,
        named=True,
        custom=bool(change.command),
    )


class Toolchain:
    def __init__(self, confinement: Confinement, env: Mapping[str, str]) -> None:
        self.root, self.confinement, self.env = confinement.root, confinement, env
        self._sandboxes: dict[bool, Sandbox | None] = {}  # With the network, and without.

    @property
    def sandboxed(self) -> bool:
        return sandbox_kind(self.confinement.kind) is not None

    def owns(self, path: str) -> bool:
        return Path(os.path.realpath(path)).is_relative_to(self.root)

    def find(self, program: Program, path: str) -> str | None:
        """The executable to use for a file. One that the config does not name needs a sandbox, and one of its signs."""
        if not program.command:
            return None
        if not program.named and (not self.sandboxed or (program.signs and not self.marked(program.signs, path))):
            return None
        name = os.path.expanduser(program.command[0])
        own = [folder / bins for folder in self._above(path) for bins in PROJECT_BINS] if self.sandboxed else []
        return installed(str(self.root / name) if "/" in name else name, {**self.env, **program.env}, own)

    def marked(self, markers: Sequence[str], path: str) -> Path | None:
        """The outermost folder above a file that has one of the markers."""
        for folder in reversed(list(self._above(path))):
            for pattern, _, text in (marker.partition(":") for marker in markers):
                if any(head is not None and text.encode() in head for head in map(head_of, folder.glob(pattern))):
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


def head_of(file: Path) -> bytes | None:
    """The first MiB of a project's config. None if it is no regular file: to open a pipe would block."""
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as opened:
                return opened.read(2**20)
    return None
