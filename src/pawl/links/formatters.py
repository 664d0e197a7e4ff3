"""Runs formatters on the files that a call has changed, as a part of that call."""

import asyncio
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from pawl.core.errors import ToolFailure
from pawl.links.child import Ended, LinkError, run
from pawl.links.toolchain import Program, Toolchain, built_in, head_of
from pawl.links.wrapping import Wrapper, content, edited, touching_up, with_remarks
from pawl.ports import Context, Intent, Output, Tool
from pawl.workspace.atomic import write_atomically
from pawl.workspace.diffs import Diff, rewrite
from pawl.workspace.files import Files
from pawl.workspace.text import Document

SECONDS = 20.0
SHOWN_LINES = 40  # A larger change is only mentioned.

_SCRIPTS = ".js .jsx .mjs .cjs .ts .tsx .mts .cts .json .jsonc .css .graphql"
# One with signs runs only in a project that has one. The others are their language's own.
FORMATTERS = (
    built_in("biome", "biome format --write --no-errors-on-unmatched $FILE", _SCRIPTS, signs="biome.json biome.jsonc"),
    built_in(
        "prettier",
        "prettier --write $FILE",
        f"{_SCRIPTS} .html .scss .less .vue .yaml .yml .md .mdx",
        signs='.prettierrc* prettier.config.* package.json:"prettier"',
    ),
    built_in("black", "black -q $FILE", ".py .pyi", signs="pyproject.toml:[tool.black"),
    built_in(
        "ruff", "ruff format --force-exclude $FILE", ".py .pyi", signs="ruff.toml .ruff.toml pyproject.toml:[tool.ruff"
    ),
    built_in("clang-format", "clang-format -i $FILE", ".c .cc .cpp .cxx .h .hh .hpp", signs=".clang-format"),
    built_in("rustfmt", "rustfmt --edition $RUST_EDITION $FILE", ".rs", signs="rustfmt.toml .rustfmt.toml"),
    built_in("rubocop", "rubocop --fix-layout --force-exclusion $FILE", ".rb .rake", signs=".rubocop.yml"),
    built_in("ocamlformat", "ocamlformat -i $FILE", ".ml .mli", signs=".ocamlformat"),
    built_in("shfmt", "shfmt -w $FILE", ".sh .bash", signs=".editorconfig"),
    built_in("mix", "mix format $FILE", ".ex .exs .heex", signs=".formatter.exs"),
    built_in("gofmt", "gofmt -w $FILE", ".go"),
    built_in("dart", "dart format $FILE", ".dart"),
    built_in("gleam", "gleam format $FILE", ".gleam"),
    built_in("terraform", "terraform fmt -no-color $FILE", ".tf .tfvars"),
    built_in("zig", "zig fmt $FILE", ".zig .zon"),
)


class Formatters:
    def __init__(self, programs: Sequence[Program], toolchain: Toolchain, files: Files, warn: Callable[[str], None]):
        self._programs = [program for program in programs if program.extensions]
        self._toolchain, self._files, self._warn = toolchain, files, warn

    def may_stray(self, path: str) -> bool:
        """Whether a formatter for this file may change others too. rustfmt follows a file's modules."""
        return any(
            program.name == "rustfmt" or not any("$FILE" in word for word in program.command)
            for program in self._programs
            if program.handles(path)
        )

    async def format(self, paths: Sequence[str]) -> list[str]:
        """Returns remarks for the model."""
        remarks = []
        async with touching_up(self._files, filter(self._toolchain.owns, paths)) as written:
            for path in written:
                for program, executable in await asyncio.to_thread(self._chosen, path):
                    remarks.append(await self._apply(program, executable, path))
        return remarks

    def _chosen(self, path: str) -> Sequence[tuple[Program, str | None]]:
        """All that the config names or, since two would undo each other's work, the first built-in one."""
        toolchain, fitting = self._toolchain, [program for program in self._programs if program.handles(path)]
        if named := [program for program in fitting if program.named]:
            return [(program, toolchain.find(program, path)) for program in named]
        return [(program, found) for program in fitting if (found := toolchain.find(program, path))][:1]

    async def _apply(self, program: Program, executable: str | None, path: str) -> str:
        if (before := content(self._files, path)) is None:
            return ""
        try:
            ended = await self._run(program, executable, path, before)
        except LinkError as error:
            self._programs.remove(program)
            self._warn(f"The formatter {program.name} {error}, so this session goes on without it.")
            return ""
        name, after = self._files.name(path), content(self._files, path)
        if after is not None and after != before:
            return f"{program.name} then reformatted {name}{_change(name, before, after)}"
        return f"{program.name} could not format {name}: {(ended.err or ended.out).strip()[:600]}" if ended.code else ""

    async def _run(self, program: Program, executable: str | None, path: str, before: bytes) -> Ended:
        if not executable:
            raise LinkError("is not installed")
        # Several look for their config and their list of ignored files only in the folder that they run in.
        home = None if program.custom else self._toolchain.marked(program.signs, path)
        argv = [executable, *(_filled(word, path) for word in program.command[1:])]
        try:
            return await run(await self._toolchain.launch(program, argv, home or self._toolchain.root), SECONDS)
        except (LinkError, asyncio.CancelledError):
            if content(self._files, path) != before:  # It was stopped half way through writing.
                write_atomically(path, before)
            raise


def _filled(word: str, path: str) -> str:
    return _rust_edition(path) if word == "$RUST_EDITION" else word.replace("$FILE", path)


def _rust_edition(path: str) -> str:
    """rustfmt reads no Cargo.toml. Left to itself it takes the edition of 2015, which has no `async`."""
    for folder in Path(path).parents:
        if found := re.search(rb"(?m)^ *edition *= *.(\d+)", head_of(folder / "Cargo.toml") or b""):
            return found[1].decode()
    return "2015"


def _change(name: str, before: bytes, after: bytes) -> str:
    """The model's next edit must match the new text."""
    with suppress(ToolFailure):
        old, new = (Document(name, data).text for data in (before, after))
        diff = Diff(name, old, rewrite(old, new))
        if 0 < diff.additions + diff.deletions <= SHOWN_LINES:
            return f":\n{diff.unified(4_000).rstrip()}"
    return ". Read it before you edit it again."


class Formatted(Wrapper):
    def __init__(self, inner: Tool, formatters: Formatters) -> None:
        super().__init__(inner)
        self._formatters = formatters

    def intent(self, args: Any) -> Intent:
        intent = self.inner.intent(args)
        return replace(intent, paths=None) if any(map(self._formatters.may_stray, edited(intent))) else intent

    async def run(self, args: Any, context: Context) -> Output:
        output = await self.inner.run(args, context)
        paths = [] if output.failed else edited(self.inner.intent(args))
        return with_remarks(output, await self._formatters.format(paths))
