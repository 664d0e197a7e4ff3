"""`pawl permission explain`: shows which rule decides a command, and where it was set."""

from pathlib import Path

import click

from pawl.app.project import Project
from pawl.core.permissions import Need
from pawl.faces.cli import options
from pawl.faces.text import printable

COLOURS = {"deny": "red", "ask": "yellow", "allow": "green"}  # The strictest first.


@click.group()
def permission() -> None:
    """Look into the permission rules."""


@permission.command()
@click.argument("command")
@options.directory
@click.option(
    "--agent",
    metavar="NAME",
    shell_complete=options.names_in("agent"),
    help="Judge by this agent's rules, such as those of `plan`.",
)
@click.option("--unsandboxed", is_flag=True, help="Judge a request to run it outside the sandbox.")
def explain(command: str, directory: Path, agent: str | None, unsandboxed: bool) -> None:
    """Show what pawl would do with the shell command COMMAND in this folder, and why. Nothing is run.

    Each command in the line is judged, and each file that it touches. The strictest finding wins: deny, then ask.
    """
    project = Project(directory)
    guard, need = project.guard(project.agent(agent)), Need("bash", command, unconfined=unsandboxed)
    ruling = guard.judge([need])
    _show(ruling.action, ruling.reason or "No rule stands in its way.")
    if ruling.always:
        click.echo(printable(f'"Always" would allow {ruling.permission}: {", ".join(ruling.always)}'))
    click.echo("\nOf these findings, the strictest wins:")
    findings = dict.fromkeys((finding.action, finding.clause) for finding in guard.findings(need))
    for action, reason in sorted(findings, key=lambda finding: list(COLOURS).index(finding[0])):
        _show(action, reason, indent="  ")


def _show(action: str, reason: str, indent: str = "") -> None:
    click.echo(f"{indent}{click.style(f'{action:5}', fg=COLOURS[action], bold=True)}  {printable(reason)}")
