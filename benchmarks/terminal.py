"""The conversation in a terminal, beside the peers: `python -m benchmarks.terminal [pawl opencode pi codex]`.

Each agent runs on a pty against the scripted model, with no network. The peers are found under $PEERS.
"""

import os
import statistics
import sys
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from gauntlet.__main__ import isolate
from gauntlet.agents import AGENTS
from gauntlet.script import Action, Pause, Text
from gauntlet.trial import Trial
from tests.terminal.emulator import ENTER, Terminal

FLAGS = {"pawl": [], "opencode": ["--pure"], "pi": ["--model", "local/scripted"], "codex": []}
# What each shows once its editor and its status line are both up.
READY = {"pawl": "build ·", "opencode": "scripted", "pi": "scripted", "codex": "scripted"}
KEYS = "αβγδεζηθικλμνξοπρστυφχψω"  # In no reply, so each one's echo is plain to see.
STARTS, IDLE, PATIENCE = 5, 3.0, 60


@contextmanager
def opened(name: str, trial: Trial) -> Iterator[Terminal]:
    env = {"HOME": str(trial.home), "PATH": os.environ["PATH"], "SHELL": "/bin/bash"}
    env |= trial.agent.configure(trial.home, trial.model.url, trial.settings)
    if name == "codex":
        with (trial.home / ".codex/config.toml").open("a") as config:
            config.write(f'[projects."{trial.repo}"]\ntrust_level = "trusted"\n')
    terminal = Terminal([trial.agent.command("", False)[0], *FLAGS[name]], cwd=trial.repo, env=env, rows=40)
    try:
        yield terminal
    finally:
        terminal.close()


def start(name: str, trial: Trial) -> tuple[float, float, bool]:
    """Until a key shows that the program itself has echoed; until the whole screen is up; whether early keys live."""
    with opened(name, trial) as terminal:
        terminal.press("qzq")
        while termios.tcgetattr(terminal.tty)[3] & termios.ECHO and terminal.process.poll() is None:
            terminal.pump(0.002)
        terminal.press("JQ")
        terminal.until(lambda: "JQ" in terminal.visible or READY[name] in terminal.visible)
        if "JQ" not in terminal.visible:  # Some agents throw early keys away.
            terminal.press("JQ")
            terminal.see("JQ")
        echoed = time.monotonic()
        terminal.see(READY[name])
        ready = time.monotonic()
        settle(terminal)
        return (echoed - terminal.started) * 1000, (ready - terminal.started) * 1000, "qzqJQ" in terminal.visible


def settle(terminal: Terminal, seconds: float = 1.0) -> None:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        terminal.pump(0.05)


def processor_times(trial: Trial) -> dict[int, float]:
    """Milliseconds by process, with those of its threads that have ended."""
    times = {}
    for pid in trial.processes():
        with suppress(OSError):
            times[pid] = time.clock_gettime(~pid << 3 | 2) * 1000  # The clock that clock_getcpuclockid gives on Linux.
    return times


def processor_ms(trial: Trial, since: dict[int, float]) -> float:
    return sum(now - since.get(pid, 0) for pid, now in processor_times(trial).items())


def read_until(terminal: Terminal, mark: str) -> None:
    """Without the emulator, which would be the slowest part. One character, since a word may be drawn in pieces."""
    deadline, tail = time.monotonic() + PATIENCE, b""
    while mark.encode() not in (tail := tail[-20:] + terminal.read(0.05)):
        if time.monotonic() > deadline:
            raise TimeoutError(mark)


@contextmanager
def replying(name: str, trial: Trial, reply: list[Action]) -> Iterator[Terminal]:
    """A conversation that has had one short turn, and whose next reply is `reply`."""
    trial.model.play(iter([[Text("Hello.")], reply]))
    with opened(name, trial) as terminal:
        terminal.see(READY[name])
        for keys, shown in (("Say hello", "Say hello"), (ENTER, "Hello."), ("Go on", "Go on")):
            settle(terminal)
            terminal.press(keys)
            terminal.see(shown)
        settle(terminal)
        yield terminal


def echoes(name: str, trial: Trial) -> list[float]:
    """Milliseconds, while Markdown streams at 500 deltas a second."""
    stream = [action for n in range(400) for action in (Text(f"**w{n}** `x` ", repeat=10), Pause(0.02))]
    with replying(name, trial, [Text("Ж\n\n"), *stream]) as terminal:
        terminal.press(ENTER)
        read_until(terminal, "Ж")
        delays = []
        for key in KEYS:
            pressed = time.monotonic()
            terminal.press(key)
            read_until(terminal, key)
            delays.append((time.monotonic() - pressed) * 1000)
            while time.monotonic() < pressed + 0.137:
                terminal.read(0.01)
        return delays


def long_reply(name: str, trial: Trial, deltas: int) -> str:
    """Processor milliseconds, until its end is shown or `PATIENCE` runs out."""
    with replying(name, trial, [Text("word", repeat=deltas), Text("\n\nΩΩΩ")]) as terminal:
        before = processor_times(trial)
        terminal.press(ENTER)
        try:
            read_until(terminal, "Ω")
        except TimeoutError:
            return f">{processor_ms(trial, before):.0f}"
        return f"{processor_ms(trial, before):.0f}"


def idle(name: str, trial: Trial) -> float:
    """Processor milliseconds a second, after one turn."""
    with replying(name, trial, []) as terminal:
        settle(terminal, IDLE)  # What the turn left to do is not idling.
        before = processor_times(trial)
        settle(terminal, IDLE)
        return processor_ms(trial, before) / IDLE


def measure(name: str) -> dict[str, str]:
    with Trial(AGENTS[name]()) as trial:
        starts = [start(name, trial) for _ in range(STARTS + 1)][1:]  # The first makes caches and databases.
        delays = echoes(name, trial)
        short, long = (long_reply(name, trial, deltas) for deltas in (2_000, 20_000))
        idling = idle(name, trial)
    return {
        "a key is echoed after start, ms": f"{statistics.median(run[0] for run in starts):.0f}",
        "the whole screen is up, ms": f"{statistics.median(run[1] for run in starts):.0f}",
        "keys typed before that are kept": f"{sum(run[2] for run in starts)} of {STARTS}",
        "echo while streaming, median ms": f"{statistics.median(delays):.1f}",
        "echo while streaming, worst ms": f"{max(delays):.1f}",
        "2,000 deltas, processor ms": short,
        "20,000 deltas, processor ms": long,
        "idle, processor ms a second": f"{idling:.1f}",
    }


def main() -> None:
    isolate()
    columns = {}
    for name in sys.argv[1:] or FLAGS:
        try:
            columns[name] = measure(name)
        except (TimeoutError, AssertionError) as error:
            print(f"{name} failed: {error}")
    print(f"{'':34}" + "".join(f"{name:>10}" for name in columns))
    for figure in next(iter(columns.values()), ()):
        print(f"{figure:34}" + "".join(f"{column[figure]:>10}" for column in columns.values()))


if __name__ == "__main__":
    main()
