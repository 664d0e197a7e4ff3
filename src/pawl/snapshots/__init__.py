"""Records what calls changed, and puts it back."""

from pawl.snapshots.project import ProjectSnapshots
from pawl.snapshots.store import prune

__all__ = ["ProjectSnapshots", "prune"]
