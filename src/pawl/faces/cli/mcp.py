"""`pawl mcp`."""

import asyncio
import re
from pathlib import Path
from typing import Any

import click

from pawl.app.checkup.links import check_mcp
from pawl.app.config.editing import add_setting
from pawl.app.features.mcp import address_of
from pawl.app.project import Project
from pawl.core.errors import ConfigError, PawlError
from pawl.faces.cli import options
from pawl.faces.cli.doctor import show
from pawl.faces.text import printable
from pawl.links.child import LinkError
from pawl.links.mcp.listing import Address


@click.group()
def mcp() -> None:
    """List and add MCP servers, and log in to them."""


@mcp.command("list")
@options.directory
def list_(directory: Path) -> None:
    """Connect to each server, and show how it stands. Exits with 1 if one fails."""
    project = Project(directory)
    for notice in project.config.notices:
        click.secho(printable(notice), fg="yellow", err=True)
    if not project.config.mcp:
        click.echo("No MCP servers. Add one with `pawl mcp add`.", err=True)
    _report(project)


mcp.add_command(click.Command("ls", callback=list_.callback, params=list_.params, hidden=True))


def _pairs(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    found = [re.fullmatch(r"([\w.-]+)(?:=|: *)([^\0\r\n]*)", value) for value in values]
    if not all(found):
        raise click.BadParameter("Write it as NAME=VALUE, on one line.")
    return {pair[1]: pair[2] for pair in found if pair}


@mcp.command()
@click.argument("name")
@click.argument("command", metavar="[-- COMMAND...]", nargs=-1)
@click.option("--url", metavar="URL", help="The address of a remote server.")
@click.option("--env", metavar="NAME=VALUE", multiple=True, callback=_pairs, help="A variable for a local server.")
@click.option("--header", metavar="NAME=VALUE", multiple=True, callback=_pairs, help="A header for a remote server.")
def add(name: str, command: tuple[str, ...], url: str | None, env: dict[str, str], header: dict[str, str]) -> None:
    """Add a server to your own pawl.json. Write {env:NAME} in a value to keep a key out of the file.

    \b
    pawl mcp add files -- npx -y @modelcontextprotocol/server-filesystem .
    pawl mcp add docs --url https://example.com/mcp --header 'Authorization=Bearer {env:DOCS_KEY}'
    """
    if not re.fullmatch(r"[A-Za-z0-9_-]+", name):
        raise click.UsageError("A server's name may hold only letters, digits, - and _.")
    if len(command) == 1 and not url and re.match("https?://", command[0]):
        url, command = command[0], ()
    if bool(command) == bool(url):
        raise click.UsageError("Give either the server's command, after --, or its --url.")
    if url and not re.match(r"https?://[^/\s]", url):
        raise click.UsageError("--url must begin with https:// or http://.")
    if (url and env) or (command and header):
        raise click.UsageError("--env goes with a command, and --header with a --url.")
    server: dict[str, Any] = (
        {"type": "remote", "url": url, "headers": header}
        if url
        else {"type": "local", "command": list(command), "environment": env}
    )
    path = add_setting("mcp", name, {key: value for key, value in server.items() if value})
    click.echo(f"Added {name} to {printable(str(path))}. `pawl mcp list` tries it.")


@mcp.command()
@click.argument("name")
@options.directory
def auth(name: str, directory: Path) -> None:
    """Log in to a remote server, in a browser."""
    from pawl.links.mcp.login import log_in

    project = Project(directory)

    def tell(url: str) -> None:
        click.echo(f"Waiting for you to log in. If no browser opens, go to:\n{printable(url)}", err=True)

    try:
        asyncio.run(log_in(_remote(project, name), project.child_env, tell))
    except LinkError as error:
        raise PawlError(f"The MCP server {name} {error}.") from None
    click.echo(f"Logged in to {name}.")
    _report(project, name)


@mcp.command()
@click.argument("name")
@options.directory
def logout(name: str, directory: Path) -> None:
    """Delete a server's tokens, and ask it to revoke them."""
    from pawl.links.mcp.oauth import log_out

    had = asyncio.run(log_out(_remote(Project(directory), name)))
    click.echo(f"Logged out of {name}." if had else f"You were not logged in to {name}.")


def _remote(project: Project, name: str) -> Address:
    address = address_of(project, name)
    if not address.login:
        raise ConfigError(f"{name} has no login: it is local, or has an Authorization header, or its `oauth` is false.")
    return address


def _report(project: Project, *names: str) -> None:
    if "fail" in [show(finding) for finding in asyncio.run(check_mcp(project, *names))]:
        raise SystemExit(1)
