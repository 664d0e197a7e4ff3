"""`pawl auth`."""

import asyncio
import os
import sys
from pathlib import Path

import click

from pawl.app.config.credentials import stored_keys
from pawl.app.config.editing import remove_key
from pawl.app.config.notices import Notices
from pawl.app.project import Project
from pawl.app.providers.keys import keys_of
from pawl.app.providers.table import ALIASES, PROVIDERS
from pawl.core.errors import ConfigError
from pawl.faces.formatting import short
from pawl.faces.terminal.credentials import Login, provider_named
from pawl.faces.terminal.early import Early
from pawl.faces.text import printable


@click.group()
def auth() -> None:
    """Store, list and remove providers' keys."""


@auth.command()
@click.argument("provider", default="")
@click.option("--no-check", is_flag=True, help="Store a key that is piped in without trying it.")
@click.pass_context
def login(ctx: click.Context, provider: str, no_check: bool) -> None:
    """Pick a provider or a local server, check that it answers, and store its key.

    With PROVIDER, the key may be piped in.
    """
    project = Project(Path.cwd())
    if os.isatty(0):
        ctx.exit(_ask(project, provider))
    if not provider:
        ctx.fail("Name the provider whose key is piped in, as in `pawl auth login anthropic`.")
    piped = Login(project, provider_named(provider, project))
    if piped.is_server:
        ctx.fail(f"`{piped.id}` needs an address and a model too. Run this in a terminal.")
    piped.key = sys.stdin.buffer.read().decode("utf-8-sig", "replace").strip()
    if not piped.key:
        raise ConfigError("No key was piped in. Pipe one in, or run this in a terminal.")
    checked = "" if no_check else f"{asyncio.run(piped.check())} answers. "
    click.echo(printable(f"{checked}{piped.store()} {piped.outranked()}".strip()))


@auth.command("list")
def list_() -> None:
    """List the providers that have a key, and where each is set. The keys are never shown."""
    sources = _sources(Project(Path.cwd()))
    for id, (used, *others) in sources.items():
        unused = f"  (not used: {', '.join(others)})" if others else ""
        click.echo(printable(f"{id:<{max(map(len, sources))}}  {used}{unused}"))
    if not sources:
        click.echo("No provider has a key. `pawl auth login` stores one.", err=True)


@auth.command()
@click.argument("provider")
def logout(provider: str) -> None:
    """Remove the key that pawl has stored for a provider."""
    removed = next((id for id in (provider, ALIASES.get(provider, provider)) if remove_key(id)), None)
    left = _sources(Project(Path.cwd())).get(removed or ALIASES.get(provider, provider))
    elsewhere = f"It still has a key in {left[0]}." if left else ""
    if not removed:
        raise ConfigError(f"pawl has stored no key for `{provider}`. {elsewhere or '`pawl auth list` shows the keys.'}")
    click.echo(printable(f"Removed the key for {removed}. {elsewhere}".strip()))


def _sources(project: Project) -> dict[str, list[str]]:
    """By provider, the one in use first."""
    config, stored = project.config, stored_keys(project.env, Notices(project.root))
    found = {id: keys_of(id, config, project.env) for id in (*PROVIDERS, *config.provider, *stored)}
    return {
        id: [short(Path(stored[id][1])) if source == "auth.json" else source for source in keys]
        for id, keys in found.items()
        if keys
    }


def _ask(project: Project, provider: str) -> int:
    with Early() as early:
        from pawl.faces.terminal.login import log_in
        from pawl.faces.terminal.screen import Screen

        async def work(screen: Screen) -> None:
            if not await log_in(screen, project, provider):
                raise click.Abort

        async def main() -> int:
            screen = Screen(early.hand_over())
            return await screen.run(lambda: work(screen))

        return asyncio.run(main())
