"""The two programs that walk folders and match lines: ripgrep where it is installed, and Git otherwise.

Neither gets our environment, and Git never sees a repository's own `.git`, so no project can make them run anything.
"""

import asyncio
import os
import re
import signal
import tempfile
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import IO

from msgspec import Struct

from pawl.core.errors import ToolFailure
from pawl.workspace.executables import installed
from pawl.workspace.text import clip

# An old ripgrep lacks some of our options, and Git may have been built without PCRE.
_ADVICE = "Put `\\` before ( [ { to match them. If the pattern is not at fault, search with the shell's own tools."


class Scope(Struct, frozen=True):
    """Where to look. Paths come back relative to `top`, and may include some from outside the target."""

    top: str  # The folder whose ignore files, and those below it, apply.
    target: str  # A file or folder, relative to `top`.
    ignoring: bool
    names: Sequence[str] = ()  # Files whose names fit none of these may be left out.

    @property
    def is_file(self) -> bool:
        return os.path.isfile(os.path.join(self.top, self.target))


class Command(Struct, frozen=True):
    arguments: Sequence[str]
    folder: str

    @asynccontextmanager
    async def started(self, output: IO[bytes] | int) -> AsyncIterator[asyncio.subprocess.Process]:
        """The process does not outlive the block."""
        name, *rest = self.arguments
        if not (program := installed(name, os.environ)):
            raise ToolFailure(f"Searching needs `{name}`, which is not installed. Use the shell's own tools.")
        environment = {key: os.environ[key] for key in ("HOME", "XDG_CONFIG_HOME") if key in os.environ}
        environment |= {"LC_ALL": "C.UTF-8", "PATH": os.defpath}
        with tempfile.TemporaryFile() as errors:
            process = await asyncio.create_subprocess_exec(
                program, *rest, cwd=self.folder, env=environment, stdin=asyncio.subprocess.DEVNULL, stdout=output,
                stderr=errors, limit=1 << 30,
            )  # fmt: skip
            try:
                yield process
            finally:
                if process.returncode is None:
                    with suppress(ProcessLookupError):  # Not `process.kill`, which may reap it behind asyncio's back.
                        os.kill(process.pid, signal.SIGKILL)
                await process.communicate()
            errors.seek(0)
            # Status 1 is "no match", and a file that cannot be read fails in silence.
            if (process.returncode or 0) > 1 and (complaint := errors.read(4000).decode(errors="replace").strip()):
                raise ToolFailure(f"The search failed. {_ADVICE}\n{name}: {clip(complaint, 1000)}")

    async def output(self) -> str:
        # A file, not a pipe: ripgrep writes each name on its own, and waking for each would double the time.
        with tempfile.TemporaryFile() as file:
            async with self.started(file) as process:
                await process.wait()
            file.seek(0)
            return os.fsdecode(file.read())


def _counts(output: str) -> dict[str, int]:
    """Reads records of PATH, NUL, COUNT and a line end. A path may have line ends of its own."""
    counts = {}
    for count in re.finditer(r"\0([1-9]\d*)", output):
        before = output.rfind("\0", 0, count.start())
        counts[output[output.find("\n", before) + 1 if before >= 0 else 0 : count.start()]] = int(count[1])
    return counts


class Ripgrep:
    _ALWAYS = ("rg", "--no-config", "--no-messages", "--no-ignore-messages", "--null")
    _MATCHING = ("--with-filename", "--crlf", "--engine=auto")

    async def files(self, scope: Scope) -> list[str]:
        return (await self._walk(scope, "--files")).split("\0")[:-1]

    async def count(self, scope: Scope, pattern: str) -> tuple[dict[str, int], list[str]]:
        """The number of matching lines in each file that has any, and all the files that were searched."""
        output = await self._walk(scope, *self._MATCHING, "--count", "--include-zero", f"--regexp={pattern}")
        return _counts(output), re.split(r"\0\d+\r?\n", output)[:-1]

    @contextmanager
    def lines(self, top: str, paths: Sequence[str], pattern: str) -> Iterator[Command]:
        """Prints the path, line number, column and text of each match, in the order of the paths."""
        options = "--threads=1", "--text", "--line-number", "--column", f"--regexp={pattern}"
        yield Command([*self._ALWAYS, *self._MATCHING, *options, *(f"./{path}" for path in paths)], top)

    async def _walk(self, scope: Scope, *options: str) -> str:
        arguments = [*self._ALWAYS, *options, "--hidden", "--glob=!.git", "--no-ignore-dot", "--no-ignore-parent"]
        if scope.is_file:
            return (await Command([*arguments, f"./{scope.target}"], scope.top).output()).removeprefix("./")
        if not scope.ignoring:
            arguments.append("--no-ignore")
        elif not os.path.lexists(f"{scope.top}/.git"):
            arguments.append("--no-require-git")
        if scope.names:  # As a type, since `--glob` would overrule the ignore files.
            arguments += [*(f"--type-add=wanted:{name}" for name in scope.names), "--type=wanted"]
        # Given a subfolder, ripgrep misreads the rules above it. So it starts at the top, and is kept to one way down.
        with tempfile.NamedTemporaryFile(buffering=0) as rules:
            way = ""
            for folder in Path(scope.target).parts:
                below = way + "/" + re.sub(r"[^\w.-]+", "*", folder)
                rules.write(f"{way}/*\n!{below}\n".encode())
                way = below
            return await Command([*arguments, f"--ignore-file={rules.name}"], scope.top).output()


class Git:
    _GREP = ("--literal-pathspecs", "grep", "--no-color", "--null", "--perl-regexp", "--no-recurse-submodules")

    async def files(self, scope: Scope) -> list[str]:
        return [prefix + path async for prefix, _, paths in self._repositories(scope) for path in paths]

    async def count(self, scope: Scope, pattern: str) -> tuple[dict[str, int], list[str]]:
        counts: dict[str, int] = {}
        searched: list[str] = []
        async for prefix, part, paths in self._repositories(scope):
            rules = "--exclude-standard" if part.ignoring else "--no-exclude-standard"
            options = "--untracked", rules, "--count", "-a" if part.is_file else "-I", "-e", _as_ripgrep(pattern)
            with _git(part.top, *self._GREP, *options, "--", part.target) as command:
                counts |= {prefix + path: count for path, count in _counts(await command.output()).items()}
            searched += (prefix + path for path in paths)
        return counts, searched

    @contextmanager
    def lines(self, top: str, paths: Sequence[str], pattern: str) -> Iterator[Command]:
        options = "--no-index", "--text", "--line-number", "--column", "-e", _as_ripgrep(pattern)
        with _git(top, *self._GREP, *options, "--", *paths) as command:
            yield command

    async def _repositories(self, scope: Scope, prefix: str = "") -> AsyncIterator[tuple[str, Scope, list[str]]]:
        """The regular files in a scope, then those of each repository inside it, where Git stops."""
        rules = ["--exclude-standard"] if scope.ignoring else []
        with _git(scope.top, "ls-files", "--others", "-z", *rules, f":(literal){scope.target}") as command:
            listed = (await command.output()).split("\0")[:-1]
        regular = (path for path in listed if path[-1] != "/" and not os.path.islink(f"{scope.top}/{path}"))
        yield prefix, scope, await asyncio.to_thread(list, regular)
        for folder in listed:
            if folder.endswith("/"):
                inner = Scope(os.path.join(scope.top, folder), ".", scope.ignoring)
                async for each in self._repositories(inner, prefix + folder):
                    yield each


def best_finder() -> Ripgrep | Git:
    return Ripgrep() if installed("rg", os.environ) else Git()


def _as_ripgrep(pattern: str) -> str:
    """`$` matches before a CR, and `\\w` knows all scripts."""
    return f"(*ANYCRLF)(*UCP){pattern}"


async def ignored(top: str, paths: Sequence[str]) -> set[str]:
    """Those of the paths that the ignore files name. They need not exist."""
    with _git(top, "check-ignore", "--verbose", "--non-matching", *(f"./{path}" for path in paths)) as command:
        try:
            verdicts = (await command.output()).split("\n")
        except ToolFailure:  # One of them leads through a link.
            return set()
    return {path for path, line in zip(paths, verdicts, strict=False) if not re.match(r"::\t|.*?:\d+:!", line)}


@contextmanager
def _git(top: str, *arguments: str) -> Iterator[Command]:
    """Git over a folder, with an empty repository of our own that borrows only the list of excluded files."""
    with tempfile.TemporaryDirectory(prefix="pawl-search-") as scratch:
        for folder in "objects", "refs", "info":
            os.mkdir(f"{scratch}/{folder}")
        Path(scratch, "HEAD").write_text("ref: refs/heads/none\n")
        Path(scratch, "info/attributes").write_text("* !diff\n")  # Content alone says what is binary.
        if (excludes := _common_folder(Path(top, ".git")) / "info/exclude").is_file():
            os.symlink(excludes, f"{scratch}/info/exclude")
        options = f"--git-dir={scratch}", f"--work-tree={top}", "-c", "core.fsmonitor="
        yield Command(["git", *options, *arguments], top)


def _common_folder(git: Path) -> Path:
    """A linked worktree or a submodule has a file that leads to its Git folder."""
    with suppress(OSError, ValueError):
        if git.is_file():
            git = git.parent / git.read_text().removeprefix("gitdir:").strip()
        if (pointer := git / "commondir").is_file():
            git = git / pointer.read_text().strip()
    return git
