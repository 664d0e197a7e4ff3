"""Where pawl keeps things, and where a project begins."""

from pathlib import Path

from platformdirs.unix import Unix

# The XDG layout on macOS too: that is where opencode's users have their files.
_dirs = Unix("pawl")


def config_folder() -> Path:
    return _dirs.user_config_path


def data_folder() -> Path:
    """The journal, the snapshots and stored keys. Closed to tools and to the sandbox."""
    return _dirs.user_data_path


def output_folder() -> Path:
    """Cut output and archived history, one folder to a session. Open to reading, because the model is sent there."""
    return _dirs.user_state_path / "output"


def cache_folder() -> Path:
    return _dirs.user_cache_path


def project_root(directory: Path) -> Path:
    """The nearest Git worktree around `directory`, or else `directory` itself. A repository of dotfiles is none."""
    home = Path.home()
    return next((up for up in (directory, *directory.parents) if up != home and (up / ".git").exists()), directory)
