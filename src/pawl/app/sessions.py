"""Stored sessions as a whole: finding, copying and removing them."""

import time
from contextlib import suppress
from pathlib import Path

from pawl.app.folders import data_folder, output_folder
from pawl.core.errors import SessionBusy, SessionNotFound
from pawl.journal.sqlite import SqliteStore
from pawl.ports import Journal, Store


def open_store() -> Store:
    return SqliteStore(data_folder())


def snapshot_folder() -> Path:
    return data_folder() / "snapshots"


def latest(store: Store, directory: Path) -> str:
    for info in store.sessions(str(directory), limit=1):
        return info.id
    raise SessionNotFound(f"There is no session in {directory} yet. `pawl session list --all` shows those elsewhere.")


def fork(store: Store, id: str) -> Journal:
    info = store.info(id)
    return store.create(info.directory, title=f"{info.title} (fork)", entries=store.entries(id))


def delete(store: Store, id: str) -> None:
    """With its children, and their saved output."""
    import shutil

    family = [id]
    for member in family:
        family += [child.id for child in store.sessions(parent=member)]
    store.delete(id)
    for member in family:
        shutil.rmtree(output_folder() / member, ignore_errors=True)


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
