"""Where pawl keeps things, and where a project begins."""

import os
from pathlib import Path


def _folder(variable: str, default: str) -> Path:
    """The XDG layout, on macOS too: that is where opencode's users have their files."""
    base = os.environ.get(variable, "")
    return Path(base if os.path.isabs(base) else os.path.expanduser(default), "pawl")


def config_folder() -> Path:
    return _folder("XDG_CONFIG_HOME", "~/.config")


def data_folder() -> Path:
    """The journal, the snapshots and stored keys. Closed to tools and to the sandbox."""
    return _folder("XDG_DATA_HOME", "~/.local/share")


def output_folder() -> Path:
    """Cut output and archived history, one folder to a session. Open to reading, because the model is sent there."""
    return _folder("XDG_STATE_HOME", "~/.local/state") / "output"


def project_root(directory: Path) -> Path:
    """The nearest Git worktree around `directory`, or else `directory` itself. A repository of dotfiles is none."""
    home = Path.home()
    return next((up for up in (directory, *directory.parents) if up != home and (up / ".git").exists()), directory)
