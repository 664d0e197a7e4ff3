"""Bounds what idle shells cost when many sessions share a process."""

import asyncio
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

if TYPE_CHECKING:
    from pawl.workspace.shell.keeper import Keeper

MAX_KEEPERS = 10  # Each takes about 4 MB. Past this, the idle one that was used longest ago makes way.
MAX_STARTING = 4


class Crowd:
    """The keepers of one event loop's sessions."""

    def __init__(self) -> None:
        self.starting = asyncio.Semaphore(MAX_STARTING)
        self.turns: dict[Keeper, asyncio.Lock] = {}  # Each with its shell's lock. The one used last is last.

    async def make_room(self) -> None:
        idle = [keeper for keeper, turn in self.turns.items() if not keeper.commands and not turn.locked()]
        leaving = idle[: max(len(self.turns) + 1 - MAX_KEEPERS, 0)]
        for keeper in leaving:
            del self.turns[keeper]
        await asyncio.gather(*(keeper.close() for keeper in leaving))


_crowds: WeakKeyDictionary[asyncio.AbstractEventLoop, Crowd] = WeakKeyDictionary()


def crowd() -> Crowd:
    return _crowds.setdefault(asyncio.get_running_loop(), Crowd())
