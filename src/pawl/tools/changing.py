"""What the tools that change files share: each only plans its changes."""

from abc import abstractmethod
from collections.abc import Sequence

from pawl.core.permissions import Need
from pawl.ports import Context, Intent, Output
from pawl.tools.base import Args, TypedTool
from pawl.workspace.files import Change, Files

DIFF_ROOM = 8_000  # Characters of diff in a result's details, which are journaled. Snapshots have the whole.


class ChangingTool(TypedTool[Args]):
    def __init__(self, files: Files) -> None:
        self.files = files

    @abstractmethod
    def paths(self, args: Args) -> Sequence[str]:
        """As the model wrote them."""

    @abstractmethod
    def plan(self, args: Args) -> Sequence[Change]:
        """Changes nothing, and may run in a thread."""

    @abstractmethod
    def report(self, changes: Sequence[Change]) -> Output: ...

    def intent(self, args: Args) -> Intent:
        paths = self._touched(args)
        title = self.files.title(paths[0]) + (f" and {len(paths) - 1} more" if paths[1:] else "")
        needs = tuple(Need("edit", path) for path in paths)
        return Intent("write", title, needs, paths, preview=lambda: self.files.preview(lambda: self.plan(args)))

    async def run(self, args: Args, context: Context) -> Output:
        size = sum(len(value) for field in args.__struct_fields__ if isinstance(value := getattr(args, field), str))
        return self.report(await self.files.apply(lambda: self.plan(args), self._touched(args), size))

    def _touched(self, args: Args) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(self.files.locate, self.paths(args))))


def tally(change: Change) -> str:
    return f"+{change.diff.additions} -{change.diff.deletions}"
