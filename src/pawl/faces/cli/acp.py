"""`pawl acp`."""

import asyncio
import os
import stat
from pathlib import Path

import click


@click.command()
@click.option(
    "--dir",
    "--cwd",
    "directory",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=".",
    help="Where a relative folder of the editor's starts.",
)
@click.option("--login", is_flag=True, help="Run `pawl auth login` instead. An editor does this when pawl has no key.")
@click.pass_context
def acp(ctx: click.Context, directory: Path, login: bool) -> None:
    """Speak the Agent Client Protocol on standard input and output, for Zed, JetBrains, Neovim and other editors.

    The editor starts this command: give it `pawl` as the program and `acp` as the argument.
    """
    if login:
        from pawl.faces.cli import auth

        ctx.invoke(auth.login)
        return
    if not all(stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) for mode in (os.fstat(0).st_mode, os.fstat(1).st_mode)):
        ctx.fail(
            "An editor starts this command, with pipes for its input and output. To talk to pawl here, run `pawl`."
        )
    from pawl.faces.acp.stdio import serve

    asyncio.run(serve(directory))
