"""The tools of all of a session's servers, and finding them by name or by words."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from pawl.core.errors import ToolFailure
from pawl.links.mcp.listing import Listed, Listing, hashed
from pawl.links.mcp.server import Server

NAME_WEIGHT = 3


class Catalog:
    """`offers` says whether the rules leave any use of a permission, and `vouches` whether they allow it by name."""

    def __init__(
        self, servers: Sequence[Server], offers: Callable[[str], bool], vouches: Callable[[str], bool]
    ) -> None:
        self.servers, self._offers, self.vouches = servers, offers, vouches
        self._listings: list[Listing | None] = []
        self._tools: dict[str, tuple[Server, Listed]] = {}

    @property
    def tools(self) -> dict[str, tuple[Server, Listed]]:
        """All that are listed now, the denied ones too: the rules, and not a missing name, should refuse those."""
        known, self._listings = self._listings, [server.listing for server in self.servers]
        if self._listings != known:
            self._tools = {}
            for server in self.servers:
                for tool in server.listing.tools if server.listing else ():
                    if tool.spec.name in self._tools:
                        tool = replace(tool, spec=replace(tool.spec, name=hashed(tool.spec.name, server.name)))
                    self._tools[tool.spec.name] = server, tool
        return self._tools

    def offered(self, server: Server | None = None) -> list[Listed]:
        return [tool for its, tool in self.tools.values() if server in (None, its) and self._offers(tool.permission)]

    def find(self, name: str) -> tuple[Server, Listed]:
        if name not in self.tools:
            near = ", ".join(tool.spec.name for tool in self.search(name)[:5])
            hint = f"The nearest are: {near}." if near else "Use `mcp_search` to see what they have."
            raise ToolFailure(f"No MCP server has a tool named `{name}` now. {hint}")
        return self.tools[name]

    def search(self, query: str) -> list[Listed]:
        """The best first. A word counts for more in a name, and the fewer tools have it."""
        tools, wanted = self.offered(), _words(query)
        if named := [tool for tool in tools if tool.spec.name in re.findall(r"[\w-]+", query)]:
            return named
        hits = [_hits(tool, wanted) for tool in tools]
        users = Counter(word for weights in hits for word in weights)
        rarity = {word: math.log(1 + len(tools) / count) for word, count in users.items()}
        scores = [sum(rarity[word] * weight for word, weight in weights.items()) for weights in hits]
        return [tool for score, tool in sorted(zip(scores, tools, strict=True), key=lambda pair: -pair[0]) if score]


def _hits(tool: Listed, wanted: set[str]) -> dict[str, int]:
    """The weight of each wanted word that a tool has."""
    in_text, in_name = wanted & _words(tool.spec.description), wanted & _words(tool.spec.name)
    return dict.fromkeys(in_text, 1) | dict.fromkeys(in_name, NAME_WEIGHT)


def _words(text: str) -> set[str]:
    """Splits snake_case and camelCase, and takes plurals for singulars."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()
    return {word.removesuffix("s") for word in re.findall(r"[^\W_]+", spaced)}
