"""Which tools a request carries. They are chosen once a session, so that its prefix outlasts any change of lists."""

from collections.abc import Collection, Sequence

import msgspec

from pawl.core.parts import ToolSpec
from pawl.links.mcp.catalog import Catalog
from pawl.links.mcp.server import Server
from pawl.links.mcp.tools import CALL, SEARCH, ByName, Direct, Search
from pawl.ports import Tool

MAX_DIRECT, MAX_DIRECT_BYTES = 40, 20_000
INDEX_CHARACTERS = 3_000  # For the names of the other tools.
UNSETTLED = "The MCP servers are starting."  # An offer made before the lists are known is made again after.

Offer = tuple[str, Sequence[ToolSpec]]  # The description of `mcp_search`, and the tools that are offered directly.


def offer(catalog: Catalog, taken: Collection[str], earlier: Sequence[ToolSpec]) -> list[Tool]:
    """`mcp_search`, `mcp_call`, then the direct tools. `earlier` are the specs that the model has had, if any."""
    description, direct = _kept(catalog, earlier) or _chosen(catalog, taken)
    tools = [Direct(spec, catalog) for spec in direct if spec.name not in taken]
    return [Search(description, catalog), ByName(catalog), *tools]


def portable(catalog: Catalog, taken: Collection[str], server: Server | None = None) -> list[ToolSpec]:
    """The tools that could be offered directly."""
    reserved = {*taken, SEARCH, CALL}
    return [tool.spec for tool in catalog.offered(server) if tool.portable and tool.spec.name not in reserved]


def _heading(catalog: Catalog) -> str:
    return (
        f"Find tools of the MCP servers ({', '.join(server.name for server in catalog.servers)}) by keywords or by "
        f"name. Gives their schemas. Call them with `{CALL}`."
    )


def _kept(catalog: Catalog, earlier: Sequence[ToolSpec]) -> Offer | None:
    """The session's earlier offer, if it was a settled one of the same servers."""
    for at, spec in enumerate(earlier):
        if spec.name == SEARCH and spec.description.startswith(_heading(catalog)):
            return spec.description, earlier[at + 2 :]
    return None


def _chosen(catalog: Catalog, taken: Collection[str]) -> Offer:
    heading = _heading(catalog) if all(server.listing for server in catalog.servers) else UNSETTLED
    direct = _direct(catalog, taken)
    names = {spec.name for spec in direct}
    about = (_about(catalog, server, names) for server in catalog.servers)
    return "\n\n".join([heading, *filter(None, about)]), direct


def _direct(catalog: Catalog, taken: Collection[str]) -> list[ToolSpec]:
    """Whole servers, from the smallest up, for as long as they fit."""
    chosen: list[ToolSpec] = []
    for specs in sorted((portable(catalog, taken, server) for server in catalog.servers), key=_size):
        if len(chosen) + len(specs) <= MAX_DIRECT and _size(chosen + specs) <= MAX_DIRECT_BYTES:
            chosen += specs
    return chosen


def _size(specs: list[ToolSpec]) -> int:
    return len(msgspec.json.encode(specs))


def _about(catalog: Catalog, server: Server, direct: set[str]) -> str:
    tools, lines = catalog.offered(server), []
    if names := [tool.spec.name for tool in tools if tool.spec.name not in direct]:
        index, room = ", ".join(names), INDEX_CHARACTERS // len(catalog.servers)
        index = index if len(index) <= room else f"{index[:room].rpartition(' ')[0]} ..."
        lines.append(f"{len(names)} to find in {server.name}: {index}")
    if tools and server.listing and server.listing.instructions:
        lines.append(f"The server {server.name} says of its tools: {server.listing.instructions}")
    return "\n".join(lines)
