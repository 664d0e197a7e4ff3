"""The `skill` tool."""

import asyncio
import os
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from pathlib import Path

from msgspec import Struct

from pawl.core.errors import ConfigError, ToolFailure
from pawl.core.permissions import Need
from pawl.ports import Context, Intent, Output
from pawl.tools.base import TypedTool

MAX_FILES, MAX_FOLDERS = 30, 100


class Args(Struct, frozen=True):
    name: str


class LoadSkill(TypedTool[Args]):
    """Load the instructions of one of the listed skills. Do so before you start on a task that its description fits."""

    name = "skill"
    arguments = Args

    def __init__(self, locations: Mapping[str, Path], body: Callable[[str], str]) -> None:
        self._locations, self._body = locations, body

    def intent(self, args: Args) -> Intent:
        return Intent("read", args.name, (Need("skill", args.name),))

    async def run(self, args: Args, context: Context) -> Output:
        if (location := self._locations.get(args.name)) is None:
            raise ToolFailure(f"There is no skill named `{args.name}`. The skills are: {', '.join(self._locations)}.")
        try:
            text = await asyncio.to_thread(self._load, args.name, location)
        except ConfigError as error:
            raise ToolFailure(f"The skill cannot be read. {error}") from None
        return Output(text, {"name": args.name, "dir": str(location.parent)})

    def _load(self, name: str, location: Path) -> str:
        files = list(islice(_beside(location), MAX_FILES + 1))
        if len(files) > MAX_FILES:
            files[-1] = "…"
        listing = f" It also holds: {', '.join(files)}" if files else ""
        return f"{self._body(name).strip()}\n\n[Paths in this skill start from {location.parent}.{listing}]"


def _beside(location: Path) -> Iterator[str]:
    for folder, folders, names in islice(os.walk(location.parent), MAX_FOLDERS):
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in ("node_modules", "__pycache__"))
        paths = (Path(folder, name) for name in sorted(names) if name[0] != ".")
        yield from (str(path.relative_to(location.parent)) for path in paths if path != location)
