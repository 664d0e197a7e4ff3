"""Decides which parts of a project's config need trust. Whatever is not known here to be harmless does."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import msgspec

from pawl.app.config.ordering import Ordering, tightened
from pawl.app.config.placeholders import Filler, real_path
from pawl.app.config.schema import AgentConfig, Settings
from pawl.app.config.tables import Key, Layer, Table, combined, leaves, put
from pawl.app.config.templates import Attach, Run, pieces_of
from pawl.app.config.trust import Gate, Part
from pawl.core.permissions import Action
from pawl.core.rules import Rule

_HARMLESS = ("$schema", "compaction", "tool_output", "subagent_depth", "username")
_HARMLESS_IN_AGENT = ("name", "description", "prompt", "variant", "temperature", "top_p", "color")
_MODEL_FACTS = [(), ("name",), ("limit",), ("attachment",), ("reasoning",), ("tool_call",), ("modalities",)]
_TUNING = ("reasoningEffort", "reasoningSummary", "textVerbosity", "thinking", "effort", "maxTokens", "top_k")
_REASONS = {
    "provider": "decides where your keys and code are sent",
    "mcp": "starts or calls a server",
    "sandbox": "loosens the sandbox",
    **dict.fromkeys(("hooks", "lsp", "formatter", "shell"), "runs commands"),
}
_SPLIT = [(name,) for name in ("provider", "mcp", "hooks", "command", "sandbox", "experimental", "skills")]
_OVERRIDES = "overrides your own setting, or a safe default"


class Vetter:
    """Judges a project's layers against the `own` ones: the built-in layer, and the user's."""

    def __init__(self, own: list[Layer], project: list[Layer], directory: Path, gate: Gate) -> None:
        self._ordering, self._directory, self._gate = Ordering(own), directory, gate
        self._user = msgspec.convert(combined(own), Settings)
        # A model whose provider waits for trust could not run, so it waits too.
        self._new_providers = {
            key[-1]
            for layer in project
            for key, value in _parts(layer.settings)
            if key[0] == "provider" and not _only_describes(value) and key[-1] not in self._user.provider
        }

    def admitted(self, layer: Layer) -> Layer:
        """The layer without the parts that wait for trust."""
        settings: Table = {}
        rules: Table = {}
        for key, value in _parts(layer.settings):
            # What a file in the project holds is part of what the user sees, and of what they trust.
            filler = Filler(layer.source, layer.base or self._directory, {}, self._gate.is_ordinary)
            shown = value
            if layer.base:
                filler.fill(dict.fromkeys(key))
                shown = filler.fill(value)
            reason: str | None
            if filler.refused:
                reason = f"reads {', '.join(dict.fromkeys(filler.refused))}"
                reason += f", and {_REASONS[key[0]]}" if key[0] in _REASONS else ""
            else:
                reason = self._reason(key, shown)
            if not reason or self._gate.admits(Part(layer.source, key, shown, reason)):
                put(settings, key, value)
            if _is_rule(key, value):
                put(rules, key, value)
        return msgspec.structs.replace(layer, settings=settings, written_rules=rules)

    def _reason(self, key: Key, value: Any) -> str | None:
        user = self._user
        match key:
            case ("permission" | "tools", *_):
                return self._rule_reason(key, value, None)
            case ("agent", name, *inner):
                return self._agent_reason(name, tuple(inner), value)
            case ("command", _):
                return self._command_reason(value)
            case ("model" | "small_model",):
                return self._model_reason(value)
            case ("fallback",):
                return next(filter(None, map(self._model_reason, value)), None)
            case ("default_agent",):
                return self._switch_reason(value)
            case ("instructions",) | ("skills", "paths"):
                return "reads outside the project" if any(map(_leads_out, value)) else None
            case ("provider", name):
                harmless = _only_describes(value) and not self._model_reason(f"{name}/")
            case ("enabled_providers",):
                harmless = user.enabled_providers is None or set(value) <= set(user.enabled_providers)
            case ("disabled_providers",):
                harmless = set(value) >= set(user.disabled_providers)
            case ("mcp", _):
                harmless = value == {"enabled": False}
            case ("lsp" | "formatter" | "web_search",):
                harmless = value is False
            case ("snapshot",):
                harmless = value is True
            case ("sandbox", "network"):
                harmless = value in (False, user.sandbox.network)
            case ("sandbox", "kind"):
                harmless = value == user.sandbox.kind or (value, user.sandbox.kind) == ("auto", "off")
            case ("sandbox", _):
                harmless = value == []
            case ("experimental", name):
                harmless = name != "primary_tools"
            case _:
                harmless = key[0] in _HARMLESS
        return None if harmless else _REASONS.get(key[0], _OVERRIDES)

    def _agent_reason(self, name: str, key: Key, value: Any) -> str | None:
        known = self._user.agent.get(name, AgentConfig())
        match key:
            case ("permission" | "tools", *_):
                return self._rule_reason(key, value, name)
            case ("model",):
                return self._model_reason(value)
            case ("options", option):
                return None if option in _TUNING else "is passed to the provider as it is"
            case ("read_only",):
                harmless = value or not known.read_only
            case ("steps",):
                harmless = known.steps is None or value <= known.steps
            case ("mode" | "disable" | "hidden" as field,):  # Each could put a freer agent in this one's place.
                harmless = value == getattr(known, field) or not self._is_restricted(name)
            case _:
                harmless = not key or key[0] in _HARMLESS_IN_AGENT
        return None if harmless else _OVERRIDES

    def _rule_reason(self, key: Key, value: Any, agent: str | None) -> str | None:
        if key[0] == "tools":
            return "loosens a rule" if value else None
        return None if tightened(Rule(key[1], key[2], value), self._ordering.binding(agent)) else "loosens a rule"

    def _command_reason(self, command: Table) -> str | None:
        for piece in pieces_of(command["template"]):
            if isinstance(piece, Run):
                return "runs commands"
            if isinstance(piece, Attach) and not self._may_attach(piece.path):
                return f"reads {real_path(self._directory, piece.path)}"
        return self._model_reason(command.get("model")) or self._switch_reason(command.get("agent"))

    def _may_attach(self, path: str) -> bool:
        if "$" in path:  # An argument alone is the user's choice. Joined to other text, it could lead anywhere.
            return path == "$ARGUMENTS" or (path[0] == "$" and path[1:].isdigit())
        return all(self._gate.is_ordinary(real_path(base, path)) for base in (self._directory, self._gate.root))

    def _model_reason(self, model: str | None) -> str | None:
        if model is None:
            return None
        user, provider = self._user, _provider(model)
        chosen = {_provider(name) for name in (user.model, user.small_model, *user.fallback) if name}
        if provider in chosen or not (chosen or provider in self._new_providers):
            return None
        return "sends your code to a provider that you have not chosen"

    def _switch_reason(self, agent: str | None) -> str | None:
        default = self._user.default_agent
        leaves_limits = agent not in (None, default) and self._is_restricted(default)
        return f"leaves the rules of your agent {default}" if leaves_limits else None

    def _is_restricted(self, name: str) -> bool:
        agent = self._user.agent.get(name, AgentConfig())
        has_rules = any(rule.action != "allow" for rule in self._ordering.own(name))
        return has_rules or agent.read_only or agent.disable or agent.steps is not None


def _parts(value: Any, key: Key = ()) -> Iterator[tuple[Key, Any]]:
    """Splits settings into the parts that are trusted, or held, whole."""
    in_agent = key[:1] == ("agent",)
    inner = key[2:] if in_agent else key
    is_rules = inner[:1] == ("permission",) and len(inner) < 3
    if isinstance(value, dict) and (is_rules or inner in ((), ("tools",), ("options",)) or key in _SPLIT):
        if in_agent and len(key) == 2 and not value:  # An agent needs nothing but a name.
            yield key, value
        for name, item in value.items():
            yield from _parts(item, (*key, name))
    elif isinstance(value, list) and key in (("instructions",), ("skills", "paths")):
        yield from ((key, [item]) for item in value)
    else:
        yield key, value


def _is_rule(key: Key, value: Any) -> bool:
    inner = key[2:] if key[0] == "agent" else key
    return inner[:1] in (("permission",), ("tools",)) and value in (True, False, *get_args(Action))


def _only_describes(provider: Any) -> bool:
    """Whether it sets nothing but facts about models, such as their windows."""
    return all(key[:1] == ("models",) and key[2:3] in _MODEL_FACTS for key, _ in leaves(provider))


def _provider(model: str) -> str:
    return model.partition("/")[0] if "/" in model else ""


def _leads_out(path: str) -> bool:
    return path.startswith(("/", "~")) or os.pardir in path.split("/")
