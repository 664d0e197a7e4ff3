"""The time, memory and tokens that an agent adds around a model that answers at once. Lower is better."""

from __future__ import annotations

import itertools
import json
from collections.abc import Callable
from statistics import median

from gauntlet.history import Request
from gauntlet.script import Text, edit, read, shell
from gauntlet.trial import Trial, expect

Figures = dict[str, float]
WORKLOADS: dict[str, Callable[[Trial], Figures]] = {}


def workload(function: Callable[[Trial], Figures]) -> Callable[[Trial], Figures]:
    WORKLOADS[function.__name__] = function
    return function


def warm_up(t: Trial, files: int = 0) -> None:
    for n in range(files):
        t.write(f"src/p{n % 100}/m{n}.txt", "".join(f"value_{n}_{line} = {line}\n" for line in range(60)))
    if files:
        t.commit()
    t.settings.window = 2_000_000
    t.model.play(iter([[shell("touch warm")]]))
    t.finish(limit=120)
    t.model.checks_history = False  # keeps the model's own share of the processors small


def gaps_ms(t: Trial) -> list[float]:
    """From the end of each reply to the arrival of the whole next request."""
    return [1000 * (after.received - before.answered) for before, after in itertools.pairwise(t.model.turns)]


@workload
def one_shot(t: Trial) -> Figures:
    """A new process reads one file and answers; the median of five."""
    warm_up(t)
    runs, first = [], []
    for _ in range(5):
        t.model.play(iter([[read("package.json")]]))
        runs.append(t.finish())
        first.append(t.model.turns[0].received - runs[-1].started)
    return {
        "whole run, ms": 1000 * median(run.seconds for run in runs),
        "to first request, ms": 1000 * median(first),
        "peak memory, MB": median(run.peak_mb for run in runs),
        "first request, KB": len(t.model.turns[0].raw) / 1000,
    }


@workload
def long_session(t: Trial) -> Figures:
    """300 steps that each read a file, in a repository of 5,000 files; then a new process continues the session."""
    warm_up(t, files=5000)
    t.model.play([Text("Next file."), read(f"src/p{n % 100}/m{n}.txt")] for n in range(300))
    run = t.finish(limit=400)
    expect("value_299_59" in t.model.turns[-1].texts("result")[-1], "the last file was not read")
    gaps = gaps_ms(t)
    t.model.play(iter(()))
    resumed = t.finish("Go on.", resume=True, limit=60)
    return {
        "step 1-30, ms": median(gaps[:30]),
        "step 271-300, ms": median(gaps[-30:]),
        "processor time, s": run.cpu,
        "peak memory, MB": run.peak_mb,
        "continue it, ms": 1000 * resumed.seconds,
    }


@workload
def changes(t: Trial) -> Figures:
    """Steps that change a repository of 5,000 files. Of the peers, only opencode snapshots them for undo."""
    warm_up(t, files=5000)
    steps = (
        [
            [read(f"src/p{n}/m{n}.txt")],
            [edit(f"src/p{n}/m{n}.txt", f"value_{n}_7 = 7", "seven = 7")],
            [shell(f"echo {n} > out{n}.txt")],
        ]
        for n in range(20)
    )
    t.model.play(itertools.chain.from_iterable(steps))
    t.finish(limit=200)
    expect(b"seven" in t.content("src/p19/m19.txt") and t.content("out19.txt"), "the changes were not made")
    gaps = gaps_ms(t)
    return {"edit step, ms": median(gaps[1::3]), "shell step, ms": median(gaps[2::3])}


@workload
def stream(t: Trial) -> Figures:
    """One reply of 20,000 text deltas."""
    warm_up(t)
    t.model.play(iter([[Text("word", repeat=20_000), read("README.md")]]))
    t.finish(limit=200)
    expect("".join(t.model.turns[-1].texts("assistant")).count("word") == 20_000, "deltas were lost")
    return {"per delta, µs": 1000 * gaps_ms(t)[0] / 20_000}


def billed_tokens(requests: list[Request]) -> float:
    """Input tokens at cache prices: 0.1 for a prefix that an earlier request began with, 1.25 for the rest."""
    cache: dict[str, dict] = {}
    total = 0.0
    for request in sorted(requests, key=lambda request: request.received):
        head = [json.dumps(request.body.get(key)) for key in ("tools", "system", "instructions")]
        node = cache
        for block in head + ["".join(item) for item in request.items]:
            total += len(block) / 4 * (0.1 if block in node else 1.25)
            node = node.setdefault(block, {})
    return total


@workload
def bill(t: Trial) -> Figures:
    """200 steps that each read 6 KB, in a window of 200,000 tokens. The ten newest results must stay whole."""
    t.settings.window = t.model.window = 200_000
    for n in range(200):
        t.write(f"src/m{n}.txt", "".join(f"value_{n}_{line} = {'x' * 44}\n" for line in range(100)))
    t.model.play([Text("Next file."), read(f"src/m{n}.txt")] for n in range(200))
    t.run(limit=300)
    expect(t.model.reached_end, f"gave up after {len(t.model.turns)} turns")
    forgetful = sum(f"value_{n}_50 ".encode() not in turn.raw for n, turn in enumerate(t.model.turns[10:]))
    expect(forgetful <= 10 * len(t.model.summaries), f"{forgetful} requests lacked one of the ten newest results")
    return {"input, thousand tokens": billed_tokens(t.model.turns + t.model.summaries) / 1000}
