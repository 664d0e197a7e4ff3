"""`pawl doctor`."""

import asyncio
from pathlib import Path

import click

from pawl.app.checkup import check_all
from pawl.app.checkup.finding import Finding, State
from pawl.faces.cli import options
from pawl.faces.text import one_line

COLOURS: dict[State, str | None] = {"ok": "green", "off": None, "warn": "yellow", "fail": "red"}


@click.command()
@click.option("-m", "--model", metavar="[PROVIDER/]MODEL", help="The model to try, in place of the default.")
@options.directory
@click.pass_context
def doctor(ctx: click.Context, model: str | None, directory: Path) -> None:
    """Check the config, keys, model, Git, sandbox, journal and servers. Exits with 1 if a check fails.

    The model gets one request of a few tokens. Each server is started, and ended again.
    """

    async def examine() -> list[State]:
        return [show(finding) async for finding in check_all(directory, model)]

    ctx.exit(int("fail" in asyncio.run(examine())))


def show(finding: Finding) -> State:
    state = click.style(f"{finding.state:4}", fg=COLOURS[finding.state])
    click.echo(f"{state}  {one_line(finding.subject):16}  {one_line(finding.text, 1_000)}")
    return finding.state
