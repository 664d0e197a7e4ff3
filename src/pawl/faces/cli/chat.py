"""`pawl chat`, which is what `pawl` alone does."""

from pathlib import Path
from typing import Any

import click

from pawl import __version__
from pawl.faces.cli import options
from pawl.faces.formatting import short
from pawl.faces.terminal.early import Early
from pawl.faces.text import one_line


@click.command()
@options.model_and_agent
@options.stored
@options.directory
@options.auto
@click.option("--prompt", default="", metavar="TEXT", help="Send this as the first message.")
@click.pass_context
def chat(ctx: click.Context, /, **flags: Any) -> None:
    """Open a conversation. In it, /help lists the commands and keys."""
    options.check_fork(ctx)
    with Early(_banner(flags["directory"])) as early:
        from pawl.faces.terminal.start import converse

        ctx.exit(converse(early, **flags))


def _banner(directory: Path) -> str:
    place = one_line(short(directory.resolve()))
    return f"{click.style('pawl', bold=True)} {click.style(f'{__version__} · {place}', dim=True)}\n\n"
