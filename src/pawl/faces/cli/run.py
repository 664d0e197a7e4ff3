"""`pawl run`."""

import asyncio
import signal
from contextlib import closing, nullcontext
from pathlib import Path

import click

from pawl.app.agent import Agent
from pawl.app.session import AgentSession
from pawl.core.entries import Stopped
from pawl.core.retry import MAX_RETRIES
from pawl.faces.cli import options, stdin
from pawl.faces.cli.asking import TerminalApprover, person_is_there
from pawl.faces.cli.outbox import Outbox
from pawl.faces.cli.printer import Printer
from pawl.faces.describe import EXIT_CODES
from pawl.faces.text import printable
from pawl.runtime.budget import Limits

POSITIVE = click.FloatRange(0, min_open=True)


@click.command()
@click.argument("words", metavar="[PROMPT]...", nargs=-1)
@click.option("-m", "--model", metavar="[PROVIDER/]MODEL", help="The model to use.")
@click.option("--variant", metavar="EFFORT", help="How hard the model reasons, such as low or high.")
@click.option("--agent", "agent_name", metavar="NAME", help="The agent to use. `plan` changes nothing.")
@click.option("-c", "--continue", "latest", is_flag=True, help="Go on with this folder's latest session.")
@options.session
@click.option("--fork", is_flag=True, help="Work on a copy of the session that -c or -s names.")
@click.option("--title", default="", help="A name for the session.")
@options.directory
@click.option("--auto", is_flag=True, help="Answer yes to every question but doom_loop. A deny still holds.")
@click.option("--max-steps", type=click.IntRange(1), metavar="N", help="Stop after so many replies.")
@click.option("--max-cost", type=POSITIVE, metavar="DOLLARS", help="Stop when the run has cost this much.")
@click.option("--max-time", type=POSITIVE, metavar="SECONDS", help="Stop after this long.")
@click.option("--max-retries", type=click.IntRange(0), default=MAX_RETRIES, metavar="N", help="Retries for each step.")
@click.option("--thinking", is_flag=True, help="Show the model's reasoning.")
@click.option("--trace", is_flag=True, help="Print each wire event, processor event, call transition and verdict.")
@click.pass_context
def run(
    ctx: click.Context,
    words: tuple[str, ...],
    model: str | None,
    variant: str | None,
    agent_name: str | None,
    latest: bool,
    session: str | None,
    fork: bool,
    title: str,
    directory: Path,
    auto: bool,
    max_steps: int | None,
    max_cost: float | None,
    max_time: float | None,
    max_retries: int,
    thinking: bool,
    trace: bool,
) -> None:
    """Do a task. The answer goes to standard output, and progress to standard error.

    Piped input is added to the prompt, and a prompt of `-` waits for it. With -c or -s and no prompt, the run that was
    stopped goes on.

    \b
    Exit codes: 0 done, 1 provider or config error, 2 usage, 3 needs a person,
                4 loop, 5 a limit reached, 130 interrupted.
    """
    resuming = latest or session is not None
    if fork and not resuming:
        ctx.fail("--fork copies a stored session. Name one with --continue or --session ID.")
    with closing(Outbox()) as outbox:
        agent = Agent(
            model,
            directory=directory,
            agent=agent_name,
            variant=variant,
            approver=TerminalApprover(outbox) if person_is_there() else None,
            auto=auto,
            limits=Limits(max_steps, max_cost, max_time),
            max_retries=max_retries,
            trace=trace,
        )
        prompt, silent_pipe = _gather(" ".join(words), resuming, outbox)
        if not prompt and not resuming:
            ctx.fail('There is no prompt. Give one, as in `pawl run "Fix the failing test"`, or pipe it in.')

        async def work() -> Stopped:
            async with agent.session(session, latest=latest, fork=fork, title=title) as opened:
                watch(opened, outbox, thinking=thinking, trace=trace)
                with stdin.forwarding(opened.steer) if silent_pipe else nullcontext():
                    stopped = await opened.run(prompt or None)
                while stopped.reason == "done" and opened.transcript.facts.queue:  # It came at the last moment.
                    stopped = await opened.run()
                if stopped.reason != "done":
                    outbox.err(f"To go on: pawl run --session {opened.id}", "dim")
                return stopped

        ctx.exit(EXIT_CODES[asyncio.run(work()).reason])


def watch(session: AgentSession, outbox: Outbox, *, thinking: bool = False, trace: bool = False) -> None:
    """Shows the session's events, and lets a signal interrupt it."""
    for notice in session.project.config.notices:
        outbox.err(printable(notice), "yellow")
    if trace:
        from pawl.faces.cli.trace import Tracer

        session.listen(Tracer(outbox))
    session.listen(Printer(outbox, thinking=thinking))
    loop = asyncio.get_running_loop()

    def interrupt(number: signal.Signals) -> None:
        session.interrupt()
        signal.signal(number, signal.SIG_DFL)  # A second one ends pawl at once, which the journal survives too.

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # `nohup` keeps its meaning.
            loop.add_signal_handler(number, interrupt, number)


def _gather(prompt: str, resuming: bool, outbox: Outbox) -> tuple[str, bool]:
    """The prompt with the piped input, and whether a pipe is open that has said nothing yet."""
    if prompt == "-" or (not prompt and not resuming and stdin.is_piped()):
        return stdin.read_all().strip(), False
    if not stdin.is_piped():
        return prompt.strip(), False
    if stdin.has_begun(stdin.PATIENCE):
        return f"{prompt}\n{stdin.read_all()}".strip(), False
    outbox.err("Standard input is open but silent, so starting without it. `</dev/null` saves the wait.", "yellow")
    return prompt.strip(), True
