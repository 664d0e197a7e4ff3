"""The `grep` tool."""

from typing import Annotated

from msgspec import Meta, Struct

from pawl.core.permissions import Need
from pawl.ports import Context, Intent, Output
from pawl.tools.base import TypedTool
from pawl.tools.searching import page
from pawl.workspace.search import Search


class GrepArgs(Struct, frozen=True, forbid_unknown_fields=True):  # To ignore a `-i` would give a wrong answer.
    pattern: str
    path: Annotated[str | None, Meta(description="Folder or file")] = None
    include: Annotated[str | None, Meta(description="Glob, such as *.{ts,tsx}")] = None
    offset: int | None = None


class Grep(TypedTool[GrepArgs]):
    """Find lines by regular expression; `(?i)` ignores case. Skips what Git ignores, unless `path` or `include` names
    the folder."""

    name = "grep"
    arguments = GrepArgs

    def __init__(self, search: Search) -> None:
        self._search = search

    def intent(self, args: GrepArgs) -> Intent:
        folder = self._search.plan(args.path, args.include).base
        return Intent("read", args.pattern, (Need("grep", args.pattern), Need("read", folder)))

    async def run(self, args: GrepArgs, context: Context) -> Output:
        skip = max((args.offset or 1) - 1, 0)
        found = await self._search.grep(args.pattern, self._search.plan(args.path, args.include), skip)
        rows, path = [], None
        for match in found.matches:
            heading, path = "" if match.path == path else f"{match.path}\n", match.path
            cut = f" [cut; begins at column={match.column}]" if match.column else ""
            rows.append(f"{heading}{match.line}|{match.text}{cut}")
        text, more = page(found, rows, skip, context.limit, "matches")
        return Output(text, {"matches": found.total, "truncated": more})
