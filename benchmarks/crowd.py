"""200 sessions at once in one process. `benchmarks.wide` starts this, with a model and a project for it."""

import asyncio
import json
import time
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from pawl import Agent

SESSIONS = 200


def megabytes(pid="self"):
    """Shared pages are divided among those who share them."""
    return int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) / 1024


def descendants(pid="self"):
    with suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            for child in (task / "children").read_text().split():
                yield child
                yield from descendants(child)


async def main():
    agent = Agent()
    await agent.run("Warm up.")
    before, started = megabytes(), time.monotonic()
    async with AsyncExitStack() as stack:
        sessions = [await stack.enter_async_context(agent.session()) for _ in range(SESSIONS)]
        stops = await asyncio.gather(*(session.run("Go.") for session in sessions))
        assert {stop.reason for stop in stops} == {"done"}, stops
        assert {step.results[0].outcome for one in sessions for step in one.transcript.history[1:-1]} == {"ok"}
        figures = {
            "s": time.monotonic() - started,
            "MB each": (megabytes() - before) / SESSIONS,
            "MB each, in helper processes": sum(map(megabytes, descendants())) / SESSIONS,
        }
    print(json.dumps(figures))


asyncio.run(main())
