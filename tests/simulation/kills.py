"""Kills the real command at random moments, and continues it each time.

python -m tests.simulation.kills COUNT
"""

import itertools
import random
import re
import signal
import sys
import time

from gauntlet.agents import Pawl
from gauntlet.script import Pause, Text, read, shell
from gauntlet.trial import Trial


def payments(request):
    """What the model has been told of each payment: the last word on it counts."""
    calls = (item for item in request.items if item.kind == "call" and "ledger" in item.text)
    return {int(re.search(r"echo (\d+)", call.text)[1]): request.result(call.id) for call in calls}


def accountant(dice, done):
    """Pays each invoice in turn, and pays again any of which it was not told that the payment started."""
    request = yield [read("README.md")]
    while not done:
        begun = {number for number, result in payments(request).items() if "never started" not in result}
        owed = itertools.islice((n for n in itertools.count() if n not in begun), dice.randint(1, 3))
        calls = [shell(f"sleep 0.00{dice.randrange(9)}; echo {n} >> ledger; sleep 0.003; echo paid") for n in owed]
        request = yield [Text("Paying."), *calls, Pause(dice.random() / 100)]


def survive(kills, seed):
    """Returns how many payments were made."""
    dice, done = random.Random(seed), []
    with Trial(Pawl()) as trial:
        trial.settings.window = 2_000_000
        turns = []
        for _ in range(kills // 25 or 1):  # The history is checked whole at each step, so it is kept short.
            (trial.repo / "ledger").write_text("")
            trial.model.play(accountant(dice, done := []))
            for kill in range(min(kills, 25)):
                trial.run("Pay.", resume=kill > 0, send=signal.SIGKILL, when=_moment(trial, dice, first=kill == 0))
            done.append(True)
            trial.finish("Finish.", resume=True)
            turns.append(_audit(trial))
    return sum(turns)


def _moment(trial, dice, first):
    """Some time after the process's first request or, now and then, while it is still starting."""
    requests, delay = len(trial.model.turns), dice.random() * 0.3
    start = [time.monotonic()] if not first and dice.random() < 0.25 else []

    def has_come():
        if not start and len(trial.model.turns) > requests:
            start.append(time.monotonic())
        return start and time.monotonic() > start[0] + delay

    return has_come


def _audit(trial):
    ledger, told = [int(line) for line in trial.content("ledger").split()], payments(trial.model.turns[-1])
    assert len(ledger) == len(set(ledger)), "a payment was made twice"
    for number, result in told.items():
        assert "unknown" in result or (number in ledger) == ("paid" in result), f"untrue of {number}: {result}"
    assert set(ledger) <= set(told), "the model does not know of a payment"
    for before, after in itertools.pairwise(trial.model.turns):
        assert after.items[: len(before.items)] == before.items, "a finished step was lost"
    return len(ledger)


if __name__ == "__main__":
    count = int(sys.argv[1])
    print(f"{count} kills, {survive(count, seed=0)} payments: none was made twice, and no step was lost.")
