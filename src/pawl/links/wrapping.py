"""Doing something more around a tool's calls."""

import os
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Any

from msgspec.structs import replace

from pawl.core.errors import ToolFailure
from pawl.core.parts import ToolSpec
from pawl.ports import Intent, Output, Tool
from pawl.workspace.files import Files
from pawl.workspace.text import BLOCK

EDITORS = ("edit", "write", "apply_patch")


class Wrapper:
    """Is the `inner` tool in all that a subclass does not change."""

    def __init__(self, inner: Tool) -> None:
        self.inner = inner

    @property
    def spec(self) -> ToolSpec:
        return self.inner.spec

    def parse(self, arguments: dict[str, Any]) -> Any:
        return self.inner.parse(arguments)

    def intent(self, args: Any) -> Intent:
        return self.inner.intent(args)


def edited(intent: Intent) -> list[str]:
    return [need.subject for need in intent.needs if need.permission == "edit"]


def with_remarks(output: Output, remarks: Iterable[str]) -> Output:
    return replace(output, text="\n\n".join(filter(None, [output.text, *remarks])))


@asynccontextmanager
async def touching_up(files: Files, paths: Iterable[str]) -> AsyncIterator[dict[str, bytes]]:
    """Gives the files' content. What the model knew before this block it still knows after, so it may write again."""
    before = {path: data for path in paths if (data := content(files, path)) is not None}
    known = [path for path, data in before.items() if files.knows(path, data)]
    yield before
    for path in known:
        with suppress(ToolFailure), files.open(path) as file:
            files.saw(path, file.read(BLOCK))


def content(files: Files, path: str, limit: int = 4 * 2**20) -> bytes | None:
    """None if the file is gone, or too large to be source code."""
    try:
        return files.load(path) if os.path.getsize(path) <= limit else None
    except (OSError, ToolFailure):
        return None
