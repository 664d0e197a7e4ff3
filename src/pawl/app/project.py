"""A folder to work in with its settings, and the concrete parts that follow from them."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path

from pawl.app import providers
from pawl.app.config import AgentConfig, CommandConfig, Config, load_config
from pawl.app.folders import data_folder, output_folder, project_root
from pawl.app.sessions import snapshot_folder
from pawl.core.errors import ConfigError
from pawl.core.rules import Rule
from pawl.core.secrets import Secrets
from pawl.ports import Model
from pawl.safety import Guard
from pawl.snapshots import ProjectSnapshots
from pawl.workspace.sandbox import Confinement, sandbox_kind


class Project:
    def __init__(self, directory: Path, env: Mapping[str, str] | None = None, config: Config | None = None) -> None:
        self.directory = directory.resolve()
        if not self.directory.is_dir():
            raise ConfigError(f"{directory} is not a folder. Name one that exists to work in.")
        self.root = project_root(self.directory)
        self.env = dict(os.environ if env is None else env)
        self.config = load_config(self.directory, self.env) if config is None else config
        self._confinements: dict[object, Confinement] = {}

    @cached_property
    def secrets(self) -> Secrets:
        return Secrets([*providers.keys_in_effect(self.config, self.env), *self.config.secrets])

    @cached_property
    def child_env(self) -> dict[str, str]:
        """For any process that pawl starts: no provider's key, under whatever name, unless the user passes it on."""
        names = providers.key_variables(self.config)

        def is_secret(name: str, value: str) -> bool:
            return name in names or self.secrets.found_in(value)

        passed = self.config.sandbox.env
        return {name: value for name, value in self.env.items() if name in passed or not is_secret(name, value)}

    @property
    def commands(self) -> dict[str, CommandConfig]:
        """The config's, and the prompts that MCP servers are known to have."""
        if not self.config.mcp:
            return self.config.command
        from pawl.app.features.mcp_prompts import known_prompts

        return known_prompts(self) | self.config.command

    def model(self, name: str | None, variant: str | None = None, agent: AgentConfig | None = None) -> Model:
        return providers.resolve_model(name, self.config, self.env, variant, agent)

    def fallbacks(self) -> list[Model]:
        try:
            return [self.model(name) for name in self.config.fallback]
        except ConfigError as error:
            raise ConfigError(f"`fallback` in the config names a model that cannot be used. {error}") from None

    def agent(self, name: str | None) -> AgentConfig:
        name = name or self.config.default_agent
        if name not in self.config.agent:
            raise ConfigError(f"There is no agent named `{name}`. The agents are: {', '.join(self.config.agent)}.")
        return self.config.agent[name]

    def guard(self, agent: AgentConfig, rules: Sequence[Rule] = ()) -> Guard:
        config = self.config
        return Guard(
            self.directory,
            self.root,
            [*config.rules, *agent.rules, *rules],
            sandboxed=partial(_sandboxed, config.sandbox.kind),
            readable=[output_folder(), *(skill.location.parent for skill in config.skill.values())],
            writable=self._writable,
            closed=self._closed,
            powers=config.config_paths,
            read_only=agent.read_only,
        )

    def confinement(self, agent: AgentConfig) -> Confinement:
        """What a rule allows by name, the sandbox allows too. Equal agents get one confinement, and so one sandbox."""
        key = (agent.read_only, *agent.rules)
        if key not in self._confinements:
            sandbox, guard = self.config.sandbox, self.guard(agent)
            names_files = any(rule.action == "allow" and rule.permission == "read" for rule in guard.rules)
            self._confinements[key] = Confinement(
                self.root,
                sandbox.kind,
                hidden=self._closed,
                guarded=tuple(self.config.config_paths),
                writable=(*self._writable, *guard.granted_folders()),
                network=sandbox.network,
                read_only=agent.read_only,
                opens=guard.opens if names_files else None,
            )
        return self._confinements[key]

    def snapshots(self) -> ProjectSnapshots | None:
        return ProjectSnapshots(self.root, snapshot_folder(), self.secrets.mask) if self.config.snapshot else None

    @cached_property
    def _closed(self) -> tuple[Path, ...]:
        return (data_folder(), *self.config.key_files)

    @cached_property
    def _writable(self) -> tuple[Path, ...]:
        return tuple(self.root / Path(path).expanduser() for path in self.config.sandbox.writable)


def _sandboxed(kind: str) -> bool:
    return sandbox_kind(kind) is not None
