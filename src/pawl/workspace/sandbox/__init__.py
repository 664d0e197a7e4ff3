"""What a command may touch, and the systems that hold it to that."""

from pawl.workspace.sandbox.confinement import Confinement, Kind, sandbox_kind

__all__ = ["Confinement", "Kind", "sandbox_kind"]
