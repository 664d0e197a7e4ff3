"""Stored sessions as a whole: finding, copying and removing them."""

import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pawl.app.folders import data_folder, output_folder
from pawl.core.entries import Entry
from pawl.core.errors import SessionBusy, SessionNotFound
from pawl.journal.sqlite import SqliteStore
from pawl.ports import Journal, Store

ORIGINS = "origins"  # In a fork's folder of output: the sessions that it comes from.


def open_store() -> Store:
    return SqliteStore(data_folder())


def snapshot_folder() -> Path:
    return data_folder() / "snapshots"


def latest(store: Store, directory: Path) -> str:
    if not (newest := store.sessions(str(directory), limit=50)):
        remedy = "`pawl session list --all` shows those elsewhere."
        raise SessionNotFound(f"There is no session in {directory} yet. {remedy}")
    # One that has had no prompt is an idle conversation, or was killed as it began.
    return next((info.id for info in newest if info.updated > info.created), newest[0].id)


def family(store: Store, id: str) -> list[str]:
    """A session, and its subagents' at every depth."""
    members = [id]
    for member in members:
        members += [child.id for child in store.sessions(parent=member)]
    return members


def fork(store: Store, id: str, entries: Iterable[Entry] | None = None) -> Journal:
    """A copy of a session, or of some of its `entries`."""
    info = store.info(id)
    copy = store.create(
        info.directory, title=f"{info.title} (fork)", entries=store.entries(id) if entries is None else entries
    )
    if (output_folder() / id).is_dir():  # The copy's history names files there, and in the folders of its origins.
        (output_folder() / copy.id).mkdir(0o700)
        (output_folder() / copy.id / ORIGINS).write_text("\n".join([id, *_origins(id)]))
    return copy


def delete(store: Store, id: str) -> None:
    """With its children, and their saved output unless a fork's history still points to it."""
    import shutil

    members = family(store, id)
    store.delete(id)
    names = {name for member in members for name in (member, *_origins(member))}
    if folders := {name for name in names if (output_folder() / name).exists()}:
        forks = (path.parent.name for path in output_folder().glob(f"*/{ORIGINS}"))
        borrowed = {origin for fork in forks if _is_stored(store, fork) for origin in _origins(fork)}
        for name in folders - borrowed:
            if not _is_stored(store, name):
                shutil.rmtree(output_folder() / name, ignore_errors=True)


def _origins(id: str) -> list[str]:
    path = output_folder() / id / ORIGINS
    return path.read_text().split() if path.exists() else []


def _is_stored(store: Store, id: str) -> bool:
    with suppress(SessionNotFound):
        return bool(store.info(id))
    return False


def prune(store: Store, days: float) -> int:
    """Deletes the sessions that have not been used for so long, and returns how many."""
    deleted = 0
    for info in store.sessions():
        if info.updated < time.time() - days * 86_400:
            with suppress(SessionBusy, SessionNotFound):
                delete(store, info.id)
                deleted += 1
    return deleted


def prune_snapshots() -> None:
    from pawl.snapshots import prune

    prune(snapshot_folder())
