"""Lets the sessions of one process share a server, which ends with the last of them."""

import asyncio
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any, Generic, Protocol, TypeVar


class Closable(Protocol):
    async def close(self) -> None: ...


Server = TypeVar("Server", bound=Closable)

_servers: dict[Hashable, Any] = {}
_holders: Counter[Hashable] = Counter()


class Leases(Generic[Server]):
    """One session's shares."""

    def __init__(self) -> None:
        self.held: dict[Hashable, Server] = {}

    def take(self, identity: Hashable, make: Callable[[], Server]) -> Server:
        key = (asyncio.get_running_loop(), identity)
        if key not in self.held:
            if key not in _servers:
                _servers[key] = make()
            self.held[key] = _servers[key]
            _holders[key] += 1
        return self.held[key]

    async def close(self) -> None:
        held, self.held = self.held, {}
        _holders.subtract(held.keys())
        unused = [key for key in held if not _holders[key]]
        for key in unused:
            del _holders[key], _servers[key]
        await asyncio.gather(*(held[key].close() for key in unused))
