"""Decides which parts of a project's config need trust. Whatever is not known here to be harmless does."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import msgspec
from msgspec.structs import replace

from pawl.app.config.layers import Key, Layer, Table, combined, is_rule, leaves, put
from pawl.app.config.placeholders import Placeholders, real_path
from pawl.app.config.rules import RuleOrder, tightened
from pawl.app.config.schema import AgentConfig, Settings
from pawl.app.config.templates import Attach, Run, pieces_of
from pawl.app.config.trust import DISPUTED, RiskyPart, Trust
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
    **dict.fromkeys(("hooks", "lsp", "formatter"), "runs commands"),
}
_JUDGED_BY_ENTRY = ("provider", "mcp", "hooks", "command", "sandbox", "experimental", "server", "skills")
_OVERRIDES = "overrides your own setting, or a safe default"
_LOOSENS = "loosens what another of the project's files has set"
_WITHDRAWN = (True, "subagent")  # As an agent's `disable`, `hidden` or `mode`: it cannot be the default.


class RiskFilter:
    """Judges a project's layers against pawl's defaults, the user's own settings, and each other.

    Each `_reason` method says why a part needs trust, or gives None if it needs none.
    """

    def __init__(self, layers: list[Layer], directory: Path, trust: Trust) -> None:
        own = [layer for layer in layers if layer.scope != "project"]
        project = [layer for layer in layers if layer.scope == "project"]
        self._directory, self._trust = directory, trust
        self._user = msgspec.convert(combined(own), Settings)
        self._rules = RuleOrder(own + [replace(layer, settings=_rules_in(layer)) for layer in project])
        self._written: defaultdict[Key, dict[str, Any]] = defaultdict(dict)  # The project's parts, by source.
        for layer in project:
            for key, value in _parts(layer.settings):
                self._written[key][layer.source] = value
        # A model whose provider waits for trust could not run, so it waits too.
        self._new_providers = {
            key[-1]
            for key, values in self._written.items()
            if key[0] == "provider" and not all(map(_only_describes, values.values()))
        } - set(self._user.provider)

    def filtered(self, layer: Layer) -> Layer:
        """The layer without the parts that wait for trust."""
        settings: Table = {}
        for key, value in _parts(layer.settings):
            risky = self._risk_of(layer, key, value)
            if risky is None or self._trust.admits(risky):
                put(settings, key, value)
            elif risky.reason == _LOOSENS and key[0].endswith("_providers"):  # Both lists may wait, and both must hold.
                put(settings, key, self._strictest_list(key))
        return replace(layer, settings=settings, written_rules=_rules_in(layer))

    def _risk_of(self, layer: Layer, key: Key, value: Any) -> RiskyPart | None:
        if layer.base:
            # What a file in the project holds is part of what the user sees, and of what they trust.
            placeholders = Placeholders(layer.source, layer.base, {}, confined_to=self._trust.is_ordinary)
            placeholders.fill(dict.fromkeys(key))
            value = placeholders.fill(value)
            if refused := ", ".join(dict.fromkeys(placeholders.refused)):
                also = f", and {_REASONS[key[0]]}" if key[0] in _REASONS else ""
                return RiskyPart(layer.source, key, value, f"reads {refused}{also}")
        reason = self._reason(key, value)
        if not reason and self._loosens_another_file(layer.source, key, value):
            reason = DISPUTED if self._limits_the_default(key, value) else _LOOSENS
        return RiskyPart(layer.source, key, value, reason) if reason else None

    def _loosens_another_file(self, source: str, key: Key, value: Any) -> bool:
        """A command in the sandbox cannot change a config file, but it can make a new one."""
        others = [other for place, other in self._written.get(key, {}).items() if place != source]
        match key:
            case ("permission", name, pattern) if value == "ask":
                return bool(self._rules.denies_in_other_files(None, Rule(name, pattern, "ask", source)))
            case ("agent", agent, "permission", name, pattern) if value == "ask":
                return bool(self._rules.denies_in_other_files(agent, Rule(name, pattern, "ask", source)))
            case ("sandbox", "network"):
                return value is True and False in others
            case ("sandbox", "kind"):
                return value == "off" and any(other != "off" for other in others)
            case ("agent", _, "read_only"):
                return value is False and True in others
            case ("agent", _, "steps"):
                return any(isinstance(other, int) and other < value for other in others)
            case ("default_agent",):
                left = {*others, self._user.default_agent} - {value}
                return any(self._is_restricted(name) or self._files_limiting(name) - {source} for name in left)
            case ("agent", name, "mode" | "disable" | "hidden") if name == self._user.default_agent:
                differs = (value in _WITHDRAWN) != any(other in _WITHDRAWN for other in others)
                return differs and bool(self._files_limiting(name) - {source})
            case ("enabled_providers",):
                return any(set(value) - set(other) for other in others)
            case ("disabled_providers",):
                return any(set(other) - set(value) for other in others)
        return False

    def _limits_the_default(self, key: Key, value: Any) -> bool:
        if key == ("default_agent",):
            return self._is_restricted(value) or bool(self._files_limiting(value))
        return key[2:] in (("mode",), ("disable",), ("hidden",)) and value in _WITHDRAWN

    def _files_limiting(self, agent: str) -> set[str]:
        parts = ((key[2], values) for key, values in self._written.items() if key[:2] == ("agent", agent) and key[2:])
        return {source for field, values in parts for source, value in values.items() if _is_limit(field, value)}

    def _strictest_list(self, key: Key) -> list[str]:
        """Without placeholders, which may wait for trust themselves."""
        lists = ({name for name in names if "{" not in name} for names in self._written[key].values())
        return sorted(set.intersection(*lists) if key == ("enabled_providers",) else set.union(*lists))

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
                return None if option in _TUNING else "passes an option of its own to the provider"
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
        return None if tightened(Rule(key[1], key[2], value), self._rules.binding(agent)) else "loosens a rule"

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
        return all(self._trust.is_ordinary(real_path(base, path)) for base in (self._directory, self._trust.root))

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
        has_rules = any(rule.action != "allow" for rule in self._rules.own(name))
        return has_rules or agent.read_only or agent.disable or agent.steps is not None


def _parts(value: Any, key: Key = ()) -> Iterator[tuple[Key, Any]]:
    """Splits settings into the parts that are each trusted, or left out, whole."""
    if isinstance(value, dict) and _is_judged_by_entry(key):
        if len(key) == 2 and key[0] == "agent" and not value:  # An agent needs nothing but a name.
            yield key, value
        for name, item in value.items():
            yield from _parts(item, (*key, name))
    elif isinstance(value, list) and key in (("instructions",), ("skills", "paths")):
        yield from ((key, [item]) for item in value)
    else:
        yield key, value


def _rules_in(layer: Layer) -> Table:
    """Its `permission` and `tools`, but for the actions that are placeholders."""
    rules: Table = {}
    for key, value in _parts(layer.settings):
        if is_rule(key) and value in (True, False, *get_args(Action)):
            put(rules, key, value)
    return rules


def _is_limit(field: str, value: Any) -> bool:
    """Of a part of an agent's settings."""
    if field in ("permission", "tools"):
        return value not in ("allow", True)
    return field == "steps" or (field in ("read_only", "mode", "disable", "hidden") and value in _WITHDRAWN)


def _is_judged_by_entry(key: Key) -> bool:
    match key[2:] if key[:1] == ("agent",) else key:  # An agent's settings are split as the whole file's are.
        case () | ("options" | "tools" | "permission",) | ("permission", _):
            return True
    return len(key) == 1 and key[0] in _JUDGED_BY_ENTRY


def _only_describes(provider: Any) -> bool:
    """Whether it sets nothing but facts about models, such as their windows."""
    return all(key[:1] == ("models",) and key[2:3] in _MODEL_FACTS for key, _ in leaves(provider))


def _provider(model: str) -> str:
    return model.partition("/")[0] if "/" in model else ""


def _leads_out(path: str) -> bool:
    return path.startswith(("/", "~")) or os.pardir in path.split("/")
