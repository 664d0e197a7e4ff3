"""`pawl run`."""

import asyncio
from contextlib import ExitStack, closing, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import click

from pawl.app.agent import Agent
from pawl.app.session import AgentSession
from pawl.core.entries import Stopped
from pawl.core.errors import PawlError
from pawl.faces.cli import stdin
from pawl.faces.cli.asking import TerminalApprover, person_is_there
from pawl.faces.cli.flags import FOREIGN, Flags, run_options
from pawl.faces.cli.outbox import Outbox
from pawl.faces.cli.watching import Display
from pawl.faces.describe import EXIT_CODES

FINISHED = "The last run had finished, so there is nothing to go on with. Give a prompt."


@click.command(params=FOREIGN)
@run_options
@click.pass_context
def run(ctx: click.Context, /, **given: Any) -> None:
    """Do a task. The answer goes to standard output, and progress to standard error.

    Piped input is added to the prompt, and a prompt of `-` waits for it. With -c or -s and no prompt, the run that was
    stopped goes on.

    \b
    Exit codes: 0 done, 1 provider or config error, 2 usage, 3 needs a person,
                4 loop, 5 a limit reached, 130 interrupted.
    """
    flags = Flags(**given)
    with closing(Outbox()) as outbox:
        try:
            flags.check(ctx)
            code = _there(ctx, flags, flags.attach, outbox) if flags.attach else _here(ctx, flags, outbox)
        except (PawlError, click.UsageError) as error:
            if flags.format == "json":
                _fail_in_json(flags, Stopped("error", str(error)), outbox)
            raise
    if outbox.failure and code == 0:
        raise PawlError(f"The answer could not be written: {outbox.failure.strerror}. `pawl export` still has it.")
    ctx.exit(code)


def _here(ctx: click.Context, flags: Flags, outbox: Outbox) -> int:
    display = Display(outbox, flags.thinking, flags.trace, flags.format == "json", words=not flags.schema)
    agent = Agent(
        flags.model,
        directory=flags.directory or ".",
        agent=flags.agent,
        variant=flags.variant,
        approver=TerminalApprover(outbox, display.subagents) if person_is_there() else None,
        auto=flags.auto,
        limits=flags.limits,
        max_retries=flags.max_retries,
        trace=flags.trace,
        features=[display.feature],
    )
    prompt, silent_pipe = _prompt(ctx, flags, outbox)

    async def work() -> Stopped:
        async with agent.session(flags.session, latest=flags.latest, fork=flags.fork, title=flags.title) as session:
            display.watch(session)
            return await _carry_out(session, flags, agent.project.directory, prompt, silent_pipe, outbox)

    try:
        return EXIT_CODES[asyncio.run(work()).reason]
    except asyncio.CancelledError:  # A signal came before the run began.
        if flags.format == "json":
            _fail_in_json(flags, Stopped("interrupted"), outbox)
        else:
            outbox.err("Interrupted.", "yellow")
        return EXIT_CODES["interrupted"]


async def _carry_out(
    session: AgentSession, flags: Flags, folder: Path, prompt: str, silent_pipe: bool, outbox: Outbox
) -> Stopped:
    steps = session.transcript.facts.steps
    with ExitStack() as stack:
        if flags.schema:
            from pawl.app.structured import json_answers, read_schema

            stack.enter_context(json_answers(session, read_schema(folder / flags.schema)))
        with stdin.forwarding(session.steer, partial(outbox.err, colour="yellow")) if silent_pipe else nullcontext():
            stopped = await _turn(session, flags.command, prompt, [folder / file.expanduser() for file in flags.files])
        if stopped.reason == "done" and session.has_late_prompt:  # The pipe's last words, as it was closed.
            stopped = await session.run()
    if stopped.reason != "done":
        outbox.err(f"To go on: pawl run --session {session.id}")
    elif flags.schema and flags.format != "json":
        outbox.out(f"{stopped.text}\n")
    elif session.transcript.facts.steps == steps:
        outbox.err(FINISHED, "yellow")
    return stopped


async def _turn(session: AgentSession, command: str | None, prompt: str, files: list[Path]) -> Stopped:
    if command:
        from pawl.app.commands import run_command

        return await run_command(session, command, prompt, files)
    if files:
        from pawl.app.attach import prompt_with

        return await session.run(await prompt_with(session, prompt, files))
    return await session.run(prompt or None)


def _there(ctx: click.Context, flags: Flags, url: str, outbox: Outbox) -> int:
    from pawl.faces.cli.attached import run_attached

    stopped = asyncio.run(run_attached(url, flags, _prompt(ctx, flags, outbox)[0], outbox))
    if stopped.reason == "done" and not stopped.text:
        outbox.err(FINISHED, "yellow")
    return EXIT_CODES[stopped.reason]


def _prompt(ctx: click.Context, flags: Flags, outbox: Outbox) -> tuple[str, bool]:
    """The words with the piped input, and whether a pipe is open that has said nothing yet."""
    needed = not flags.resuming and not flags.command
    prompt, silent_pipe = stdin.joined(" ".join(flags.words), needed)
    if silent_pipe:
        outbox.err("Standard input is open but silent, so starting without it. `</dev/null` saves the wait.", "yellow")
    if needed and not prompt:
        ctx.fail('There is no prompt. Give one, as in `pawl run "Fix the failing test"`, or pipe it in.')
    return prompt, silent_pipe


def _fail_in_json(flags: Flags, stopped: Stopped, outbox: Outbox) -> None:
    """A reader of the lines gets the same two as from a run that failed."""
    from pawl.core.parts import Usage
    from pawl.faces.opencode import shapes
    from pawl.faces.opencode.lines import Lines

    lines = Lines(flags.session or "", outbox.out, thinking=False)
    lines.say("error", error=shapes.error(stopped, None))
    lines.stop(stopped, Usage(), 0.0)
