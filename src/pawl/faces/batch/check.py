"""A task's `check` command. It runs the model's code, so it runs where the model's commands do: in the sandbox."""

import asyncio

from pawl.app.session import AgentSession
from pawl.core.errors import ToolFailure
from pawl.faces.batch.results import Check

OUTPUT_BYTES = 4000


async def run_check(session: AgentSession, text: str, seconds: float) -> Check:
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
