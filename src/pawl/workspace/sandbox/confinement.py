"""What the user wants of the sandbox, and which kind this machine has."""

import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Literal

from msgspec import Struct

from pawl.core.errors import ConfigError

Kind = Literal["bubblewrap", "landlock", "seatbelt"]
KINDS: dict[Kind, str] = {"bubblewrap": "linux", "landlock": "linux", "seatbelt": "darwin"}  # The best first.


class Confinement(Struct, frozen=True):
    root: Path
    kind: str = "auto"
    hidden: tuple[Path, ...] = ()  # Neither read nor written.
    guarded: tuple[Path, ...] = ()  # Read, but not written.
    writable: tuple[Path, ...] = ()  # Beside the project, temporary folders and package caches.
    network: bool = True
    read_only: bool = False
    opens: Callable[[str], bool] | None = None  # Whether commands may read this secret file of the project.


def sandbox_kind(preference: str = "auto") -> Kind | None:
    """The sandbox that works here: the best one for "auto", the named one or none, and none for "off"."""
    if preference not in ("auto", "off", *KINDS):
        raise ConfigError(f'There is no sandbox "{preference}". Choose auto, off, {", ".join(KINDS)}.')
    return next((kind for kind in KINDS if preference in ("auto", kind) and _works(kind)), None)


@cache
def _works(kind: Kind) -> bool:
    return sys.platform == KINDS[kind] and bool(import_module(f"{__package__}.{kind}").works())
