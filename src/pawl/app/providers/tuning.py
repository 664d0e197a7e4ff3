"""A model's `options` and variants, which opencode writes in its SDK's words, as fields of a request."""

import re
from typing import Any

from pawl.app.config import AgentConfig, ModelConfig
from pawl.core.errors import ConfigError
from pawl.models.decoding import without
from pawl.models.encoding import merged
from pawl.models.endpoint import Endpoint
from pawl.models.traits import EFFORTS, traits_of

NESTED = {"reasoningSummary": ("reasoning", "summary"), "textVerbosity": ("text", "verbosity")}  # In Responses.
AGENT_OPTIONS = ("reasoningEffort", "effort", "thinking", "serviceTier", *NESTED)


def tuning(
    endpoint: Endpoint, model: ModelConfig, variant: str | None, agent: AgentConfig
) -> tuple[str, dict[str, Any]]:
    """The reasoning effort, and the fields to merge into each request."""
    options = model.options | _of_agent(agent, model, endpoint) | _variant(endpoint.name, model, variant)
    efforts = options.pop("reasoningEffort", None), options.pop("effort", None)
    fields: dict[str, Any] = {}
    for key, value in options.items():
        if key in NESTED:
            if endpoint.protocol == "responses":
                outer, inner = NESTED[key]
                fields |= merged(fields, {outer: {inner: value}})
        elif key == "thinking" and isinstance(value, dict):
            fields[key] = {_snake(inner): setting for inner, setting in value.items()}
        elif endpoint.protocol == "chat" and key not in ("topP", "serviceTier"):
            fields[key] = value  # A compatible server can have fields of any name, so only the SDK's are renamed.
        else:
            fields[_snake(key)] = value
    return str(efforts[0] or efforts[1] or ""), fields


def variants(model: ModelConfig) -> dict[str, dict[str, Any]]:
    """The options of each variant that can be chosen."""
    every = {effort: {"reasoningEffort": effort} for effort in EFFORTS} | model.variants
    return {name: without(options, "disabled") for name, options in every.items() if not options.get("disabled")}


def _of_agent(agent: AgentConfig, model: ModelConfig, endpoint: Endpoint) -> dict[str, Any]:
    """An agent is written for any model, so only what this one is likely to accept is sent."""
    options = {key: value for key, value in agent.options.items() if key in AGENT_OPTIONS}
    samples = model.temperature
    if samples is None:
        samples = endpoint.protocol == "chat" and traits_of(endpoint.id).sampling
    if samples:
        sampling = {"temperature": agent.temperature, "top_p": agent.top_p}
        options |= {key: value for key, value in sampling.items() if value is not None}
    return options


def _variant(name: str, model: ModelConfig, variant: str | None) -> dict[str, Any]:
    if not variant or (variant == "default" and variant not in model.variants):
        return {}
    usable = variants(model)
    if variant not in usable:
        raise ConfigError(f"{name} has no variant `{variant}`. Its variants are: {', '.join(usable)}.")
    return usable[variant]


def _snake(key: str) -> str:
    return re.sub(r"[A-Z]", lambda letter: f"_{letter[0].lower()}", key)
