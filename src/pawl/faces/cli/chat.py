"""`pawl chat`, which is what `pawl` alone does."""

from pathlib import Path
from typing import Any

import click

from pawl import __version__
from pawl.faces.cli import options
from pawl.faces.terminal.early import Early, short
from pawl.faces.text import one_line


@click.command()
@click.option("-m", "--model", metavar="[PROVIDER/]MODEL", help="The model to use.")
@click.option("--variant", metavar="EFFORT", help="How hard the model reasons, such as low or high.")
@click.option("--agent", metavar="NAME", help="The agent to begin with. `plan` changes nothing.")
@click.option("-c", "--continue", "latest", is_flag=True, help="Go on with this folder's latest session.")
@options.session
@click.option("--fork", is_flag=True, help="Work on a copy of the session that -c or -s names.")
@options.directory
@click.option("--auto", is_flag=True, help="Answer yes to every question but doom_loop. A deny still holds.")
@click.option("--prompt", default="", metavar="TEXT", help="Send this as the first message.")
@click.pass_context
def chat(ctx: click.Context, /, **flags: Any) -> None:
    """Open a conversation. In it, /help lists the commands and keys."""
    if flags["fork"] and not (flags["latest"] or flags["session"]):
        ctx.fail("--fork copies a stored session. Name one with --continue or --session ID.")
    with Early(_banner(flags["directory"])) as early:
        from pawl.faces.terminal.opening import Flags, converse

        ctx.exit(converse(early, Flags(**flags)))


def _banner(directory: Path) -> str:
    place = one_line(short(directory.resolve()))
    return f"{click.style('pawl', bold=True)} {click.style(f'{__version__} · {place}', dim=True)}\n\n"
