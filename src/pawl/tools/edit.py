"""The `edit` tool."""

import os
from collections.abc import Sequence

from msgspec import Struct

from pawl.core.errors import ToolFailure
from pawl.ports import Output
from pawl.tools.changing import DIFF_ROOM, ChangingTool, tally
from pawl.workspace.files import Change
from pawl.workspace.text import Document, unix


class EditArgs(Struct, frozen=True, rename="camel"):
    file_path: str
    old_string: str
    new_string: str
    replace_all: bool | None = None


class Edit(ChangingTool[EditArgs]):
    """Replace text in a file. Copy oldString exactly, without line numbers, with just enough lines to make it unique,
    or set replaceAll. Several edits in one reply apply in order."""

    name = "edit"
    arguments = EditArgs

    def paths(self, args: EditArgs) -> Sequence[str]:
        return [args.file_path]

    def plan(self, args: EditArgs) -> Sequence[Change]:
        from pawl.workspace.matching import replacement

        path = self.files.locate(args.file_path)
        old, new = unix(args.old_string), unix(args.new_string)
        if not old:
            if os.path.exists(path) and self.files.load(path):
                raise ToolFailure("oldString is empty. Give the text to replace, or use `write` for the whole file.")
            return [self.files.overwritten(path, args.new_string)]
        if old == new:
            raise ToolFailure("oldString and newString are the same, so there is nothing to change.")
        document = Document(self.files.name(path), self.files.load(path))
        splices = replacement(document, old, new, everywhere=bool(args.replace_all))
        change = self.files.spliced(path, document, splices)
        if change.after == change.before:
            raise ToolFailure(f"{document.name} would not change: oldString has other whitespace than the file.")
        return [change]

    def report(self, changes: Sequence[Change]) -> Output:
        (change,) = changes
        patch = change.diff.unified(DIFF_ROOM)
        filediff = {"file": change.path, "patch": patch, **change.diff.counts}
        details = {"diff": patch, "filediff": filediff, "diagnostics": {}}
        return Output(f"Edited {self.files.name(change.path)} ({tally(change)}).", details)
