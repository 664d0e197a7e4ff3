"""`pawl export` and `pawl import`."""

from contextlib import closing
from functools import partial
from pathlib import Path
from typing import BinaryIO

import click
import msgspec

from pawl.app import sessions
from pawl.app.pricing import price
from pawl.app.project import Project
from pawl.core.errors import PawlError
from pawl.faces.cli import fleet, options
from pawl.faces.opencode.document import parse
from pawl.faces.opencode.exporting import export_session
from pawl.faces.opencode.importing import import_session
from pawl.faces.report.settings import project_at
from pawl.faces.text import printable

MAX_FILE = 512 * 1024 * 1024


@click.command()
@click.argument("id", metavar="[ID]", required=False)
@options.session
@options.directory
def export(id: str | None, session: str | None, directory: Path) -> None:
    """Print a session as JSON that `pawl import` and `opencode import` take. With no ID, this folder's latest."""
    with closing(fleet.store_with(id or session)) as store:
        id = id or session or sessions.latest(store, directory.resolve())
        project = project_at(store.info(id).directory, lambda text: click.secho(printable(text), fg="yellow", err=True))
        document = export_session(store, id, partial(price, project))
    click.echo(msgspec.json.format(msgspec.json.encode(document), indent=2))


@click.command("import")
@click.argument("file", type=click.File("rb"))
@options.directory
def import_(file: BinaryIO, directory: Path) -> None:
    """Store a session that pawl or opencode exported, as this folder's latest. A FILE of `-` is standard input."""
    if len(data := file.read(MAX_FILE + 1)) > MAX_FILE:
        raise PawlError(f"{file.name} is over {MAX_FILE >> 20} MB, which is the most that can be imported.")
    document = parse(data, file.name)
    with closing(sessions.open_store()) as store:
        id = import_session(store, document, Project(directory))
    click.echo(f"Imported session: {id}")
    click.echo(f'To go on: pawl run --session {id} "PROMPT"', err=True)
