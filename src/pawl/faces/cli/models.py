"""`pawl models`."""

import asyncio
from pathlib import Path

import click
from msgspec.structs import replace

from pawl.app.providers import list_models
from pawl.app.providers.table import ALIASES, PROVIDERS
from pawl.app.wiring import Project
from pawl.core.errors import ConfigError
from pawl.faces.cli import options
from pawl.faces.text import one_line


@click.command()
@click.argument("provider", required=False)
@options.directory
def models(provider: str | None, directory: Path) -> None:
    """List the models of each provider that is set up, or of PROVIDER, as --model takes them."""
    project = Project(directory)
    config = project.config
    if provider:
        id = provider if provider in config.provider else ALIASES.get(provider, provider)
        if id not in (known := dict.fromkeys([*config.provider, *PROVIDERS])):
            raise ConfigError(f"There is no provider named `{provider}`. The providers are: {', '.join(known)}.")
        enabled = [id] if config.enabled_providers is None or id in config.enabled_providers else []
        # No other provider is asked, and a local server counts as set up once it is named.
        config = replace(config, enabled_providers=enabled, model=f"{id}/")
    if not (names := asyncio.run(list_models(config, project.env))):
        raise ConfigError(
            f"`{provider}` lists no model. Check that it is enabled, and has a key or a running server."
            if provider
            else "No provider is set up. Store a key with `pawl auth login`, or try a local one: `pawl models ollama`."
        )
    click.echo("\n".join(one_line(name, 300) for name in names))
