"""`pawl serve`."""

import asyncio
import errno
import os
import secrets
import shlex
import socket
from contextlib import closing
from pathlib import Path

import click

from pawl.app import sessions
from pawl.core.errors import PawlError
from pawl.faces.cli import options
from pawl.faces.cli.numbers import Number
from pawl.faces.cli.signals import on_signal
from pawl.faces.server import CREDENTIALS, USERNAME, credential
from pawl.faces.server.app import serving
from pawl.faces.server.door import LOOPBACK
from pawl.faces.server.hub import Hub

USUAL_PORT = 4096


@click.command()
@click.option(
    "--port",
    type=Number(int, 0, 65535),
    metavar="N",
    help=f"0 is any free port. Default: {USUAL_PORT}, or any if that is taken.",
)
@click.option(
    "--hostname", type=click.Choice(LOOPBACK), default=LOOPBACK[0], help="Which loopback address to listen on."
)
@click.option("--cors", "origins", metavar="ORIGIN", multiple=True, help="Let this web page call. It can be repeated.")
@options.directory
def serve(port: int | None, hostname: str, origins: tuple[str, ...], directory: Path) -> None:
    """Serve opencode's HTTP API, for its terminal UI, its SDK and `pawl run --attach`.

    The password is $PAWL_SERVER_PASSWORD or $OPENCODE_SERVER_PASSWORD, or else a new one that is printed. To reach it
    from another machine, use a tunnel, such as `ssh -L 4096:127.0.0.1:4096 HOST`.
    """
    username, chosen = credential("USERNAME") or USERNAME, credential("PASSWORD")
    password = chosen or secrets.token_hex(16)
    for name in CREDENTIALS:  # With the password, a command of the model's could approve its own calls.
        os.environ.pop(name, None)
    with closing(sessions.open_store()) as store:
        hub = Hub(store, directory)
        configured = hub.folder(hub.directory).project.config.server.port or None  # In opencode's config, 0 is unset.
        listening = _listen(hostname, configured if port is None else port)
        url = f"http://{'[::1]' if ':' in hostname else hostname}:{listening.getsockname()[1]}"

        async def work() -> None:
            async with serving(hub, listening, username, password, [origin.rstrip("/") for origin in origins]):
                on_signal((stop := asyncio.Event()).set)
                click.echo(f"pawl server listening on {url}")
                if not chosen:
                    user = [] if username == USERNAME else ["--username", username]
                    click.echo(f"To attach: {shlex.join(['opencode', 'attach', url, *user, '--password', password])}")
                await stop.wait()

        asyncio.run(work())


def _listen(hostname: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in hostname else socket.AF_INET
    try:
        return socket.create_server((hostname, USUAL_PORT if port is None else port), family=family, backlog=1024)
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            cause = os.strerror(error.errno or 0)
            raise PawlError(f"Cannot listen on {hostname}: {cause}. Choose another --hostname or --port.") from None
        if port is not None:
            raise PawlError(f"Port {port} is taken. Choose another with --port.") from None
    return _listen(hostname, 0)
