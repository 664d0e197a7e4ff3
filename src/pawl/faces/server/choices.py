"""What a client has set on a session that the journal has no entry for. It is kept in the session's own folder."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from pawl.app.folders import output_folder
from pawl.app.toolset import PERMISSIONS
from pawl.core.errors import JournalError
from pawl.core.permissions import Action
from pawl.core.rules import Rule
from pawl.faces.opencode.shapes import Json
from pawl.workspace.atomic import write_atomically


class ClientRule(Struct, frozen=True):
    permission: str
    pattern: str
    action: Action


class ModelRef(Struct, frozen=True, omit_defaults=True):
    id: str
    provider: str = field(name="providerID")
    variant: str | None = None


class Times(Struct, frozen=True, omit_defaults=True):
    archived: float | None = None


class Choices(Struct, frozen=True, omit_defaults=True):
    """`agent` and `model` are those to begin with."""

    agent: str | None = None
    model: ModelRef | None = None
    permission: list[ClientRule] | None = None
    metadata: dict[str, Any] | None = None
    time: Times = Times()

    @property
    def rules(self) -> list[Rule]:
        return [Rule(rule.permission, rule.pattern, rule.action, "the session") for rule in self.permission or ()]

    def with_tools(self, tools: dict[str, bool]) -> "Choices":
        """To switch a tool on takes back the switching off, and lifts no other rule."""
        denials = {ClientRule(PERMISSIONS.get(name, name), "*", "deny"): on for name, on in tools.items()}
        kept = [rule for rule in self.permission or () if rule not in denials]
        return replace(self, permission=[*kept, *(rule for rule, on in denials.items() if not on)])

    def updated_by(self, changes: "Choices") -> "Choices":
        """Rules are added. Metadata and the time of archiving are replaced, if they are given."""
        return replace(
            self,
            permission=[*(self.permission or ()), *(changes.permission or ())] or None,
            metadata=self.metadata if changes.metadata is None else changes.metadata,
            time=self.time if changes.time.archived is None else changes.time,
        )

    def added_to(self, session: Json) -> Json:
        own: Json = msgspec.to_builtins(self)
        return own | session | {"time": own.get("time", {}) | session["time"]}


def load(session: str) -> Choices:
    path = _path(session)
    try:
        return msgspec.json.decode(path.read_bytes(), type=Choices)
    except FileNotFoundError:
        return Choices()
    except (OSError, msgspec.DecodeError) as error:  # To go on without it could drop a rule.
        raise JournalError(f"{path} cannot be read: {error}. Mend or delete it.") from None


def save(session: str, choices: Choices) -> None:
    path = _path(session)
    if choices != load(session):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(path, msgspec.json.encode(choices), mode=0o600)


def _path(session: str) -> Path:
    return output_folder() / session / "client.json"
