"""The tool for commands that live on between calls."""

import asyncio
from typing import Annotated, Literal

from msgspec import Meta, Struct

from pawl.core.errors import ToolFailure
from pawl.ports import Context, Intent, Output
from pawl.tools.base import TypedTool
from pawl.tools.bash import MAX_MS, report
from pawl.workspace.shell import Shell


class Args(Struct, frozen=True):
    action: Literal["list", "read", "stop"]
    id: int | None = None
    wait: Annotated[int | None, Meta(description="Before reading, wait up to this many ms for it to end.")] = None


class Job(TypedTool[Args]):
    """List background jobs, read one's new output, or stop one with all its processes."""

    name = "job"
    arguments = Args

    def __init__(self, shell: Shell) -> None:
        self._shell = shell

    def intent(self, args: Args) -> Intent:
        if args.action == "list":
            return Intent("read", "list")
        # Reading uses the output up, so like a write it must not start in a reply that may yet be dropped.
        return Intent("write", f"{args.action} {args.id}", paths=(), timeout=None)

    async def run(self, args: Args, context: Context) -> Output:
        if args.action == "list":
            jobs = self._shell.jobs.list()
            lines = (f"{job.id} ({job.state}): {' '.join(job.command.split())[:80]}" for job in jobs)
            return Output("\n".join(lines) or "There are no jobs.")
        if args.id is None:
            raise ToolFailure(f"Give the `id` of the job to {args.action}.")
        command = self._shell.jobs.get(args.id)
        if args.action == "stop":
            await command.stop()
        elif args.wait:
            await asyncio.wait([command.ended], timeout=min(args.wait, MAX_MS) / 1000)
        return report(self._shell, command, f"Job {args.id}: {command.state}.", context.limit)
