"""`pawl trust`: shows what a project's config would do beyond instructions and stricter rules, and asks."""

import json
import os
import sys
from itertools import groupby
from pathlib import Path

import click

from pawl.app.config.editing import grant_trust, revoke_trust
from pawl.app.config.layers import dotted
from pawl.app.config.loading import Loading
from pawl.app.config.trust import RiskyPart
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
    if not (waiting := Loading(directory, os.environ).untrusted):
        click.echo("Nothing in this project's config waits for trust.")
    while waiting:  # A trusted link can lead to more config.
        _show(waiting, root)
        if not yes and not sys.stdin.isatty():
            click.echo("Nothing was trusted. Run this in a terminal, or pass --yes.", err=True)
            raise SystemExit(NEEDS_A_PERSON)
        if not yes and not click.confirm("Trust all of this?"):
            raise SystemExit(NEEDS_A_PERSON)
        grant_trust(root, waiting)
        click.echo("Trusted. A part that changes will wait again.")
        waiting = Loading(directory, os.environ).untrusted


def _show(parts: list[RiskyPart], root: Path) -> None:
    for (source, reason), alike in groupby(parts, lambda part: (part.source, part.reason)):
        click.secho(_line(f"{source.removeprefix(f'{root}/')} {reason}:"), bold=True)
        for part in alike:
            # As JSON, text cannot start a line of its own, and pass for another part or push one off the screen.
            value = json.dumps(part.value, indent=2 if isinstance(part.value, dict) else None, ensure_ascii=False)
            first, *rest = value.split("\n")
            for line in (f"{dotted(part.key)} = {first}" if part.key else f"-> {first}", *rest):
                click.echo(f"  {_line(line)}")
    click.echo()


def _line(text: str) -> str:
    return printable(text).replace("\n", "\\n")
