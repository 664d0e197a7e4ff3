"""Keeps the parts of a project's config that need the user's yes out of a run until they have had it."""

import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from pawl.app.config.files import updating
from pawl.app.config.jsonc import read_json
from pawl.app.config.tables import PROGRAMS, Key, Scope, dotted
from pawl.app.folders import config_folder, data_folder
from pawl.core.places import HOME_CREDENTIALS, HOME_REGISTRY_SETTINGS, is_secret
from pawl.realpath import realpath


class Part(msgspec.Struct, frozen=True):
    """A setting, or with no `key` a link, that needs trust. `reason` ends the sentence "It ..."."""

    source: str
    key: Key
    value: Any
    reason: str

    @property
    def name(self) -> str:
        return dotted(self.key[:2]) or Path(self.source).name

    @property
    def digest(self) -> str:
        from hashlib import sha256

        return sha256(ascii((self.source, self.key, self.value, self.reason)).encode()).hexdigest()


class Gate:
    """Lets through what the user has trusted in one project, and lists the rest in `held`."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.held: dict[str, Part] = {}

    def admits(self, part: Part) -> bool:
        if (digest := part.digest) in self._trusted:
            return True
        self.held[digest] = part
        return False

    def is_ordinary(self, real: Path) -> bool:
        """Whether a path without links is the project's own, and no secret."""
        return (
            real.is_relative_to(self.root)
            and ".git" not in (part.lower() for part in real.parts[len(self.root.parts) :])
            and not is_secret(real.name)
            and not any(real.is_relative_to(place) for place in self._private)
        )

    def opens(self, path: Path) -> bool:
        """Whether a file that the project offers may be read."""
        real = Path(realpath(path))
        return self.is_ordinary(real) or self.admits(Part(str(path), (), str(real), "reads an outside or secret file"))

    def opener(self, scope: Scope) -> Callable[[Path], bool]:
        return self.opens if scope == "project" else lambda path: True

    @cached_property
    def _trusted(self) -> set[str]:
        return set(read_json(_store()).get(str(self.root), ()))

    @cached_property
    def _private(self) -> list[Path]:
        """The user's own places that lie in the project, as they do when it is the home folder."""
        home = realpath(Path.home())
        places = [f"{home}/{name}" for name in (*HOME_CREDENTIALS, *HOME_REGISTRY_SETTINGS)]
        places += (f"{realpath(up.parent)}/{name}" for up in (data_folder(), config_folder()) for name in PROGRAMS)
        return [Path(place) for place in places if place.startswith(os.path.join(self.root, ""))]


def grant_trust(root: Path, parts: list[Part]) -> None:
    with updating(_store(), read_json) as projects:
        projects[str(root)] = sorted({*projects.get(str(root), ()), *(part.digest for part in parts)})


def revoke_trust(root: Path) -> bool:
    """Returns whether anything was trusted."""
    with updating(_store(), read_json) as projects:
        return projects.pop(str(root), None) is not None


def _store() -> Path:
    return data_folder() / "trust.json"
