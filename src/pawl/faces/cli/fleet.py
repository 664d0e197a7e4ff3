"""What the commands that can reach a fleet have in common."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click

from pawl.app import sessions
from pawl.core.errors import PawlError, SessionNotFound
from pawl.ports import Store

postgres = click.option(
    "--postgres", metavar="URL", envvar="PAWL_POSTGRES", show_envvar=True, help="The fleet's database."
)
queue = click.option("--queue", default="pawl", show_default=True, metavar="NAME", help="Temporal's task queue.")


def store_with(session: str | None) -> Store:
    """This machine's journal or, for a session that is not there, that of the fleet which PAWL_POSTGRES names."""
    store, url = sessions.open_store(), os.environ.get("PAWL_POSTGRES")
    if not session or not url:
        return store
    with suppress(SessionNotFound):
        store.info(session)
        return store
    store.close()
    with needing_the_extra():
        from pawl.journal.postgres import PostgresStore

    return PostgresStore(url)


@contextmanager
def needing_the_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise PawlError(
            f"A fleet needs {error.name}. In a clone of pawl, run `pip install '.[fleet]'`, "
            "or `pipx install --force '.[fleet]'` if pipx installed pawl."
        ) from None
