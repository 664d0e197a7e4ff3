"""What a task leaves when its session has stopped: the patch, and what its `check` command says."""

import asyncio

import msgspec

from pawl.app.session import AgentSession
from pawl.core.entries import Stopped
from pawl.core.errors import ToolFailure
from pawl.faces.batch.results import Check, Result
from pawl.faces.batch.tasks import Task
from pawl.faces.batch.working_copy import WorkingCopy

OUTPUT_BYTES = 4000


async def result_of(task: Task, session: AgentSession, copy: WorkingCopy, stopped: Stopped) -> Result:
    if session.shell.jobs.list():
        await session.shell.close()
    # What a check writes is no part of the patch, also when the check was cut short and runs again.
    before_check = copy.git_dir / f"patch-{session.transcript.facts.steps}"
    try:
        patch, left_out = msgspec.json.decode(before_check.read_bytes(), type=tuple[str, tuple[str, ...]])
    except (FileNotFoundError, msgspec.DecodeError):
        patch, left_out = await copy.patch(), tuple(copy.left_out)
    check = None
    if task.check and stopped.reason != "error":
        before_check.write_bytes(msgspec.json.encode((patch, left_out)))
        check = await _run_check(session, task.check, task.check_time)
    return Result(
        id=task.id,
        reason=stopped.reason,
        text=stopped.text,
        patch=patch,
        left_out=left_out,
        check=check,
        model=session.transcript.facts.model,
        session=session.id,
    )


async def _run_check(session: AgentSession, text: str, seconds: float) -> Check:
    """It runs the model's code, so it runs where the model's commands do: in the sandbox."""
    try:
        command = await session.shell.start(text, session.project.directory)
    except ToolFailure as failure:
        return Check(False, None, str(failure))
    await asyncio.wait([command.exited], timeout=seconds)
    code, ending = command.code, "" if command.exited.done() else f"\n[Stopped after {seconds:g} s.]"
    await command.stop(at_once=True)
    # Masked before the last cut, which could otherwise leave the end of a key.
    output = session.processor.recorder.mask(command.take_output().last(2 * OUTPUT_BYTES))
    return Check(code == 0, code, output[-OUTPUT_BYTES:] + ending)
