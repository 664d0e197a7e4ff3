"""A model's `options` and variants, which opencode writes in its SDK's words, as fields of a request."""

import re
from typing import Any

from pawl.app.config import AgentConfig, ModelConfig
from pawl.core.errors import ConfigError
from pawl.models.encoding import merged

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
NESTED = {"reasoningSummary": ("reasoning", "summary"), "textVerbosity": ("text", "verbosity")}  # In Responses.
AGENT_OPTIONS = ("reasoningEffort", "effort", "thinking", "serviceTier", *NESTED)


def tuning(
    name: str, model: ModelConfig, protocol: str, variant: str | None, agent: AgentConfig
) -> tuple[str, dict[str, Any]]:
    """The reasoning effort, and the fields to merge into each request."""
    options = model.options | _of_agent(agent, model, protocol) | _variant(name, model, variant)
    effort = options.pop("reasoningEffort", None) or options.pop("effort", None) or ""
    options.pop("effort", None)
    fields: dict[str, Any] = {}
    for key, value in options.items():
        if key in NESTED:
            outer, inner = NESTED[key]
            fields |= merged(fields, {outer: {inner: value}}) if protocol == "responses" else {}
        elif key == "thinking" and isinstance(value, dict):
            fields[key] = {_snake(inner): setting for inner, setting in value.items()}
        else:
            # A compatible server can have fields of any name, so for those only the SDK's own are renamed.
            fields[key if protocol == "chat" and key not in ("topP", "serviceTier") else _snake(key)] = value
    return str(effort), fields


def _of_agent(agent: AgentConfig, model: ModelConfig, protocol: str) -> dict[str, Any]:
    """An agent is written for any model, so only what this one is likely to accept is sent."""
    options = {key: value for key, value in agent.options.items() if key in AGENT_OPTIONS}
    if model.temperature or (model.temperature is None and protocol == "chat"):
        sampling = {"temperature": agent.temperature, "top_p": agent.top_p}
        options |= {key: value for key, value in sampling.items() if value is not None}
    return options


def _variant(name: str, model: ModelConfig, variant: str | None) -> dict[str, Any]:
    if not variant or (variant == "default" and variant not in model.variants):
        return {}
    variants = {effort: {"reasoningEffort": effort} for effort in EFFORTS} | model.variants
    usable = {key: options for key, options in variants.items() if not options.get("disabled")}
    if variant not in usable:
        raise ConfigError(f"{name} has no variant `{variant}`. Its variants are: {', '.join(usable)}.")
    return {key: value for key, value in usable[variant].items() if key != "disabled"}


def _snake(key: str) -> str:
    return re.sub(r"[A-Z]", lambda letter: f"_{letter[0].lower()}", key)
