"""Finds a program by its name."""

import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path


def installed(name: str, env: Mapping[str, str], first: Sequence[Path] = ()) -> str | None:
    """Looks in the folders `first`, then along PATH. A relative entry of that would find a program in the project."""
    return shutil.which(name, path=os.pathsep.join([*map(str, first), *filter(os.path.isabs, os.get_exec_path(env))]))
