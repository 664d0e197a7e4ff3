"""`pawl config`: the merged settings, each with its source."""

import json
import os
from pathlib import Path

import click

from pawl.app.config.builtin import BUILT_IN
from pawl.app.config.layers import dotted
from pawl.app.config.loading import Loading
from pawl.app.config.report import Report, json_schema, report
from pawl.faces.cli import options
from pawl.faces.text import one_line, printable

_PROSE = ("prompt", "template", "description")


@click.command()
@options.directory
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text", help="How to print it.")
@click.option("--schema", is_flag=True, help="Print the JSON Schema of pawl.json instead.")
def config(directory: Path, form: str, schema: bool) -> None:
    """Show the merged config, and where each value was set. Keys are masked."""
    if schema:
        click.echo(json.dumps(json_schema(), indent=2))
        return
    found = report(Loading(directory, os.environ))
    if form == "json":
        click.echo(json.dumps(found.as_json(), indent=2))
    else:
        _show(found)


def _show(found: Report) -> None:
    def row(text: str, source: str, width: int = 2000) -> None:
        click.echo(one_line(text, width) + click.style(f"  # {one_line(source, 1000)}", dim=True))

    for key, value, source in sorted(found.values, key=lambda entry: entry[2] == BUILT_IN.source):
        row(f"{dotted(key)} = {json.dumps(value, ensure_ascii=False)}", source, 100 if key[-1] in _PROSE else 2000)
    for agent, rules in found.rules.items():
        click.secho(
            f"\nRules{f' of {one_line(agent)}' if agent else ''}, of which the last that matches wins:", bold=True
        )
        for rule in rules:
            row(f'{rule.permission} "{rule.pattern}": {"exempt" if rule.waiver else rule.action}', rule.source)
    for title, entries in (("Skills", found.skills), ("Stored keys", found.keys)):
        if entries:
            click.secho(f"\n{title}:", bold=True)
        for name, source in entries.items():
            row(name, source)
    if found.instructions:
        click.secho("\nInstructions:", bold=True)
    for path in found.instructions:
        click.echo(one_line(path, 1000))
    for notice in found.notices:
        click.echo(printable(notice), err=True)
