"""The diff of each single change, from the snapshots."""

import os
from collections.abc import Iterable

from msgspec.structs import replace

from pawl.app.account import Act
from pawl.app.project import Project
from pawl.app.sessions import snapshot_folder
from pawl.core.entries import FileChange
from pawl.ports import FileDiff
from pawl.snapshots import ProjectSnapshots

MOST_FILES = 100  # For each call. A command can rewrite thousands.
LONGEST_PATCH = 1_000_000


async def patches(project: Project, acts: Iterable[Act]) -> dict[FileChange, FileDiff]:
    """A patch is hunks alone, or words that say why there are none. Folders are left out, and keys are hidden."""
    distinct = list(dict.fromkeys(change for act in acts for change in act.changed.files[:MOST_FILES]))
    # Under a name of its own no change is joined to another, and so one run of Git serves them all.
    numbered = [replace(change, path=str(number)) for number, change in enumerate(distinct)]
    mask, found = project.secrets.mask, {}
    for diff in await ProjectSnapshots(project.root, snapshot_folder()).diff(numbered) if numbered else ():
        change = distinct[int(diff.path)]
        name = change.path.removeprefix(os.path.join(project.directory, ""))
        found[change] = replace(diff, path=name, patch=mask(_fitted(hunks_of(diff.patch))))
    return found


def hunks_of(patch: str) -> str:
    """Without Git's heading. Where there are none, words that say why."""
    head, at, hunks = patch.partition("\n@@")
    if at:
        return f"@@{hunks}"
    return "A binary file." if "\nBinary files " in head else head.partition("\n")[2]


def _fitted(hunks: str) -> str:
    return hunks if len(hunks) <= LONGEST_PATCH else "Too long to show. `pawl diff --all` prints it."
