"""`pawl models`."""

import asyncio
from pathlib import Path

import click

from pawl.app.project import Project
from pawl.app.providers import list_models
from pawl.core.errors import ConfigError
from pawl.faces.cli import options
from pawl.faces.text import one_line


@click.command()
@click.argument("provider", required=False)
@options.directory
def models(provider: str | None, directory: Path) -> None:
    """List the models of each provider that is set up, or of PROVIDER, as --model takes them."""
    project = Project(directory)
    if not (names := asyncio.run(list_models(project.config, project.env, provider))):
        raise ConfigError(
            f"`{provider}` lists no model. Check that it is enabled, and has a key or a running server."
            if provider
            else "No provider is set up. Store a key with `pawl auth login`, or try a local one: `pawl models ollama`."
        )
    click.echo("\n".join(one_line(name, 300) for name in names))
