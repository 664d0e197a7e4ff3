"""The `read` tool."""

import asyncio
import os
from typing import Annotated

from msgspec import Meta, Struct

from pawl.core.errors import ToolFailure
from pawl.core.parts import Attachment
from pawl.core.permissions import Need
from pawl.ports import Context, Intent, Output
from pawl.tools.base import TypedTool
from pawl.workspace.attachments import attachment_of, media_type
from pawl.workspace.files import Files
from pawl.workspace.pages import FOOTER, Pager, fitting
from pawl.workspace.text import BLOCK, encodable

LINES = 2_000


class ReadArgs(Struct, frozen=True, rename="camel"):
    file_path: str
    offset: Annotated[int | None, Meta(description="First line, from 1")] = None
    limit: Annotated[int | None, Meta(description="Number of lines")] = None
    column: Annotated[int | None, Meta(description="Where to start inside a long first line")] = None


class Read(TypedTool[ReadArgs]):
    """Read a text file, image or PDF, or list a folder. Each line comes as `NUMBER|text`. Read several files in one
    reply when you can."""

    name = "read"
    arguments = ReadArgs

    def __init__(self, files: Files) -> None:
        self._files = files

    def intent(self, args: ReadArgs) -> Intent:
        path = self._files.locate(args.file_path)
        line, column = args.offset or 1, args.column or 1
        place = f":{line}:{column}" if column > 1 else f":{line}" if line > 1 else ""
        return Intent("read", self._files.title(path) + place, (Need("read", path),))

    async def run(self, args: ReadArgs, context: Context) -> Output:
        path = self._files.locate(args.file_path)
        if min(args.offset or 0, args.limit or 0, args.column or 0) < 0:
            raise ToolFailure("offset, limit and column cannot be negative. For a file's end, use `tail`.")
        first, lines = args.offset or 1, min(args.limit or LINES, context.limit)
        if os.path.isdir(path):
            with self._files.explaining("read", path):
                return _listing(await asyncio.to_thread(_entries, path), first, lines, context.limit)
        with self._files.open(path) as file:
            head = file.read(BLOCK) or b""
            if media_type(head) and (attachment := await asyncio.to_thread(self._attachment, path)):
                text = f"{self._files.name(path)} is attached."
                return Output(text, _details(text, False), (attachment,))
            pager = Pager(self._files.name(path), file, head)
            text, more = await pager.page(first, args.column or 1, lines, context.limit)
        self._files.saw(path, head)
        return Output(text, _details(text, more))

    def _attachment(self, path: str) -> Attachment | None:
        return attachment_of(self._files.load(path), encodable(os.path.basename(path)))


def _entries(folder: str) -> list[str]:
    with os.scandir(folder) as entries:
        return sorted(encodable(entry.name) + "/" * os.path.isdir(entry) for entry in entries)


def _listing(entries: list[str], first: int, lines: int, room: int) -> Output:
    rows = entries[first - 1 : first - 1 + lines]
    del rows[fitting(rows, room - FOOTER) :]
    following = first + len(rows)
    if more := following <= len(entries):
        rows.append(f"[Entries {first}-{following - 1} of {len(entries)}. Go on with offset={following}.]")
    text = "\n".join(rows) or f"[The folder has {len(entries)} entries.]"
    return Output(text, _details(text, more))


def _details(text: str, truncated: bool) -> dict[str, object]:
    return {"preview": text[:200], "truncated": truncated, "loaded": []}
