"""The tools of the MCP servers in the config."""

import asyncio
import os
from functools import cached_property, partial
from typing import TYPE_CHECKING

from pawl.app.config.schema import McpConfig, OAuthConfig
from pawl.app.features.base import Feature
from pawl.app.folders import data_folder
from pawl.core.errors import ConfigError
from pawl.core.rules import matches
from pawl.core.transcript import Transcript
from pawl.links.mcp.catalog import Catalog
from pawl.links.mcp.listing import Address, Login
from pawl.links.mcp.offer import offer, portable
from pawl.links.mcp.server import Server
from pawl.links.mcp.tools import CALL, SEARCH, Direct
from pawl.links.sharing import Leases
from pawl.ports import Tool

if TYPE_CHECKING:
    from pawl.app.project import Project
    from pawl.app.session import AgentSession

UNEXPLAINED_WAIT = 3.0  # Seconds, after which the user is told what the wait is for.
MAX_NAMED = 30


def address_of(project: "Project", name: str) -> Address:
    """Raises `ConfigError`."""
    config = project.config
    if name not in config.mcp:
        known = f"The servers are: {', '.join(config.mcp)}." if config.mcp else "Add one with `pawl mcp add`."
        raise ConfigError(f"There is no MCP server named `{name}`. {known}")
    server, store = config.mcp[name], str(data_folder() / "mcp")
    timeout = (server.timeout or config.experimental.mcp_timeout or 0) / 1000 or None
    if server.command and server.type != "remote":
        directory = str(project.directory / os.path.expanduser(server.cwd or ""))
        return Address(name, store, directory, server.command, server.environment, timeout=timeout)
    if not (server.url or "").startswith(("http://", "https://")):
        raise ConfigError(f"mcp.{name} has neither a `command` nor a `url` that begins with http. Give it one.")
    return Address(name, store, "", url=server.url or "", headers=server.headers, login=_login(server), timeout=timeout)


def _login(server: McpConfig) -> Login | None:
    if server.oauth is False or "authorization" in map(str.lower, server.headers):
        return None
    oauth = OAuthConfig() if server.oauth is True else server.oauth
    # A client that is registered already has a fixed address to come back to. These defaults are opencode's.
    fixed = oauth.callback_port or (oauth.client_id and 19876)
    redirect_uri = oauth.redirect_uri or (f"http://127.0.0.1:{fixed}/mcp/oauth/callback" if fixed else None)
    return Login(oauth.client_id, oauth.client_secret, oauth.scope, redirect_uri)


class Mcp(Feature):
    def __init__(self, session: "AgentSession") -> None:
        super().__init__(session)
        self._leases: Leases[Server] = Leases()
        self._known: dict[str, object] | None = None  # The tools that the model can know of. None before any step.

    def tools(self, tools: list[Tool]) -> list[Tool]:
        catalog, taken, facts = self._catalog, {tool.spec.name for tool in tools}, self.session.transcript.facts
        if not catalog.servers:
            return tools
        if not all(map(self.session.guard.offers, (SEARCH, CALL))):  # Such as under "*": "deny", with exceptions.
            return [*tools, *(Direct(spec, catalog) for spec in portable(catalog, taken))]
        return [*tools, *offer(catalog, taken, facts.brief.tools if facts.steps else ())]

    async def before_step(self, transcript: Transcript) -> str | None:
        catalog = self._catalog
        if self._known is None:
            await self._learn()
            self._known = dict(catalog.tools)
            return None
        for server in catalog.servers:
            if server.changed:
                await asyncio.shield(server.reach())
            elif server.due:  # Not before the first request, which it would slow down.
                server.reach()
        known, self._known = self._known, dict(catalog.tools)
        if known == self._known:
            return None
        offered = (tool.spec.name for tool in catalog.offered())
        new = [name for name in offered if known.get(name) != self._known[name]]
        if not new or not self.session.guard.offers(CALL):
            return None
        names = ", ".join(new[:MAX_NAMED]) + (" and more" if new[MAX_NAMED:] else "")
        return f"These MCP tools are new or have changed: {names}. Use them through `{SEARCH}` and `{CALL}`."

    async def close(self) -> None:
        await self._leases.close()

    @cached_property
    def _catalog(self) -> Catalog:
        return Catalog(self.servers, self.session.guard.offers, self._vouches)

    @cached_property
    def servers(self) -> list[Server]:
        project, servers = self.session.project, []
        for name in project.config.enabled_mcp:
            try:
                address = address_of(project, name)
            except ConfigError as error:
                self.warn(str(error))
                continue
            identity = (project.root, address.digest, address.timeout, frozenset(project.child_env.items()))
            servers.append(self._leases.take(identity, partial(Server, address, project.child_env)))
        return servers

    def _vouches(self, permission: str) -> bool:
        rules = self.session.guard.rules
        return any(
            rule.action == "allow" and rule.permission != "*" and matches(rule.permission, permission) for rule in rules
        )

    async def _learn(self) -> None:
        """Waits for the servers that have never been asked for their tools. That happens once, not once a run."""
        servers = self.servers
        strangers = {server.reach(): server for server in servers if server.listing is None}
        if strangers:
            _, slow = await asyncio.wait(strangers, timeout=UNEXPLAINED_WAIT)
            if slow:
                names = ", ".join(strangers[task].name for task in slow)
                self.warn(f"Waiting for the MCP tools of {names}. Later runs will not have to.")
                await asyncio.wait(slow)
        for server in servers:
            if server.listing and server.listing.problem:
                when = "" if server in strangers.values() else " That was at the last try; `pawl mcp list` tries again."
                self.warn(f"The MCP server {server.name} {server.listing.problem}.{when}")
            elif server.listing and server in strangers.values():
                for warning in server.listing.warnings:
                    self.warn(f"MCP server {server.name}: {warning}")
        self.session.retool()  # Also if another session was the one to wait.
