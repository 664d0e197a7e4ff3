"""`pawl diff`, `pawl undo` and `pawl redo`."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import closing
from pathlib import Path
from typing import TypeVar

import click

from pawl.app import sessions
from pawl.app.agent import Agent
from pawl.app.project import Project
from pawl.app.session import AgentSession
from pawl.core.errors import SessionBusy
from pawl.faces import describe
from pawl.faces.cli import options
from pawl.faces.text import one_line, printable
from pawl.runtime.undo import Diff, Reverted
from pawl.runtime.undo import diff as diff_of
from pawl.workspace.paths import shown

T = TypeVar("T")
COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@click.command()
@options.session
@options.directory
@click.option("--all", "whole", is_flag=True, help="Show the whole session's changes.")
def diff(session: str | None, directory: Path, whole: bool) -> None:
    """Show what the last turn of this folder's latest session changed."""
    try:
        changes = _with_session(session, directory, lambda opened: opened.diff(whole=whole))
    except SessionBusy:
        changes = asyncio.run(_diff_so_far(session, directory, whole))
    patch = "".join(file.patch for file in changes.files)
    if os.isatty(1):
        lines = printable(patch).splitlines(keepends=True)
        patch = "".join(click.style(line, fg=COLOURS[line[0]]) if line[0] in COLOURS else line for line in lines)
    click.echo(patch.encode(errors="replace"), nl=False)  # Bytes, unchanged, so that `git apply` takes them.
    for path in changes.skipped:
        click.echo(printable(f"Not covered by snapshots: {path}"), err=True)
    if not changes.files and not changes.skipped:
        click.echo(f"No file was changed in {'this session' if whole else 'the last turn'}.", err=True)


@click.command()
@options.session
@options.directory
@click.option(
    "--all", "uncertain", is_flag=True, help="Also take back changes made around a crash, which may be yours."
)
def undo(session: str | None, directory: Path, uncertain: bool) -> None:
    """Take back the last turn of this folder's latest session: its files and its conversation.

    A file that you have changed since, or a new folder that holds other files, is left alone and named, and the exit
    code is then 1. Git's commits, branches and index stay as they are.
    """
    _report("Undid", _with_session(session, directory, lambda opened: opened.undo(uncertain=uncertain)))


@click.command()
@options.session
@options.directory
def redo(session: str | None, directory: Path) -> None:
    """Bring back the turn that was last undone."""
    _report("Redid", _with_session(session, directory, lambda opened: opened.redo()))


def _with_session(id: str | None, directory: Path, act: Callable[[AgentSession], Awaitable[T]]) -> T:
    async def work() -> T:
        async with Agent(directory=directory).session(id, latest=True) as session:
            return await act(session)

    return asyncio.run(work())


async def _diff_so_far(id: str | None, directory: Path, whole: bool) -> Diff:
    """Reads a session that another pawl has open."""
    with closing(sessions.open_store()) as store:
        id = id or sessions.latest(store, directory.resolve())
        entries, snapshots = store.entries(id), Project(Path(store.info(id).directory)).snapshots()
    try:
        return await diff_of(entries, snapshots, whole)
    finally:
        if snapshots:
            await snapshots.close()


def _report(verb: str, reverted: Reverted) -> None:
    click.echo(f'{verb} "{one_line(reverted.prompt.text, 80)}"')
    for done, what in describe.reverted(reverted, lambda path: shown(path, os.getcwd())):
        click.secho(printable(f"  {done:8}  {what}"), fg="yellow" if done == "left" else None)
    for prompt in reverted.unsent:
        click.echo(printable(describe.unsent(prompt)))
    if reverted.left:
        raise click.exceptions.Exit(1)
