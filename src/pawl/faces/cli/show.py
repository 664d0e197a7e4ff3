"""`pawl show`."""

import asyncio
import shutil
from contextlib import closing
from pathlib import Path

import click

from pawl.app import sessions
from pawl.core.errors import PawlError
from pawl.faces.cli import fleet, options
from pawl.faces.report.building import build_report
from pawl.faces.report.contents import Report
from pawl.faces.report.listing import in_full, listing
from pawl.faces.report.page import page
from pawl.faces.report.settings import project_at
from pawl.faces.text import printable


@click.command()
@click.argument("id", metavar="[ID]", required=False)
@options.session
@options.directory
@click.option("--step", metavar="N", help="Show one step in full: its text, and each call's input, output and diff.")
@click.option(
    "--html",
    type=click.Path(dir_okay=False, allow_dash=True),
    metavar="FILE",
    help="Write one page, with a timeline and every step in full.",
)
@click.pass_context
def show(
    ctx: click.Context, id: str | None, session: str | None, directory: Path, step: str | None, html: str | None
) -> None:
    """Explain what a session did, and where its time and money went.

    With no ID, this is the folder's latest. It can be one that is still at work or, with PAWL_POSTGRES set, one
    of a fleet's.
    """
    if step and html:
        ctx.fail("The page has every step in full, so --step does not go with --html.")
    with closing(fleet.store_with(id or session)) as store:
        info = store.info(id or session or sessions.latest(store, directory.resolve()))
        project = project_at(info.directory, lambda text: click.secho(printable(text), fg="yellow", err=True))
        report = asyncio.run(build_report(store, info, project))
    width = shutil.get_terminal_size((120, 0)).columns
    if html:
        _write(report, html)
    elif not step:
        click.echo("\n".join(listing(report, width)))
    elif row := next((row for row in report.rows if row.label == step), None):
        click.echo("\n".join(in_full(row, width)))
    else:
        raise PawlError(f"This session has no step {step}. `pawl show {info.id}` lists those that it has.")


def _write(report: Report, path: str) -> None:
    text = page(report)
    try:
        with click.open_file(path, "w", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise PawlError(f"Cannot write {path}: {error.strerror}. Name a file in a folder of yours.") from None
    if path != "-":
        click.echo(printable(f"Wrote {path}. It holds the session's prompts, output and diffs."), err=True)
