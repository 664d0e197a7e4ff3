"""What a folder offers: its settings, models, agents and commands. Fields are picked, so none holds a key."""

import asyncio
import re
import sys
from contextlib import suppress
from pathlib import Path

import msgspec

from pawl import __version__
from pawl.app.config import AgentConfig, CommandConfig, ModelConfig, skill_body
from pawl.app.config.schema import Cost
from pawl.app.features.mcp import address_of
from pawl.app.folders import config_folder, output_folder
from pawl.app.providers import list_models
from pawl.core.errors import ConfigError
from pawl.core.rules import Rule
from pawl.faces.opencode import shapes
from pawl.faces.opencode.shapes import Json, given
from pawl.faces.server.folder import Folder
from pawl.faces.server.routing import Routes, Visit
from pawl.faces.text import one_line
from pawl.links.mcp.listing import Listing, Memory
from pawl.models.traits import traits_of

route = Routes()
PATIENCE = 3.0  # Seconds for providers to list their models. A client's first screen waits for this.
EFFORTS = ("low", "medium", "high")  # Of pawl's, those that most models take: the UI cycles through all that it gets.
SETTINGS = ("small_model", "default_agent", "subagent_depth", "username", "snapshot", "permission", "compaction")


@route("GET", "/global/health")
async def health(visit: Visit) -> Json:
    """That the server is up, and its version."""
    return {"healthy": True, "version": __version__}


@route("GET", "/config")
async def config(visit: Visit) -> Json:
    """The settings that matter to a client."""
    folder = visit.folder
    settings = {name: getattr(folder.project.config, name) for name in SETTINGS}
    return given(**settings, model=folder.default_model or None, share="disabled", autoupdate=False)


@route("GET", "/config/providers")
async def providers(visit: Visit) -> Json:
    """The providers that are set up, with their models."""
    config, found = visit.folder.project.config, dict[str, Json]()
    for name in await _model_names(visit.folder):
        id, _, model = name.partition("/")
        title, source = (config.provider[id].name or id, "config") if id in config.provider else (id, "env")
        provider = {"id": id, "name": title, "source": source, "env": [], "options": {}, "models": {}}
        found.setdefault(id, provider)["models"][model] = _model(id, model, config.model_settings(name))
    return {
        "providers": list(found.values()),
        "default": {id: next(iter(each["models"])) for id, each in found.items()},
    }


@route("GET", "/provider")
async def provider_list(visit: Visit) -> Json:
    """The same providers, in another form."""
    found = await providers(visit)
    return {"all": found["providers"], "default": found["default"], "connected": list(found["default"])}


@route("GET", "/agent")
async def agents(visit: Visit) -> list[Json]:
    """The agents, the default one first."""
    config = visit.folder.project.config
    ordered = sorted(config.agent.values(), key=lambda agent: agent.name != config.default_agent)
    return [_agent(agent, config.rules) for agent in ordered]


@route("GET", "/command")
async def commands(visit: Visit) -> list[Json]:
    """The commands."""
    return [_command(name, command) for name, command in visit.folder.project.commands.items()]


@route("GET", "/skill")
async def skills(visit: Visit) -> list[Json]:
    """The skills."""
    config = visit.folder.project.config
    return [
        {
            "name": each.name,
            "description": each.description,
            "location": str(each.location),
            "content": skill_body(config, each.name),
        }
        for each in config.skill.values()
    ]


@route("GET", "/mcp")
async def mcp_servers(visit: Visit) -> Json:
    """How each MCP server stood when it was last reached. One that has never been tried is left out."""
    project, found = visit.folder.project, Json()
    for name, server in project.config.mcp.items():
        try:
            listing = Memory(address_of(project, name)).recall()[0]
        except ConfigError as error:
            listing = Listing(problem=str(error))
        if not server.enabled:
            found[name] = {"status": "disabled"}
        elif listing:
            found[name] = {"status": "failed", "error": listing.problem} if listing.problem else {"status": "connected"}
    return found


@route("GET", "/path")
async def paths(visit: Visit) -> Json:
    """The folders in use."""
    own = {"home": Path.home(), "state": output_folder().parent, "config": config_folder()}
    project = {"worktree": visit.folder.project.root, "directory": visit.folder.directory}
    return {name: str(path) for name, path in (own | project).items()}


@route("GET", "/project/current")
async def project(visit: Visit) -> Json:
    """The folder, as a project."""
    root = visit.folder.project.root
    changed = shapes.millis(root.stat().st_mtime)
    return given(
        id=shapes.digest(visit.folder.directory),
        worktree=str(root),
        vcs="git" if (root / ".git").exists() else None,
        time={"created": changed, "updated": changed},
        sandboxes=[],
    )


@route("GET", "/project")
async def projects(visit: Visit) -> list[Json]:
    """A list of that one project."""
    return [await project(visit)]


@route("POST", "/instance/dispose")
async def dispose(visit: Visit) -> bool:
    """Interrupt the folder's runs, forget its answers of "always", and read its config again."""
    await visit.hub.reload(visit.folder)
    visit.hub.bus.publish(visit.folder.directory, "server.instance.disposed", {"directory": visit.folder.directory})
    return True


class LogLine(msgspec.Struct):
    service: str
    level: str
    message: str


@route("POST", "/log")
async def log(visit: Visit, body: LogLine) -> bool:
    """Write a client's warning or error to the server's standard error. Lower levels are dropped."""
    if body.level in ("warn", "error"):
        print(one_line(f"{body.service}: {body.message}", 1000), file=sys.stderr)
    return True


async def _model_names(folder: Folder) -> list[str]:
    config = folder.project.config
    if not folder.models:
        with suppress(TimeoutError):
            folder.models = await asyncio.wait_for(list_models(config, folder.project.env), PATIENCE)
    configured = [f"{id}/{model}" for id, provider in config.provider.items() for model in provider.models]
    named = [agent.model for agent in config.agent.values() if agent.model and "/" in agent.model]
    return list(dict.fromkeys(filter(None, [folder.default_model, *(folder.models or configured), *named])))


def _model(provider: str, id: str, settings: ModelConfig) -> Json:
    def media(*kinds: str) -> Json:
        return {kind: kind in kinds for kind in ("text", "audio", "image", "video", "pdf")}

    traits, cost = traits_of(settings.id or id), settings.cost or Cost()
    context, output = traits.context, traits.output
    abilities = {name: getattr(settings, name) is not False for name in ("temperature", "reasoning", "attachment")}
    variants: Json = {effort: {} for effort in EFFORTS if abilities["reasoning"]} | settings.variants
    return {
        "id": id,
        "providerID": provider,
        "name": settings.name or id,
        "api": {"id": settings.id or id, "url": "", "npm": ""},
        "capabilities": abilities
        | {"toolcall": True, "interleaved": False, "input": media("text", "image", "pdf"), "output": media("text")},
        "cost": {"input": cost.input, "output": cost.output}
        | {"cache": {"read": cost.cache_read or 0, "write": cost.cache_write or 0}},
        "limit": {"context": settings.limit.context or context or 0, "output": settings.limit.output or output or 0},
        "status": "active",
        "options": {},
        "headers": {},
        "release_date": settings.release_date or "",
        "variants": {name: {} for name, options in variants.items() if not options.get("disabled")},
    }


def _agent(agent: AgentConfig, shared: list[Rule]) -> Json:
    rules = [{"permission": r.permission, "pattern": r.pattern, "action": r.action} for r in (*shared, *agent.rules)]
    if agent.read_only:  # As opencode's clients know it.
        rules.append({"permission": "edit", "pattern": "*", "action": "deny"})
    model = shapes.model(agent.model) if agent.model and "/" in agent.model else None
    return given(
        name=agent.name,
        description=agent.description,
        mode=agent.mode,
        hidden=agent.hidden,
        color=agent.color,
        model=model,
        variant=agent.variant,
        steps=agent.steps,
        permission=rules,
        options={},
    )


def _command(name: str, command: CommandConfig) -> Json:
    return given(
        name=name,
        description=command.description,
        template=command.template,
        hints=sorted(set(re.findall(r"\$(?:\d+|ARGUMENTS)", command.template))),
        agent=command.agent,
        model=command.model,
        subtask=command.subtask,
        source="command",
    )
