"""Brings opencode's older, newer and shorter spellings to the one form that the schema has."""

from typing import Any

from pawl.app.config.checking import nearest
from pawl.app.config.schema import AgentConfig, keys_of
from pawl.app.config.tables import Table, merged

_SETTINGS = {"agents": "agent", "commands": "command", "snapshots": "snapshot"}
_AGENT = {"maxSteps": "steps", "system": "prompt", "disabled": "disable"}


def respelled(settings: Table) -> Table:
    """Leaves alone whatever has the wrong type, for the check that follows to name."""
    settings = _with_full_permission(_renamed(settings, _SETTINGS))
    if isinstance(sandbox := settings.get("sandbox"), bool):
        settings["sandbox"] = {"kind": "auto" if sandbox else "off"}
    if isinstance(settings.get("mode"), dict):
        modes = {name: merged(mode, {"mode": "primary"}) for name, mode in settings.pop("mode").items()}
        settings = merged(settings, {"agent": modes})
    if isinstance(agents := settings.get("agent"), dict):
        settings["agent"] = {name: _agent(agent) for name, agent in agents.items()}
    return settings


def _agent(agent: Any) -> Any:
    if not isinstance(agent, dict):
        return agent
    agent = _with_full_permission(_renamed(agent, _AGENT))
    options = {key: agent.pop(key) for key in list(agent) if _is_option(key)}
    return merged({"options": options}, agent) if options else agent


def _is_option(key: str) -> bool:
    """An agent's unknown keys are options for the provider, unless they look like typos. `top_k` is no typo."""
    known = keys_of(AgentConfig)
    return key not in known and nearest(key, list(known)) in ("", "top_p")


def _renamed(table: Table, names: dict[str, str]) -> Table:
    others = {names[key]: value for key, value in table.items() if key in names}
    renamed: Table = merged(others, {key: value for key, value in table.items() if key not in names})
    return renamed


def _with_full_permission(table: Table) -> Table:
    def full(value: Any) -> Any:
        return {"*": value} if isinstance(value, str) else value

    if isinstance(permission := full(table.get("permission")), dict):
        return {**table, "permission": {name: full(patterns) for name, patterns in permission.items()}}
    return table
