"""Snapshots for a call that names its files. The mark itself holds what was seen, so it needs no scan and no log."""

import asyncio
import os
from collections.abc import Sequence
from itertools import takewhile

import msgspec

from pawl.core.entries import Changed
from pawl.realpath import realpath
from pawl.snapshots.names import to_path, to_text
from pawl.snapshots.states import Looks, Seen, compare, keep, look, parents
from pawl.snapshots.store import Store

QUICK = 256 << 10  # So many bytes are copied on the event loop, which saves the handover to a thread.
PER_FILE = 16 << 10  # Opening a file takes about as long as copying this much.


def reached(names: Sequence[str]) -> list[bytes]:
    """What writing these can change: each name, the file that it links to, and the folders that are yet to be made."""
    paths = []
    for name in names:
        try:
            paths.append(real := realpath(os.fsencode(name)))
        except ValueError:  # No file can have this name, so the call will fail by itself.
            continue
        if os.path.islink(name):
            folder, last = os.path.split(os.fsencode(name))
            paths.append(os.path.join(realpath(folder), last))
        paths.extend(takewhile(lambda folder: not os.path.lexists(folder), parents(real)))
    return paths


async def capture(store: Store, paths: Sequence[bytes]) -> Looks:
    looks = {path: look(path) for path in paths}

    def copy() -> Looks:
        return {path: keep(store, path, seen) for path, seen in looks.items()}

    if sum(PER_FILE + seen.size for seen in looks.values() if seen) <= QUICK:
        return copy()
    return await asyncio.to_thread(copy)


async def mark(store: Store, names: Sequence[str]) -> str:
    looks = await capture(store, reached(names))
    return msgspec.json.encode({to_text(path): seen for path, seen in looks.items()}).decode()


async def changes(store: Store, key: str, mark: str) -> Changed:
    before = {to_path(text): seen for text, seen in msgspec.json.decode(mark, type=dict[str, Seen | None]).items()}
    after = await capture(store, list(before))
    in_git = [path for path in before if b"/.git/" in path + b"/" and before[path] != after[path]]
    return compare(key, before, after, in_git)
