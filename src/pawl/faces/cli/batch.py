"""`pawl batch`."""

import asyncio
from collections.abc import Coroutine
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from pawl.faces.batch.progress import Progress
from pawl.faces.batch.results import Format, ResultsFile
from pawl.faces.batch.tasks import read_tasks
from pawl.faces.cli import fleet, options, worker
from pawl.faces.cli.numbers import POSITIVE, Number
from pawl.faces.cli.outbox import Outbox
from pawl.faces.cli.signals import on_signal
from pawl.faces.describe import EXIT_CODES

FLEET_ONLY = ("postgres", "queue", "batch_id", "takeover", "detach", "cancel")
LOCAL_ONLY = ("jobs", "work_dir")


@click.command()
@click.argument("tasks_file", metavar="TASKS", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("-o", "--out", required=True, type=click.Path(path_type=Path), help="The file of results.")
@click.option("--format", "form", type=click.Choice(["pawl", "swe-bench"]), default="pawl", help="How to write them.")
@worker.jobs
@options.model_and_agent
@options.auto
@click.option("--max-cost", type=POSITIVE, metavar="DOLLARS", help="Stop when the whole batch has cost this much.")
@click.option("--max-steps", type=Number(int, 1), metavar="N", help="Stop each task after so many replies.")
@click.option("--max-time", type=POSITIVE, metavar="SECONDS", help="Stop each task after this long.")
@worker.work_dir
@click.option("--temporal", metavar="ADDRESS", help="Run the tasks on the workers of this Temporal server.")
@fleet.postgres
@fleet.queue
@click.option("--detach", is_flag=True, help="Submit the tasks and leave.")
@click.option("--cancel", is_flag=True, help="Stop the batch's tasks on the workers.")
@click.option("--batch", "batch_id", metavar="ID", help="Attach to this batch, from any machine.")
@click.option(
    "--takeover",
    type=Number(float, 2, 3600),
    default=5,
    show_default=True,
    metavar="SECONDS",
    help="Give a task to another worker after this much silence.",
)
@click.pass_context
def batch(
    ctx: click.Context,
    /,
    tasks_file: Path,
    out: Path,
    form: Format,
    jobs: int,
    auto: bool,
    max_cost: float | None,
    work_dir: Path | None,
    temporal: str | None,
    postgres: str | None,
    queue: str,
    detach: bool,
    cancel: bool,
    batch_id: str | None,
    takeover: float,
    **defaults: Any,
) -> None:
    """Do many tasks at once, each in a working copy of its own.

    TASKS has a JSON object on each line, or is a file of SWE-bench instances. Each result is a line with the task's
    patch. The same command again skips the tasks that have ended, and goes on with the rest. A task's own
    `model`, `variant`, `agent`, `max_steps` and `max_time` outrank the options.

    \b
      {"id": "a", "repo": "../app", "prompt": "Fix the flaky test.", "check": "make test"}

    \b
    Exit codes: 0 every task ended, 1 an error, 2 usage, 5 --max-cost reached,
                130 interrupted.
    """
    on_fleet = temporal is not None
    _check_usage(ctx, on_fleet=on_fleet)
    tasks = read_tasks(tasks_file, {name: value for name, value in defaults.items() if value}, local=not on_fleet)
    with closing(ResultsFile(out, form)) as results, closing(Outbox()) as outbox:
        results.identify(batch_id, "fleet" if on_fleet else "local")
        progress = Progress(tasks, results, outbox, max_cost)
        if len(progress.pending) < len(tasks):
            progress.say(f"{len(tasks) - len(progress.pending)} of {len(tasks)} have their result in {out} already.")
        if temporal is None:
            from pawl.faces.batch.local import LocalBatch

            work = LocalBatch(results, worker.work_folder(work_dir), progress, auto=auto).run(jobs)
        else:
            with fleet.needing_the_extra():
                from pawl.faces.fleet.submitter import Settings, Submitter

            submitter = Submitter(results, Settings(temporal, postgres, queue, auto, takeover), progress)
            work = submitter.cancel() if cancel else submitter.run(watch=not detach)
        interrupted = asyncio.run(_watched(work, progress))
        if not interrupted and (detach or cancel):
            return
        progress.say(progress.summary(), None)
        code, advice = _ending(progress, interrupted, on_fleet=on_fleet)
        if advice:
            progress.say(advice, "yellow")
    ctx.exit(code)


def _check_usage(ctx: click.Context, *, on_fleet: bool) -> None:
    for param in ctx.command.params:
        given = ctx.get_parameter_source(param.name or "") == click.ParameterSource.COMMANDLINE
        if given and on_fleet and param.name in LOCAL_ONLY:
            ctx.fail(f"With --temporal, {param.opts[-1]} is for `pawl worker` to set.")
        if given and not on_fleet and param.name in FLEET_ONLY:
            ctx.fail(f"{param.opts[-1]} needs --temporal ADDRESS.")
    if (id := ctx.params["batch_id"]) is not None and not (id.isascii() and id.isalnum() and len(id) <= 64):
        ctx.fail("A batch's id is up to 64 letters and digits.")
    if ctx.params["detach"] and ctx.params["cancel"]:
        ctx.fail("Give --detach or --cancel, not both.")
    if ctx.params["form"] == "swe-bench" and ctx.params["out"].suffix != ".jsonl":
        ctx.fail("SWE-bench reads lines of predictions only from a file whose name ends in .jsonl. Name one for --out.")
    if ctx.params["out"].resolve() == ctx.params["tasks_file"].resolve():
        ctx.fail("--out names the file of tasks. Choose another for the results.")


async def _watched(work: Coroutine[Any, Any, None], progress: Progress) -> bool:
    """Returns whether a signal interrupted the work."""
    task, display = asyncio.create_task(work), asyncio.create_task(progress.show())
    on_signal(task.cancel)
    await asyncio.wait([task])
    display.cancel()
    progress.clear()
    if not task.cancelled():
        task.result()  # Raises what went wrong.
    return task.cancelled()


def _ending(progress: Progress, interrupted: bool, *, on_fleet: bool) -> tuple[int, str]:
    if interrupted and on_fleet:
        return EXIT_CODES["interrupted"], "The workers go on. The same command attaches again, and --cancel stops them."
    if interrupted:
        return EXIT_CODES["interrupted"], "Interrupted. Run the same command to go on."
    if progress.pending and progress.max_cost is not None and progress.cost >= progress.max_cost - 1e-9:
        return EXIT_CODES["max_cost"], f"The limit of ${progress.max_cost:g} was reached. Raise --max-cost to go on."
    if progress.pending or progress.reasons["error"]:
        return 1, "Run the same command to go on with the tasks that failed or were stopped."
    return 0, ""
