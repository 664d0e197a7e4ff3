"""Rewrites the other spellings that opencode takes, older, newer and shorter, to the one form that the schema has.

A value of the wrong type is left as it is, for validation to name.
"""

import re
from collections.abc import Callable
from typing import Any

from pawl.app.config.layers import Table, merged
from pawl.app.config.notices import nearest
from pawl.app.config.schema import AgentConfig, keys_of

_SETTINGS = {"agents": "agent", "commands": "command", "snapshots": "snapshot"}
_AGENT = {"maxSteps": "steps", "system": "prompt", "disabled": "disable"}
_OAUTH = {
    "client_id": "clientId",
    "client_secret": "clientSecret",
    "callback_port": "callbackPort",
    "redirect_uri": "redirectUri",
}


def without_aliases(settings: Table) -> Table:
    settings = _full_permission(_split_model(_renamed(settings, _SETTINGS)))
    if isinstance(sandbox := settings.get("sandbox"), bool):
        settings["sandbox"] = {"kind": "auto" if sandbox else "off"}
    if isinstance(skills := settings.get("skills"), list):
        settings["skills"] = {"paths": skills}
    if isinstance(settings.get("mode"), dict):
        modes = _each(settings.pop("mode"), lambda mode: mode | {"mode": "primary"})
        settings = merged(settings, {"agent": modes})
    if isinstance(experimental := settings.get("experimental"), dict) and "subagent_depth" in experimental:
        settings.setdefault("subagent_depth", experimental.pop("subagent_depth"))
    if isinstance(mcp := settings.get("mcp"), dict):
        if _is_table_of(dict, mcp.get("servers")):
            settings["mcp"] = mcp.pop("servers") | mcp
        if _is_table_of(int, mcp.get("timeout")):
            settings = merged({"experimental": {"mcp_timeout": max(settings["mcp"].pop("timeout").values())}}, settings)
    for section, rewrite in (("agent", _agent), ("command", _split_model), ("mcp", _mcp_server)):
        if isinstance(settings.get(section), dict):
            settings[section] = _each(settings[section], rewrite)
    return settings


def _agent(agent: Table) -> Table:
    agent = _full_permission(_split_model(_renamed(agent, _AGENT)))
    options = {key: agent.pop(key) for key in list(agent) if _is_option(key)}
    match options:
        case {"request": {"body": dict(body)}}:
            del options["request"]
            options |= body
    return merged({"options": options}, agent) if options else agent


def _is_option(key: str) -> bool:
    """An agent's unknown keys are options for the provider, unless they look like typos. `top_k` is no typo."""
    known = keys_of(AgentConfig)
    return key not in known and nearest(key, list(known)) in ("", "top_p")


def _mcp_server(server: Table) -> Table:
    if isinstance(server.get("disabled"), bool):
        server.setdefault("enabled", not server.pop("disabled"))
    if _is_table_of(int, server.get("timeout")):  # One for each kind of wait. pawl has one for all.
        server["timeout"] = max(server["timeout"].values())
    if isinstance(server.get("oauth"), dict):
        server["oauth"] = _renamed(server["oauth"], _OAUTH)
    return server


def _split_model(table: Table) -> Table:
    """A model and its variant may be written as one value."""
    match table.get("model"):
        case {"providerID": str(provider), "model": str(model), **rest}:
            return {"variant": rest.get("variant")} | table | {"model": f"{provider}/{model}"}
        case str(text) if "#" in text and (found := re.fullmatch(r"([^#]+)#([\w-]+)", text)):
            return {"variant": found[2]} | table | {"model": found[1]}
    return table


def _full_permission(table: Table) -> Table:
    """An action that stands alone is short for `{"*": action}`, at either level."""

    def full(value: Any) -> Any:
        return {"*": value} if isinstance(value, str) else value

    if isinstance(permission := full(table.get("permission")), dict):
        return table | {"permission": {name: full(patterns) for name, patterns in permission.items()}}
    return table


def _renamed(table: Table, names: dict[str, str]) -> Table:
    """Where both spellings are used, the schema's wins."""
    others = {names[key]: value for key, value in table.items() if key in names}
    renamed: Table = merged(others, {key: value for key, value in table.items() if key not in names})
    return renamed


def _each(section: Table, rewrite: Callable[[Table], Table]) -> Table:
    return {name: rewrite(entry) if isinstance(entry, dict) else entry for name, entry in section.items()}


def _is_table_of(kind: type, value: Any) -> bool:
    return isinstance(value, dict) and bool(value) and all(type(item) is kind for item in value.values())
