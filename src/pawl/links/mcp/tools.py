"""MCP tools as the model calls them: each by its name, or any through a fixed pair of tools."""

import asyncio
from typing import Any

import msgspec
from msgspec import Struct

from pawl.core.errors import ToolFailure
from pawl.core.parts import ToolSpec
from pawl.core.permissions import Need
from pawl.links.mcp.catalog import Catalog
from pawl.links.mcp.listing import Listed
from pawl.links.mcp.server import Server
from pawl.ports import Context, Intent, Output

SEARCH, CALL = "mcp_search", "mcp_call"
MAX_SECONDS = 3_600.0  # For a call that keeps reporting progress.
IN_FULL, BY_NAME = 5, 60  # How many tools a search gives with their schemas, and how many more it names.


class McpCall(Struct, frozen=True):
    server: Server
    tool: Listed
    arguments: dict[str, Any]


class Direct:
    """One tool. Its `spec` is the one that the session began with, and a call goes to whatever has that name now."""

    def __init__(self, spec: ToolSpec, catalog: Catalog) -> None:
        self.spec, self._catalog = spec, catalog

    def parse(self, arguments: dict[str, Any]) -> McpCall:
        return McpCall(*self._catalog.find(self.spec.name), arguments)

    def intent(self, args: McpCall) -> Intent:
        """Always a write, which is never started early or twice. That a tool only reads is just its server's claim."""
        tool, text = args.tool, msgspec.json.encode(args.arguments).decode()
        harmless = tool.claims_read_only and self._catalog.vouches(tool.permission)
        needs = (Need(tool.permission),) if harmless else (Need(tool.permission), Need("effect"))
        title = text[:200] if args.arguments else ""
        if tool.spec.name != self.spec.name:
            title = f"{tool.spec.name} {title}".strip()
        return Intent(
            "write",
            title,
            needs,
            timeout=max(MAX_SECONDS, 3 * (args.server.address.timeout or 0)),
            preview=lambda: f"{tool.spec.name} {msgspec.json.format(text)}",
        )

    async def run(self, args: McpCall, context: Context) -> Output:
        from pawl.links.mcp.results import output_of

        return await output_of(await args.server.call(args.tool.remote, args.arguments, context.progress))


class ByName(Direct):
    """`mcp_call`."""

    def __init__(self, catalog: Catalog) -> None:
        properties = {"name": {"type": "string"}, "arguments": {"type": "object", "additionalProperties": True}}
        schema = {"type": "object", "properties": properties, "required": ["name"]}
        super().__init__(
            ToolSpec(CALL, f"Call a tool that `{SEARCH}` found, with arguments in its schema.", schema), catalog
        )

    def parse(self, arguments: dict[str, Any]) -> McpCall:
        name, inner = arguments.get("name"), arguments.get("arguments") or {}
        try:
            # Models often write an object that has no schema as a string.
            inner = msgspec.json.decode(inner, type=dict) if isinstance(inner, str) else msgspec.convert(inner, dict)
        except msgspec.DecodeError as error:
            raise ToolFailure(f"`arguments` must be a JSON object: {error}. Correct it and call again.") from None
        if not isinstance(name, str) or arguments.keys() - {"name", "arguments"}:
            raise ToolFailure("Give the tool's `name`, and put all of its own arguments in `arguments`.")
        return McpCall(*self._catalog.find(name), inner)


class Search:
    """`mcp_search`."""

    def __init__(self, description: str, catalog: Catalog) -> None:
        schema = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}
        self.spec, self._catalog = ToolSpec(SEARCH, description, schema), catalog

    def parse(self, arguments: dict[str, Any]) -> str:
        return str(arguments.get("query") or "")[:1_000]

    def intent(self, args: str) -> Intent:
        return Intent("read", args)

    async def run(self, args: str, context: Context) -> Output:
        catalog = self._catalog
        missing = [server for server in catalog.servers if not server.listing or server.listing.problem]
        await asyncio.gather(*(asyncio.shield(server.reach()) for server in missing))
        found = catalog.search(args)
        lines = [
            f"{spec.name}: {spec.description}\nArguments: {msgspec.json.encode(spec.parameters).decode()}"
            for spec in (tool.spec for tool in found[:IN_FULL])
        ]
        if rest := [tool.spec.name for tool in (found[IN_FULL:] if found else catalog.offered())]:
            more = f" and {len(rest) - BY_NAME} more" if rest[BY_NAME:] else ""
            lead = "Others that match" if found else "Nothing matches. There are"
            lines.append(f"{lead}: {', '.join(rest[:BY_NAME])}{more}.")
        lines += (f"The server {s.name} {s.listing.problem}." for s in missing if s.listing and s.listing.problem)
        return Output("\n\n".join(lines) or "The servers have no tool that you may use.")
