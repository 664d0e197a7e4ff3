"""Options that several commands share."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import click

from pawl.core.errors import PawlError
from pawl.core.retry import MAX_RETRIES
from pawl.faces.cli.numbers import POSITIVE, Number

F = TypeVar("F", bound=Callable[..., Any])


def together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def names_in(table: str) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    """Completes the name of an agent or a command."""

    def complete(ctx: click.Context, parameter: click.Parameter, start: str) -> list[str]:
        from pawl.app.project import Project

        with suppress(PawlError):
            names = getattr(Project(ctx.params.get("directory") or Path()).config, table)
            return [name for name in names if name.startswith(start) and name.isprintable()]
        return []

    return complete


directory = click.option(
    "--dir",
    "directory",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=".",
    help="Work in this folder.",
)
session = click.option("-s", "--session", metavar="ID", help="Use this stored session.")
table_or_json = click.option(
    "--format", "form", type=click.Choice(["table", "json"]), default="table", help="How to print them."
)
stored = together(
    click.option("-c", "--continue", "latest", is_flag=True, help="Go on with this folder's latest session."),
    session,
    click.option("--fork", is_flag=True, help="Work on a copy of the session that -c or -s names."),
)
model_and_agent = together(
    click.option("-m", "--model", metavar="[PROVIDER/]MODEL", help="The model to use."),
    click.option("--variant", metavar="EFFORT", help="How hard the model reasons, such as low or high."),
    click.option(
        "--agent", metavar="NAME", shell_complete=names_in("agent"), help="The agent to use. `plan` changes nothing."
    ),
)
auto = together(
    click.option("--auto", is_flag=True, help="Answer yes to every question but a loop's. A deny still holds."),
    click.option("--yolo", "--dangerously-skip-permissions", "auto", is_flag=True, hidden=True),
)
limits = together(
    click.option("--max-steps", type=Number(int, 1), metavar="N", help="Stop after so many replies."),
    click.option("--max-cost", type=POSITIVE, metavar="DOLLARS", help="Stop when the run has cost this much."),
    click.option("--max-time", type=POSITIVE, metavar="SECONDS", help="Stop after this long."),
    click.option(
        "--max-retries",
        type=Number(int, 0),
        default=MAX_RETRIES,
        show_default=True,
        metavar="N",
        help="Retries for each step.",
    ),
)


def check_fork(ctx: click.Context) -> None:
    """For a command that has the `stored` options."""
    if ctx.params["fork"] and not (ctx.params["latest"] or ctx.params["session"]):
        ctx.fail("--fork copies a stored session. Name one with --continue or --session ID.")
