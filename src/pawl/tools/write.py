"""The `write` tool."""

from collections.abc import Sequence

from msgspec import Struct

from pawl.ports import Output
from pawl.tools.changing import DIFF_ROOM, ChangingTool, tally
from pawl.workspace.files import Change


class WriteArgs(Struct, frozen=True, rename="camel"):
    file_path: str
    content: str


class Write(ChangingTool[WriteArgs]):
    """Create a file, with its folders, or replace all of one that you have read. For part of a file, use `edit`."""

    name = "write"
    arguments = WriteArgs

    def paths(self, args: WriteArgs) -> Sequence[str]:
        return [args.file_path]

    def plan(self, args: WriteArgs) -> Sequence[Change]:
        return [self.files.overwritten(self.files.locate(args.file_path), args.content)]

    def report(self, changes: Sequence[Change]) -> Output:
        (change,) = changes
        existed = change.before is not None
        text = f"{'Replaced' if existed else 'Created'} {self.files.name(change.path)} ({tally(change)})."
        shown = {"diff": change.diff.unified(DIFF_ROOM)} if existed else {}  # A new file is whole in the arguments.
        return Output(text, {"filepath": change.path, "exists": existed, "diagnostics": {}, **shown})
