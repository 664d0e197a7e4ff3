"""`pawl stats`."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path

import click
import msgspec

from pawl.app import sessions
from pawl.app.folders import project_root
from pawl.faces.cli import options
from pawl.faces.cli.numbers import POSITIVE, Number
from pawl.faces.formatting import count, dollars, duration, percent, plural, table
from pawl.faces.report.stats import Spending, Stats, add_up
from pawl.faces.text import one_line, printable

ALL = 1_000_000


@click.command()
@click.option("--days", type=POSITIVE, metavar="N", help="Count only the last N days.")
@click.option(
    "--project",
    "folder",
    is_flag=False,
    flag_value=".",
    metavar="[FOLDER]",
    help="Count only this project, or the one that FOLDER is in.",
)
@click.option(
    "--models", type=Number(int, 0), is_flag=False, flag_value=ALL, metavar="[N]", help="List the N dearest models."
)
@click.option("--tools", type=Number(int, 0), metavar="N", help="List the N most used tools.")
@options.table_or_json
def stats(days: float | None, folder: str | None, models: int | None, tools: int | None, form: str) -> None:
    """Add up tokens and cost, by model and by tool, over the stored sessions of every folder."""
    under = None if folder is None else Path(folder).resolve()
    if under and under.exists():  # A mistyped name must not stand for the project around it.
        under = project_root(under)
    with closing(sessions.open_store()) as store:
        found = add_up(store, _warn, since=time.time() - days * 86_400 if days else 0.0, under=under)
    for id in found.unreadable:
        _warn(f"Session {id} cannot be read, and is left out.")
    if unpriced := [name for name, model in found.models.items() if model.cost is None]:
        _warn(f"No price is known for {', '.join(unpriced)}. Set the model's `cost` in the config to count it.")
    found.models, found.tools = dict(islice(found.models.items(), models)), dict(islice(found.tools.items(), tools))
    if form == "json":
        click.echo(msgspec.json.encode(found))
    elif found.sessions:
        click.echo("\n".join(_tables(found)))
    else:
        click.echo("No session matches." if days or under else "No sessions yet.", err=True)


def _warn(text: str) -> None:
    click.secho(printable(text), fg="yellow", err=True)


def _tables(found: Stats) -> Iterator[str]:
    nouns = {"subagent": found.subagents, "failed request": found.failed_requests, "compaction": found.compactions}
    work = [plural(found.sessions, "session"), plural(found.prompts, "prompt"), plural(found.steps, "step")]
    yield ", ".join([*work, *(plural(number, noun) for noun, number in nouns.items() if number)])
    if found.stops:
        yield f"Stops: {', '.join(f'{reason} {number:,}' for reason, number in found.stops.items())}"
    if found.total.cost:
        yield f"Cost: {dollars(found.total.cost)}, or {dollars(found.total.cost / found.sessions)} a session"
    models = list(found.models.items())
    if list(found.models.values()) != [found.total]:
        models.append(("Total", found.total))
    yield from _table(("Model", "Requests", "In", "Cached", "Out", "Cost"), [_model(*model) for model in models])
    tools = [
        (one_line(name, 60), f"{t.calls:,}", f"{t.failed:,}", duration(t.seconds)) for name, t in found.tools.items()
    ]
    yield from _table(("Tool", "Calls", "Failed", "Time"), tools)


def _model(name: str, spent: Spending) -> tuple[str, ...]:
    tokens = count(spent.sent), percent(spent.cache_read, spent.sent), count(spent.output)
    return one_line(name, 60), f"{spent.requests:,}", *tokens, dollars(spent.cost)


def _table(headings: tuple[str, ...], rows: Sequence[tuple[str, ...]]) -> Iterator[str]:
    if rows:
        head, *body = table([headings, *rows])
        yield from ("", click.style(head, dim=True), *body)
