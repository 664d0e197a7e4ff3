"""Runs formatters on the files that a call has changed, as a part of that call."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from pawl.core.errors import ToolFailure
from pawl.links.child import LinkError, run
from pawl.links.toolchain import Program, Toolchain, built_in
from pawl.links.wrapping import Wrapper, content, edited, touching_up, with_remarks
from pawl.ports import Context, Intent, Output, Tool
from pawl.workspace.atomic import write_atomically
from pawl.workspace.diffs import Diff, rewrite
from pawl.workspace.files import Files
from pawl.workspace.text import Document

SECONDS = 20.0
SHOWN_LINES = 40  # A larger change is only mentioned.

_SCRIPTS = ".js .jsx .mjs .cjs .ts .tsx .mts .cts .json .jsonc .css .graphql"
# One with markers runs only in a project that shows it to be in use. The others are their language's own.
FORMATTERS = (
    built_in("biome", "biome format --write $FILE", _SCRIPTS, "biome.json biome.jsonc"),
    built_in(
        "prettier",
        "prettier --write $FILE",
        f"{_SCRIPTS} .html .scss .less .vue .yaml .yml .md .mdx",
        '.prettierrc* prettier.config.* package.json:"prettier"',
    ),
    built_in("black", "black -q $FILE", ".py .pyi", "pyproject.toml:[tool.black"),
    built_in("ruff", "ruff format --force-exclude $FILE", ".py .pyi", "ruff.toml .ruff.toml pyproject.toml:[tool.ruff"),
    built_in("clang-format", "clang-format -i $FILE", ".c .cc .cpp .cxx .h .hh .hpp", ".clang-format"),
    built_in("rustfmt", "rustfmt $FILE", ".rs", "rustfmt.toml .rustfmt.toml"),
    built_in("rubocop", "rubocop --fix-layout $FILE", ".rb .rake", ".rubocop.yml"),
    built_in("ocamlformat", "ocamlformat -i $FILE", ".ml .mli", ".ocamlformat"),
    built_in("shfmt", "shfmt -w $FILE", ".sh .bash", ".editorconfig"),
    built_in("mix", "mix format $FILE", ".ex .exs .heex", ".formatter.exs"),
    built_in("gofmt", "gofmt -w $FILE", ".go"),
    built_in("dart", "dart format $FILE", ".dart"),
    built_in("gleam", "gleam format $FILE", ".gleam"),
    built_in("terraform", "terraform fmt $FILE", ".tf .tfvars"),
    built_in("zig", "zig fmt $FILE", ".zig .zon"),
)


class Formatters:
    def __init__(self, programs: Sequence[Program], toolchain: Toolchain, files: Files, warn: Callable[[str], None]):
        self._programs = [program for program in programs if program.extensions]
        self._toolchain, self._files, self._warn = toolchain, files, warn

    def stray(self, path: str) -> bool:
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
        used = (program for program in fitting if not program.markers or toolchain.marked(program, path))
        return [(program, found) for program in used if (found := toolchain.find(program, path))][:1]

    async def _apply(self, program: Program, executable: str | None, path: str) -> str:
        before, name = content(self._files, path), self._files.name(path)
        if before is None:
            return ""
        try:
            if not executable:
                raise LinkError("is not installed")
            argv = [executable, *(word.replace("$FILE", path) for word in program.command[1:])]
            ended = await run(await self._toolchain.launch(program, argv, self._toolchain.root), SECONDS)
        except (LinkError, asyncio.CancelledError) as error:
            if content(self._files, path) != before:  # It may have been stopped half way through writing.
                write_atomically(path, before)
            if not isinstance(error, LinkError):
                raise
            self._programs.remove(program)
            self._warn(f"The formatter {program.name} {error}, so this session goes on without it.")
            return ""
        if (after := content(self._files, path)) not in (before, None):
            return f"{program.name} then reformatted {name}{_change(name, before, after or b'')}"
        return f"{program.name} could not format {name}: {(ended.err or ended.out).strip()[:600]}" if ended.code else ""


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
        return replace(intent, paths=None) if any(map(self._formatters.stray, edited(intent))) else intent

    async def run(self, args: Any, context: Context) -> Output:
        output = await self.inner.run(args, context)
        paths = [] if output.failed else edited(self.inner.intent(args))
        return with_remarks(output, await self._formatters.format(paths))
