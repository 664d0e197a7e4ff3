"""Puts a permission question to the person at the terminal."""

import asyncio
import os
from collections.abc import Mapping

from pawl.core.permissions import Answer, Question
from pawl.faces.cli.outbox import STDERR, Outbox
from pawl.faces.text import printable


def person_is_there() -> bool:
    """Standard input may be a pipe, so the terminal is found through standard error."""
    try:
        return os.tcgetpgrp(STDERR) == os.getpgrp() and not os.environ.get("CI")
    except OSError:
        return False


class TerminalApprover:
    def __init__(self, outbox: Outbox, subagents: Mapping[str, str]) -> None:
        """`subagents` has the title of each, by its session."""
        self._outbox, self._subagents = outbox, subagents

    async def __call__(self, question: Question) -> Answer:
        ruling, err = question.ruling, self._outbox.err
        who = f"[{self._subagents[question.session]}] " if question.session in self._subagents else ""
        err(printable(f"\n{who}{question.tool} needs the permission `{ruling.permission}`. {ruling.reason}"), "yellow")
        err("\n".join(f"  {line}" for line in printable(question.detail).split("\n")), None)
        always = printable(f", [a]lways ({', '.join(ruling.always)})") if ruling.always else ""
        line = (await self._read(f"Allow it? [y]es{always}, [n]o, or say what to do instead: ")).strip()
        match line.lower():
            case "y" | "yes":
                return Answer("once")
            case "a" | "always":
                return Answer("always")
            case "" | "n" | "no":
                return Answer("reject")
            case _:
                return Answer("reject", line)

    async def _read(self, prompt: str) -> str:
        import termios

        loop, ready = asyncio.get_running_loop(), asyncio.Event()
        with open(os.open(os.ttyname(STDERR), os.O_RDONLY | os.O_NOCTTY), "rb", buffering=0) as terminal:
            termios.tcflush(terminal, termios.TCIFLUSH)  # What was typed before the question does not answer it.
            self._outbox.err(prompt, "yellow", end="")
            loop.add_reader(terminal, ready.set)
            try:
                await ready.wait()
            finally:
                loop.remove_reader(terminal)
            return terminal.read(4096).decode(errors="replace")
