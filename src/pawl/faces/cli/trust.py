"""`pawl trust`: shows what a project's config would do beyond instructions and stricter rules, and asks."""

import json
import os
import sys
from pathlib import Path

import click

from pawl.app.config.loading import Loading
from pawl.app.config.tables import dotted
from pawl.app.config.trust import Part, grant_trust, revoke_trust
from pawl.app.folders import project_root
from pawl.faces.cli import options
from pawl.faces.text import printable

NEEDS_A_PERSON = 3


@click.command()
@options.directory
@click.option("--yes", is_flag=True, help="Trust them without asking.")
@click.option("--revoke", is_flag=True, help="Take back all trust in this project.")
def trust(directory: Path, yes: bool, revoke: bool) -> None:
    """Review the parts of this project's config that wait for your trust."""
    directory = directory.resolve()
    root = project_root(directory)
    if yes and revoke:
        raise click.UsageError("Give --yes or --revoke, not both.")
    if revoke:
        click.echo("Trust is revoked." if revoke_trust(root) else "Nothing in this project was trusted.")
        return
    if not (held := Loading(directory, os.environ).held):
        click.echo("Nothing in this project's config waits for trust.")
    while held:  # A trusted link can lead to more config.
        _show(held, root)
        if not yes and not sys.stdin.isatty():
            click.echo("Nothing was trusted. Run this in a terminal, or pass --yes.", err=True)
            raise SystemExit(NEEDS_A_PERSON)
        if not yes and not click.confirm("Trust all of this?"):
            raise SystemExit(NEEDS_A_PERSON)
        grant_trust(root, held)
        click.echo("Trusted. A part that changes will wait again.")
        held = Loading(directory, os.environ).held


def _show(parts: list[Part], root: Path) -> None:
    heading = None
    for part in parts:
        if heading != (heading := f"{part.source.removeprefix(f'{root}/')} {part.reason}:"):
            click.secho(_line(heading), bold=True)
        # As JSON, text cannot start a line of its own, and pass for another part or push one off the screen.
        value = json.dumps(part.value, indent=2 if isinstance(part.value, dict) else None, ensure_ascii=False)
        first, *rest = value.split("\n")
        for line in (f"{dotted(part.key)} = {first}" if part.key else f"-> {first}", *rest):
            click.echo(f"  {_line(line)}")
    click.echo()


def _line(text: str) -> str:
    return printable(text).replace("\n", "\\n")
