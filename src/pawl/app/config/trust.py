"""Keeps the risky parts of a project's config out of a run until the user has said yes to them."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec import Struct

from pawl.app.config.files import read_json
from pawl.app.config.layers import PROGRAMS, Key, Scope, dotted
from pawl.app.folders import config_folder, data_folder
from pawl.core.places import HOME_CREDENTIALS, HOME_REGISTRY_SETTINGS, is_secret
from pawl.realpath import realpath

# Such a part cannot just be left out: that would drop limits too, and nothing tells which of two files is the new one.
DISPUTED = "puts one limited default agent in the place of another"


class RiskyPart(Struct, frozen=True):
    """A setting, or with no `key` a link. `reason` ends the sentence "It ..."."""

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


class Trust:
    """Lets through what the user has trusted in one project, and lists the rest in `waiting`."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.waiting: dict[str, RiskyPart] = {}

    def admits(self, part: RiskyPart) -> bool:
        if (digest := part.digest) in self._trusted:
            return True
        self.waiting[digest] = part
        return False

    def may_read(self, path: Path, scope: Scope = "project") -> bool:
        """A project's file may be a link to anything."""
        if scope != "project" or self.is_ordinary(real := Path(realpath(path))):
            return True
        return self.admits(RiskyPart(str(path), (), str(real), "reads an outside or secret file"))

    def scope_of(self, path: Path) -> Scope:
        """Of a path in the settings. One outside the project was named by the user, or has been trusted already."""
        return "project" if path.is_relative_to(self.root) else "user"

    def is_ordinary(self, real: Path) -> bool:
        """Whether a path without links is the project's own, and no secret."""
        return (
            real.is_relative_to(self.root)
            and ".git" not in (part.lower() for part in real.parts[len(self.root.parts) :])
            and not is_secret(real.name)
            and not any(real.is_relative_to(place) for place in self._private)
        )

    @cached_property
    def _trusted(self) -> set[str]:
        return set(read_json(trust_file()).get(str(self.root), ()))

    @cached_property
    def _private(self) -> list[Path]:
        """The user's own places that lie in the project, as they do when it is the home folder."""
        home = realpath(Path.home())
        places = [f"{home}/{name}" for name in (*HOME_CREDENTIALS, *HOME_REGISTRY_SETTINGS)]
        places += (f"{realpath(up.parent)}/{name}" for up in (data_folder(), config_folder()) for name in PROGRAMS)
        return [Path(place) for place in places if place.startswith(os.path.join(self.root, ""))]


def trust_file() -> Path:
    """By project, the digests of the parts that are trusted."""
    return data_folder() / "trust.json"
