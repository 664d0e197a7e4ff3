"""`pawl worker`, and the options that it shares with `pawl batch`."""

import asyncio
from contextlib import closing
from pathlib import Path

import click

from pawl.app.folders import output_folder
from pawl.core.errors import PawlError
from pawl.faces.cli import fleet
from pawl.faces.cli.numbers import Number
from pawl.faces.cli.outbox import Outbox
from pawl.faces.cli.signals import on_signal

jobs = click.option(
    "-j", "--jobs", type=Number(int, 1, 1000), default=8, show_default=True, metavar="N", help="Tasks at once."
)
work_dir = click.option(
    "--work-dir", type=click.Path(file_okay=False, path_type=Path), help="Keep clones and working copies here."
)


@click.command()
@click.option("--temporal", metavar="ADDRESS", help="Temporal's HOST:PORT, if its own settings do not give it.")
@fleet.postgres
@fleet.queue
@jobs
@work_dir
def worker(temporal: str | None, postgres: str | None, queue: str, jobs: int, work_dir: Path | None) -> None:
    """Work on the tasks that `pawl batch --temporal` submits, until stopped.

    Models, keys and rules are this machine's. The namespace, TLS and an API key come from Temporal's own settings: the
    TEMPORAL_* variables, and temporal.toml. On Ctrl-C or SIGTERM the running tasks go to other workers.
    """
    with fleet.needing_the_extra():
        from pawl.faces.fleet.worker import serve

    async def work() -> None:
        on_signal((stop := asyncio.Event()).set)
        await serve(temporal, postgres, queue, jobs, work_folder(work_dir), stop, outbox.err)

    with closing(Outbox()) as outbox:
        asyncio.run(work())


def work_folder(asked: Path | None) -> Path:
    """Not in the cache, which any command may write, nor in the data folder, which none may read."""
    folder = asked or output_folder().with_name("batches")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise PawlError(f"{folder} cannot be made: {error.strerror}. Choose another with --work-dir.") from None
    return folder
