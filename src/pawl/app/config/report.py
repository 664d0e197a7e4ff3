"""What `pawl config` prints: each value with its source and no secret, or the JSON Schema of the settings."""

from typing import Any

import msgspec

from pawl.app.config.credentials import is_secret_name, secrets_in
from pawl.app.config.instructions import read_instructions
from pawl.app.config.layers import Key, Table, accumulates, combined, dotted, is_rule, leaves, put
from pawl.app.config.loading import Loading
from pawl.app.config.schema import Settings
from pawl.core.rules import Rule
from pawl.core.secrets import Secrets

MASK = "********"


class Report(msgspec.Struct, frozen=True):
    values: list[tuple[Key, Any, str]]
    rules: dict[str, list[Rule]]  # By agent. Those under "" are everyone's.
    skills: dict[str, str]
    keys: dict[str, str]  # Where each provider's key is stored.
    instructions: list[str]
    notices: list[str]

    def as_json(self) -> Table:
        settings: Table = {}
        for key, value, _ in self.values:
            put(settings, key, value)
        rest: Table = msgspec.to_builtins(self)
        del rest["values"]
        return {"config": settings, "sources": {dotted(key): source for key, _, source in self.values}, **rest}


def report(loading: Loading) -> Report:
    config = loading.config
    settings = combined(loading.layers)
    sources: dict[Key, str] = {}
    for layer in loading.layers:
        for key, _ in leaves(layer.settings):
            sources[key] = f"{sources[key]}, {layer.source}" if key in sources and accumulates(key) else layer.source
    # A variable such as GITHUB_TOKEN can be put anywhere, under any name.
    variables = [value for name, value in loading.env.items() if is_secret_name(name)]
    secrets = Secrets([*config.secrets, *variables]).keys
    rules = {"": config.rules} | {name: agent.rules for name, agent in config.agent.items()}
    return Report(
        values=[
            (key, _masked(value, key, [*secrets, *filter(None, secrets_in(value, key[-1]))]), sources[key])
            for key, value in leaves(settings)
            if not is_rule(key)  # They are shown as a list, because their order is their meaning.
        ],
        rules={agent: own for agent, own in rules.items() if own},
        skills={name: str(skill.location) for name, skill in config.skill.items()},
        keys={provider: source for provider, (_, source) in loading.stored_keys.items()},
        instructions=[str(path) for path, _ in read_instructions(config, loading.directory)],
        notices=config.notices,
    )


def json_schema() -> Table:
    schema = msgspec.json.schema(Settings)
    sections = schema["$defs"]
    del sections["AgentConfig"]["properties"]["rules"], sections["Rule"]  # No file can set them.
    settings = sections["Settings"]["properties"]
    settings["sandbox"] = {"anyOf": [{"type": "boolean"}, settings["sandbox"]]}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _masked(value: Any, key: Key, secrets: list[str]) -> Any:
    if isinstance(value, list):
        return [_masked(item, key, secrets) for item in value]
    if isinstance(value, dict):
        return {name: _masked(item, (*key, name), secrets) for name, item in value.items()}
    if not isinstance(value, str):
        return value
    if key[-2:-1] == ("headers",):  # Any header may be a credential.
        return MASK
    for secret in secrets:
        value = value.replace(secret, MASK)
    return value
