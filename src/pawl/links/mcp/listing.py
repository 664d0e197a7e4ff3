"""How to reach a server, and what it was last known to offer."""

import os
import re
import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec

from pawl.core.parts import ToolSpec, Value
from pawl.workspace.atomic import write_atomically

DAY = 86_400


class Login(Value, frozen=True):
    """What the config says about OAuth."""

    client_id: str | None = None
    client_secret: str | None = None
    scope: str | None = None
    redirect_uri: str | None = None


class Address(Value, frozen=True):
    """A server has a `command` or a `url`. `store` is the private folder for tool lists and tokens."""

    name: str
    store: str
    directory: str
    command: list[str] = []
    environment: dict[str, str] = {}
    url: str = ""
    headers: dict[str, str] = {}
    login: Login | None = None
    timeout: float | None = None

    @property
    def digest(self) -> str:
        """Changes with all that could change the server's tools."""
        return sha256(ascii(msgspec.structs.replace(self, timeout=None)).encode()).hexdigest()[:32]


class Listed(Value, frozen=True):
    """One tool. `remote` is its name on the server, and `permission` its name in the rules."""

    spec: ToolSpec
    remote: str
    permission: str
    claims_read_only: bool = False
    portable: bool = True  # Every provider takes its schema.


class ListedPrompt(Value, frozen=True):
    command: str
    remote: str
    description: str = ""
    arguments: tuple[str, ...] = ()
    required: tuple[str, ...] = ()


class Listing(Value, frozen=True):
    """With a `problem`, the server has never been reached, and that clause says why."""

    tools: tuple[Listed, ...] = ()
    instructions: str = ""
    warnings: tuple[str, ...] = ()
    problem: str = ""
    prompts: tuple[ListedPrompt, ...] = ()


class Memory:
    """Keeps a server's listing between processes."""

    def __init__(self, address: Address) -> None:
        self._path = Path(address.store, "tools", f"{address.digest}.json")

    def recall(self) -> tuple[Listing | None, bool]:
        """The listing, and whether it is due to be checked."""
        try:
            listing = msgspec.json.decode(self._path.read_bytes(), type=Listing)
            return listing, bool(listing.problem) or _age(self._path) > DAY
        except (OSError, ValueError):
            return None, True

    def keep(self, listing: Listing) -> None:
        with suppress(OSError):  # It only saves time.
            for folder in reversed(self._path.parents[:3]):  # One by one, since `parents` would ignore the mode.
                folder.mkdir(0o700, parents=True, exist_ok=True)
            write_atomically(self._path, msgspec.json.encode(listing), mode=0o600)
            for other in self._path.parent.iterdir():
                if _age(other) > 90 * DAY:
                    other.unlink()


def _age(path: Path) -> float:
    return time.time() - os.path.getmtime(path)


def safe_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def hashed(name: str, identity: Any) -> str:
    """A name that fits every provider's limit of 64 characters, and that nothing else has."""
    return f"{name[:55]}_{sha256(ascii(identity).encode()).hexdigest()[:8]}"
