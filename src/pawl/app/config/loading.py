"""Reads every source, and works out the config."""

from collections.abc import Mapping
from pathlib import Path

import msgspec

from pawl.app.config.schema import AgentConfig, Config
from pawl.app.folders import config_folder
from pawl.core.rules import rules_from


def load_config(directory: Path, env: Mapping[str, str]) -> Config:
    path = config_folder() / "pawl.json"
    data = msgspec.json.decode(path.read_bytes()) if path.exists() else {}
    agents = {"build": AgentConfig("build", mode="primary"), "plan": AgentConfig("plan", mode="primary", read_only=True)}
    rules = list(rules_from(data.get("permission", {}), str(path)))
    return msgspec.structs.replace(msgspec.convert(data, Config), agent=agents, rules=rules)
