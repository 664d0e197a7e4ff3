"""The `glob` tool."""

from typing import Annotated

from msgspec import Meta, Struct

from pawl.core.permissions import Need
from pawl.ports import Context, Intent, Output
from pawl.tools.base import TypedTool
from pawl.tools.searching import page
from pawl.workspace.search import Search


class GlobArgs(Struct, frozen=True, forbid_unknown_fields=True):
    pattern: str
    path: Annotated[str | None, Meta(description="Folder")] = None
    offset: int | None = None


class Glob(TypedTool[GlobArgs]):
    """Find files by name, such as `*.py` (at any depth) or `src/**/*.{ts,tsx}`. Skips what Git ignores, unless `path`
    or the pattern names the folder."""

    name = "glob"
    arguments = GlobArgs

    def __init__(self, search: Search) -> None:
        self._search = search

    def intent(self, args: GlobArgs) -> Intent:
        folder = self._search.plan(args.path, args.pattern).base
        return Intent("read", args.pattern, (Need("glob", args.pattern), Need("read", folder)))

    async def run(self, args: GlobArgs, context: Context) -> Output:
        skip = max((args.offset or 1) - 1, 0)
        found = await self._search.glob(self._search.plan(args.path, args.pattern), skip)
        text, more = page(found, [match.path for match in found.matches], skip, context.limit, "files")
        return Output(text, {"count": found.total, "truncated": more})
