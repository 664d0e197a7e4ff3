"""The flags of `pawl run`."""

from pathlib import Path

import click
from msgspec import Struct

from pawl.faces.cli import options
from pawl.runtime.budget import Limits


class Flags(Struct, frozen=True, kw_only=True):
    words: tuple[str, ...]
    files: tuple[Path, ...]
    command: str | None
    model: str | None
    variant: str | None
    agent: str | None
    latest: bool
    session: str | None
    fork: bool
    title: str
    directory: Path | None
    auto: bool
    max_steps: int | None
    max_cost: float | None
    max_time: float | None
    max_retries: int
    format: str
    schema: Path | None
    thinking: bool
    trace: bool
    attach: str | None
    username: str | None
    password: str | None

    @property
    def resuming(self) -> bool:
        return self.latest or self.session is not None

    @property
    def limits(self) -> Limits:
        return Limits(self.max_steps, self.max_cost, self.max_time)

    def check(self, ctx: click.Context) -> None:
        options.check_fork(ctx)
        if self.attach is None and (self.username or self.password):
            ctx.fail("-u and -p are for the server that --attach names. A prompt needs no flag.")
        for name in ("max_steps", "max_cost", "max_time", "max_retries", "schema", "trace") if self.attach else ():
            if ctx.get_parameter_source(name) != click.core.ParameterSource.DEFAULT:
                ctx.fail(f"--{name.replace('_', '-')} cannot be sent to a server. Drop it, or drop --attach.")


def _ignored(name: str, why: str, *, is_flag: bool = False) -> click.Option:
    """One of opencode's flags. A script that has it still works."""

    def warn(ctx: click.Context, option: click.Parameter, value: object) -> None:
        if value and not ctx.resilient_parsing:
            click.echo(f"{name} is ignored: {why}.", err=True)

    return click.Option([name], is_flag=is_flag, hidden=True, expose_value=False, callback=warn)


def _refused(names: list[str], why: str) -> click.Option:
    """Another agent's flag, without which the run would not be the one that was meant."""

    def refuse(ctx: click.Context, option: click.Parameter, value: bool) -> None:
        if value and not ctx.resilient_parsing:
            ctx.fail(why)

    return click.Option(names, is_flag=True, hidden=True, expose_value=False, callback=refuse)


FOREIGN: list[click.Parameter] = [
    _ignored("--share", "pawl uploads no session. `pawl export` prints one", is_flag=True),
    _ignored("--port", "`pawl run` starts no server. `pawl serve` does"),
    _ignored("--print-logs", "pawl keeps no log. --trace shows each event", is_flag=True),
    _ignored("--log-level", "pawl keeps no log. --trace shows each event"),
    click.Option(["--pure"], is_flag=True, hidden=True, expose_value=False),  # pawl never loads plugins.
    _refused(["-i", "--interactive"], "`pawl run` holds no conversation. For one, use `pawl` alone."),
    _refused(["--json"], "There is no --json. Use `--format json` for an event a line, or --schema for a JSON answer."),
]

_PATH = click.Path(readable=False, path_type=Path)  # Checked later: it starts from --dir, or is on the server.

run_options = options.together(
    click.argument("words", metavar="[PROMPT]...", nargs=-1),
    click.option(
        "-f", "--file", "files", type=_PATH, multiple=True, help="Attach a text, image or PDF. It can be repeated."
    ),
    click.option(
        "--command",
        metavar="NAME",
        shell_complete=options.names_in("command"),
        help="Run this command, with the prompt as its arguments.",
    ),
    options.model_and_agent,
    options.stored,
    click.option("--title", default="", help="A name for the session."),
    click.option("--dir", "directory", type=_PATH, metavar="DIRECTORY", help="Work in this folder."),
    options.auto,
    options.limits,
    click.option(
        "--format", type=click.Choice(["default", "json"]), default="default", help="`json` prints an event a line."
    ),
    click.option("--schema", type=_PATH, metavar="FILE", help="Print only a JSON answer that fits this JSON Schema."),
    click.option("--thinking", is_flag=True, help="Show the model's reasoning."),
    click.option("--trace", is_flag=True, help="Print each wire event, processor event, call transition and verdict."),
    click.option("--attach", metavar="URL", help="Have a running `pawl serve` do the work."),
    click.option("-u", "--username", metavar="NAME", help="For --attach. Default: $PAWL_SERVER_USERNAME."),
    click.option("-p", "--password", metavar="WORD", help="For --attach. Default: $PAWL_SERVER_PASSWORD."),
)
