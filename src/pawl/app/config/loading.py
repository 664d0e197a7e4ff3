"""Takes the sources through each step, and works out the config."""

from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec.structs import replace

from pawl.app.config.builtin import BUILT_IN
from pawl.app.config.credentials import SECTIONS_WITH_SECRETS, auth_file, secrets_in, stored_keys
from pawl.app.config.instructions import find_instructions
from pawl.app.config.layers import PROGRAMS, Layer, combined
from pawl.app.config.notices import Notices, nearest
from pawl.app.config.rules import RuleOrder
from pawl.app.config.schema import AgentConfig, CommandConfig, Config, Settings
from pawl.app.config.skills import find_skills
from pawl.app.config.sources import Sources
from pawl.app.config.trust import DISPUTED, RiskyPart, Trust
from pawl.app.folders import project_root
from pawl.core.errors import ConfigError
from pawl.core.secrets import Secrets

_INTERNAL_AGENTS = ("title", "summary", "compaction")  # opencode's. pawl does these jobs without an agent.


def load_config(directory: Path, env: Mapping[str, str]) -> Config:
    """The config that holds in `directory`. Raises `ConfigError`."""
    loading = Loading(directory, env)
    if part := next((part for part in loading.untrusted if part.reason == DISPUTED), None):
        raise ConfigError(f"{part.source} {DISPUTED}. Run `pawl trust` to see it and decide.")
    config = loading.config
    primary = [agent.name for agent in config.primary_agents]
    if config.default_agent not in primary:
        near = nearest(config.default_agent, primary)
        raise ConfigError(
            f"`default_agent` is {config.default_agent!r}, which is not a visible primary agent. "
            + (f"Did you mean {near!r}? " if near else "")
            + f"Choose from: {', '.join(primary)}. `pawl config` shows where it is set."
        )
    return config


class Loading:
    """One reading of the `config`, with what `pawl config` and `pawl trust` need to know of where it came from."""

    def __init__(self, directory: Path, env: Mapping[str, str]) -> None:
        self.directory, self.env = directory.resolve(), env
        self._trust = Trust(project_root(self.directory))
        self._notices = Notices(self._trust.root)
        self._sources = Sources(self.directory, env, self._trust, self._notices)
        self.layers = self._prepare_layers()
        self.stored_keys = stored_keys(env, self._notices)
        self.config = self._work_out()

    @property
    def untrusted(self) -> list[RiskyPart]:
        return list(self._trust.waiting.values())

    def _prepare_layers(self) -> list[Layer]:
        """A project's placeholders are filled in last, since reading what they name may need trust."""
        layers = [BUILT_IN, *map(self._checked, self._sources.layers)]
        layers = [layer if layer.scope == "project" else self._filled(layer) for layer in layers]
        if all(layer.scope != "project" for layer in layers):
            return layers
        from pawl.app.config.risks import RiskFilter

        risks = RiskFilter(layers, self.directory, self._trust)
        return [self._filled(risks.filtered(layer)) if layer.scope == "project" else layer for layer in layers]

    def _checked(self, layer: Layer) -> Layer:
        from pawl.app.config.aliases import without_aliases
        from pawl.app.config.validation import validated

        return validated(replace(layer, settings=without_aliases(layer.settings)), self._notices)

    def _filled(self, layer: Layer) -> Layer:
        if layer.base is None:
            return layer
        from pawl.app.config.placeholders import Placeholders

        placeholders = Placeholders(layer.source, layer.base, self.env)
        settings = placeholders.fill(layer.settings)
        self._sources.own_texts |= placeholders.files
        return self._checked(replace(layer, settings=settings, base=None))

    def _work_out(self) -> Config:
        merged, order = combined(self.layers), RuleOrder(self.layers)
        settings = msgspec.convert(merged, Settings)
        agents = self._agents(settings, order)
        skills = find_skills(self._sources, settings.skills.paths)
        skill_commands = {
            name: CommandConfig(f'Load the skill "{name}", and follow it.', skill.description)
            for name, skill in skills.items()
        }
        instruction_files = find_instructions(self._sources, settings.instructions)
        keys = {provider: key for provider, (key, _) in self.stored_keys.items()}
        sections = [layer.settings.get(name) for layer in self.layers for name in SECTIONS_WITH_SECRETS]
        secrets = Secrets([*keys.values(), *secrets_in(sections)])
        key_files = [path for path, text in self._sources.own_texts.items() if secrets.found_in(text)]
        config = replace(
            Config(**msgspec.structs.asdict(settings)),
            root=self._trust.root,
            agent=agents,
            command=skill_commands | settings.command,
            rules=order.in_effect(None),
            skill=skills,
            instruction_files=instruction_files,
            keys=keys,
            secrets=secrets.keys,
            key_files=[*map(auth_file, PROGRAMS), *key_files],
            config_paths=list(self._sources.searched),
            notices=self._notices.lines([part.name for part in self.untrusted]),
        )
        if not merged.get("default_agent") and config.primary_agents:  # `build` may be disabled.
            return replace(config, default_agent=config.primary_agents[0].name)
        return config

    def _agents(self, settings: Settings, order: RuleOrder) -> dict[str, AgentConfig]:
        agents = {}
        for name, agent in settings.agent.items():
            if name in _INTERNAL_AGENTS:
                source = next(layer.source for layer in self.layers if name in layer.settings.get("agent", ()))
                self._notices.unsupported(source, f"agent.{name}")
            elif not agent.disable:
                agents[name] = replace(agent, name=name, rules=order.in_effect(name))
        return agents
