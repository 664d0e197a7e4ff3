"""`pawl session`."""

import time
from contextlib import closing
from pathlib import Path

import click
import msgspec

from pawl.app import sessions
from pawl.faces.cli import options
from pawl.faces.cli.numbers import Number
from pawl.faces.text import one_line, printable


@click.group()
def session() -> None:
    """List, delete and prune stored sessions."""


@session.command("list")
@options.directory
@click.option("--all", "everywhere", is_flag=True, help="List the sessions of every folder.")
@click.option("-n", "--max-count", type=Number(int, 1), metavar="N", help="List only the newest N.")
@options.table_or_json
def list_(directory: Path, everywhere: bool, max_count: int | None, form: str) -> None:
    """List this folder's sessions, newest first."""
    with closing(sessions.open_store()) as store:
        found = store.sessions(None if everywhere else str(directory.resolve()), limit=max_count)
    if form == "json":
        rows = [
            {"id": s.id, "title": s.title, "directory": s.directory}
            | {"created": int(s.created * 1000), "updated": int(s.updated * 1000)}
            for s in found
        ]
        click.echo(msgspec.json.encode(rows))
    elif found:
        lines = (
            f"{s.id}  {time.strftime('%Y-%m-%d %H:%M', time.localtime(s.updated))}  {one_line(s.title, 60)}"
            + (f"  ({printable(s.directory)})" if everywhere else "")
            for s in found
        )
        click.echo("\n".join(lines))
    else:
        click.echo("No sessions yet." if everywhere else "No sessions in this folder. --all lists the rest.", err=True)


@session.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
def delete(ids: tuple[str, ...]) -> None:
    """Delete sessions, and give their space back."""
    with closing(sessions.open_store()) as store:
        for id in ids:
            sessions.delete(store, id)
            click.echo(f"Deleted {id}.")
    sessions.prune_snapshots()


@session.command()
@click.option(
    "--days",
    type=Number(float, 0),
    default=30,
    show_default=True,
    metavar="N",
    help="Keep those used in the last N days.",
)
def prune(days: float) -> None:
    """Delete the old sessions of every folder, and old snapshots."""
    with closing(sessions.open_store()) as store:
        deleted = sessions.prune(store, days)
    sessions.prune_snapshots()
    click.echo(f"Deleted {deleted} session{'s' * (deleted != 1)}.")
