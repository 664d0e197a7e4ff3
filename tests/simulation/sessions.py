"""Drives whole sessions through random faults, and checks the three promises after each.

python -m tests.simulation.sessions FIRST_SEED COUNT
"""

import asyncio
import random
import sys
import tempfile
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

from pawl import Compacted, Gate, JournalError, Processor, Prompt, Reply, Result, Stopped
from pawl.core.entries import Queued, Settled, Started
from pawl.core.turns import replay
from pawl.core.verdict import Tolerance
from pawl.journal.sqlite import SqliteStore
from pawl.runtime.loop import Rig
from pawl.runtime.recorder import Recorder
from pawl.runtime.session import Session
from pawl.runtime.settle import NEVER_STARTED
from tests.simulation.clock import SimulatedLoop, Stuck
from tests.simulation.world import Broken, Crash, MortalJournal, World, promise


async def one_process(world, journal, turns):
    """Opens the session, and sends what is left of the user's turns."""
    dice = world.random
    gate = Gate(world, dice.choice([None, world.approve]), auto=dice.random() < 0.1)
    processor = Processor(world.tools(), recorder=Recorder(journal), gate=gate, shelf=world)
    tolerance = Tolerance(max_retries=dice.choice([0, 3, 16]), prune=dice.random() < 0.2)
    session = Session(journal, processor, Rig(models=lambda: world.models, shelf=world, tolerance=tolerance))
    heard = []
    session.listen(lambda event: isinstance(event, Prompt | Queued | Reply | Result) and heard.append(event))
    try:
        with suppress(JournalError):
            await session.recover()
        while turns:
            world.requests, world.habit = 0, None
            world.models = dice.sample(world.models, len(world.models))
            with suppress(JournalError):
                running = session.start(turns.pop())
                await meddle(world, session, running)
                promise(isinstance(await running, Stopped), "stuck: the run ended with no reason")
        with suppress(JournalError):
            await session.recover()
    finally:
        if not world.dead:
            stored = {id(entry) for entry in world.written}
            promise(all(id(event) in stored for event in heard), "lost: a listener heard what was not stored")
    return session.transcript


async def meddle(world, session, running):
    dice = world.random
    while dice.random() < 0.4:
        await asyncio.wait([running], timeout=dice.choice([0, 0.05, 0.3, 1, 3, 20]))
        if dice.random() < 0.5:
            session.interrupt()
        else:
            with suppress(JournalError):
                session.steer(f"Also {dice.getrandbits(40)}.", follow_up=dice.random() < 0.5)


def simulate(store, seed):
    """Returns what the session went through."""
    random.seed(seed)  # For the runtime's own jitter.
    world, seen = World(dice := random.Random(seed)), Counter()
    sizes = [dice.choice([None, 1, 1, 1, 400]) for _ in range(dice.randint(1, 4))]
    turns = [size and f"Task {n}. " + "Mind this. " * size for n, size in enumerate(sizes)]
    journal, transcript = store.create("/project"), None
    while transcript is None:
        with closing(SimulatedLoop()) as loop:
            try:
                transcript = loop.run_until_complete(one_process(world, MortalJournal(journal, world), turns))
                promise(not asyncio.all_tasks(loop), "stuck: a task outlived its run")
            except Stuck as stuck:
                raise Broken(f"stuck: {stuck}") from None
            except Crash:
                pass
            finally:
                if world.dead:  # An interrupt can replace the exception as it unwinds, so this is what counts.
                    seen["crash"], transcript = seen["crash"] + 1, None
                _bury(world, loop)
        promise(journal.entries() == world.written, "lost: the journal does not hold what was written")
        journal.close()
        if transcript is None and dice.random() < 0.3:
            seen["power cut"] += 1
            del world.written[dice.randint(world.synced, len(world.written)) :]
            journal = store.create("/project", entries=world.written)
        else:
            journal = store.open(journal.id)
    with closing(journal):
        for reopened in (replay(journal.recent()), replay(journal.entries())):
            same = (reopened.history, reopened.facts) == (transcript.history, transcript.facts)
            promise(same, "lost: the session opens in another state than it had")
    _audit(world)
    seen.update(f"stop: {e.reason}" for e in world.written if isinstance(e, Stopped))
    seen.update(f"call: {e.outcome}" for e in world.written if isinstance(e, Result))
    seen.update("summary" if e.summary else "clearing" for e in world.written if isinstance(e, Compacted))
    return seen


def _bury(world, loop):
    """Unwinds a dead process's tasks. Nothing that they do meanwhile reaches the journal or the ledger."""
    world.dead = True
    loop.set_exception_handler(lambda *_: None)
    while tasks := asyncio.all_tasks(loop):
        for task in tasks:
            task.cancel()
        with suppress(BaseException):
            loop.run_until_complete(asyncio.wait(tasks))
    world.dead = False


def _audit(world):
    """The record tells the truth about each call."""
    paid, entries = {key for _, key in world.ledger}, world.written
    results = Counter(entry.key for entry in entries if isinstance(entry, Result))
    started = Counter(entry.key for entry in entries if isinstance(entry, Started))
    settled = {entry.step for entry in entries if isinstance(entry, Settled)}
    promise(set(started.values()) <= {1}, "twice: a write was started again")
    promise(paid <= set(started), "twice: a write took effect with no intent on record")
    for call in (call for e in entries if isinstance(e, Reply) and e.step in settled for call in e.calls):
        promise(results[call.key] == 1, f"lost: call {call.key} has {results[call.key]} results")
    for result in (entry for entry in entries if isinstance(entry, Result)):
        untouched = result.output == NEVER_STARTED or result.started is None
        promise(not (untouched and result.key in paid), "twice: the model was told that a payment never started")
        promise(not result.output.startswith("Paid") or result.key in paid, "lost: a payment was only claimed")


def simulate_many(folder, seeds):
    seen = Counter()
    with closing(SqliteStore(folder)) as store:
        for seed in seeds:
            try:
                seen += simulate(store, seed)
            except BaseException as error:
                error.add_note(f"seed {seed}")
                raise
    return seen


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    total = Counter()
    for start in range(first, first + count, 500):
        with tempfile.TemporaryDirectory() as scratch:
            total += simulate_many(Path(scratch), range(start, min(start + 500, first + count)))
    print(
        f"{count} sessions kept every promise, through:",
        *(f"{n:>9} {what}" for what, n in sorted(total.items())),
        sep="\n",
    )
