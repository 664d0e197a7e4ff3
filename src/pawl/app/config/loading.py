"""Reads every source, holds back what needs trust, and works out the config."""

import os
from collections.abc import Mapping
from functools import partial
from itertools import product
from pathlib import Path

import msgspec
from msgspec.structs import replace

from pawl.app.config.builtin import BUILT_IN
from pawl.app.config.checking import Checker, nearest
from pawl.app.config.guidance import find_instructions, may_read, project_files
from pawl.app.config.keys import auth_file, stored_keys
from pawl.app.config.notices import Notices
from pawl.app.config.ordering import Ordering
from pawl.app.config.placeholders import Filler
from pawl.app.config.schema import AgentConfig, CommandConfig, Config, Settings
from pawl.app.config.secrets import HOLDERS, secrets_in
from pawl.app.config.skills import find_skills
from pawl.app.config.sources import Sources
from pawl.app.config.spellings import respelled
from pawl.app.config.tables import PROGRAMS, Layer, combined
from pawl.app.config.trust import Gate, Part
from pawl.app.folders import project_root
from pawl.core.errors import ConfigError
from pawl.core.rules import Rule
from pawl.core.secrets import Secrets

_INTERNAL_AGENTS = ("title", "summary", "compaction")  # opencode's. pawl does these jobs without an agent.
# Valid in opencode, and of no effect here: the rules read Bash alone, only flags open the server, and sizes follow
# from the window.
_INERT = (
    "shell",
    "server.hostname",
    "server.cors",
    "tool_output.max_lines",
    "compaction.reserved",
    "compaction.tail_turns",
    "compaction.preserve_recent_tokens",
)


def load_config(directory: Path, env: Mapping[str, str]) -> Config:
    """The config that holds in `directory`. Raises `ConfigError`."""
    config = Loading(directory, env).config
    primary = _primary_agents(config.agent)
    if config.default_agent not in primary:
        near = nearest(config.default_agent, primary)
        raise ConfigError(
            f"`default_agent` is {config.default_agent!r}, which is not a visible primary agent. "
            + (f"Did you mean {near!r}? " if near else "")
            + f"Choose from: {', '.join(primary)}. `pawl config` shows where it is set."
        )
    return config


class Loading:
    """One reading of the config, with the `layers` that it came from and the parts that were `held` for trust."""

    def __init__(self, directory: Path, env: Mapping[str, str]) -> None:
        self.directory, self.env = directory.resolve(), env
        self._gate = Gate(project_root(self.directory))
        self._notices = Notices(self._gate.root)
        self._sources = Sources(self.directory, env, self._gate, self._notices)
        self.layers = self._read()
        self.logins = stored_keys(env, self._notices)
        self.config = self._work_out()

    @property
    def held(self) -> list[Part]:
        return list(self._gate.held.values())

    def _read(self) -> list[Layer]:
        layers = [replace(layer, settings=respelled(layer.settings)) for layer in self._sources.layers()]
        layers = [self._checked(layer, unfilled=layer.base is not None) for layer in layers]
        layers = [BUILT_IN, *(layer if layer.scope == "project" else self._filled(layer) for layer in layers)]
        if project := [layer for layer in layers if layer.scope == "project"]:
            from pawl.app.config.vetting import Vetter

            own = [layer for layer in layers if layer.scope != "project"]
            vetter = Vetter(own, project, self.directory, self._gate)
            layers = [self._filled(vetter.admitted(layer)) if layer.scope == "project" else layer for layer in layers]
        return layers

    def _checked(self, layer: Layer, *, unfilled: bool) -> Layer:
        checker = Checker(layer.source, partial(self._notices.ignored, layer.source), unfilled=unfilled)
        return replace(layer, settings=checker.settings(layer.settings))

    def _filled(self, layer: Layer) -> Layer:
        if layer.base is None:
            return layer
        filler = Filler(layer.source, layer.base, self.env)
        settings = filler.fill(layer.settings)
        self._sources.texts |= filler.files
        return self._checked(replace(layer, settings=settings), unfilled=False)

    def _work_out(self) -> Config:
        sources, gate, notices = self._sources, self._gate, self._notices
        merged = combined(self.layers)
        settings = msgspec.convert(merged, Settings)
        for layer, key in product(self.layers, _INERT):
            section, _, name = key.rpartition(".")
            if name in (layer.settings.get(section, {}) if section else layer.settings):
                notices.ignored(layer.source, key)
        ordering = Ordering(self.layers)
        agents = self._agents(settings, ordering)
        skill_folders = [Path(os.path.normpath(self.directory / os.path.expanduser(p))) for p in settings.skills.paths]
        skills = find_skills(sources, skill_folders, gate, notices)
        skill_commands = {
            name: CommandConfig(f'Load the skill "{name}", and follow it.', skill.description)
            for name, skill in skills.items()
        }
        instruction_sources = find_instructions(sources, settings.instructions, self.directory, notices)
        for path in project_files(instruction_sources.names, sources.project) + instruction_sources.listed:
            may_read(path, gate)  # So that `pawl trust` learns of the links among them.

        keys = {provider: key for provider, (key, _) in self.logins.items()}
        found = [*keys.values(), *secrets_in([layer.settings.get(name) for layer in self.layers for name in HOLDERS])]
        secrets = Secrets(found)
        key_files = [path for path, text in sources.texts.items() if secrets.found_in(text)]

        return replace(
            Config(**msgspec.structs.asdict(settings)),
            root=gate.root,
            agent=agents,
            default_agent=merged.get("default_agent") or next(iter(_primary_agents(agents)), "build"),
            command=skill_commands | settings.command,
            rules=ordering.rules(None),
            skill=skills,
            instruction_sources=instruction_sources,
            keys=keys,
            secrets=secrets.keys,
            key_files=[*map(auth_file, PROGRAMS), *key_files],
            config_paths=list(sources.paths),
            notices=notices.lines([part.name for part in self.held]),
        )

    def _agents(self, settings: Settings, ordering: Ordering) -> dict[str, AgentConfig]:
        agents = {}
        for name, agent in settings.agent.items():
            if name in _INTERNAL_AGENTS:
                source = next(layer.source for layer in self.layers if name in layer.settings.get("agent", ()))
                self._notices.ignored(source, f"agent.{name}")
            elif not agent.disable:
                last = [Rule("edit", "*", "deny", f"the read-only agent {name}")] if agent.read_only else []
                agents[name] = replace(agent, name=name, rules=ordering.rules(name) + last)
        return agents


def _primary_agents(agents: dict[str, AgentConfig]) -> list[str]:
    return [name for name, agent in agents.items() if agent.mode != "subagent" and not agent.hidden]
