"""The `apply_patch` tool, which takes the place of `edit` and `write` for the models that are trained on it."""

import inspect
from collections.abc import Sequence

from msgspec import Struct

from pawl.core.errors import ToolFailure
from pawl.ports import Output
from pawl.tools.changing import DIFF_ROOM, ChangingTool, tally
from pawl.workspace.files import Change


class PatchArgs(Struct, frozen=True, rename="camel"):
    patch_text: str


class ApplyPatch(ChangingTool[PatchArgs]):
    """Add, change, move or delete files, all or nothing. Give three lines of context, and more where they repeat.
    *** Begin Patch
    *** Add File: new.txt
    +a line
    *** Update File: app.py
    *** Move to: optional/new_name.py
    @@ def enclosing():
     context
    -old
    +new
    *** Delete File: old.txt
    *** End Patch"""

    name = "apply_patch"
    arguments = PatchArgs

    @property
    def description(self) -> str:
        return inspect.getdoc(self) or ""  # The example needs its lines.

    def paths(self, args: PatchArgs) -> Sequence[str]:
        from pawl.workspace.patch_format import parse

        return [
            path for section in parse(args.patch_text) for path in (section.path, section.move_to) if path is not None
        ]

    def plan(self, args: PatchArgs) -> Sequence[Change]:
        from pawl.workspace.patch_format import parse
        from pawl.workspace.patches import Patching

        try:
            return Patching(self.files).plan(parse(args.patch_text))
        except ToolFailure as failure:
            raise ToolFailure(f"No file was changed. {failure}") from None

    def report(self, changes: Sequence[Change]) -> Output:
        moved = {change.moved_from for change in changes}
        rows, files, patches = [], [], []
        for change in changes:
            if change.after is None and change.path in moved:
                continue
            kind = "delete" if change.after is None else "add" if change.before is None else "update"
            row = f"{_VERBS[kind]} {self.files.name(change.path)}"
            where = {"filePath": change.path, "relativePath": self.files.title(change.path), "type": kind}
            if change.moved_from and change.after is not None:
                row = f"Moved {self.files.name(change.moved_from)} to {self.files.name(change.path)}"
                where |= {"filePath": change.moved_from, "movePath": change.path, "type": "move"}
            rows.append(f"{row} ({tally(change)}).")
            patches.append(patch := change.diff.unified(DIFF_ROOM // len(changes)))
            files.append({**where, "patch": patch, **change.diff.counts})
        return Output(
            "\n".join(rows) or "Nothing changed.", {"diff": "".join(patches), "files": files, "diagnostics": {}}
        )


_VERBS = {"add": "Created", "update": "Edited", "delete": "Deleted"}
