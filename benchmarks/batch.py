"""Batches with a model that takes 200 ms a step, on this machine and on a fleet. Linux only.

python -m benchmarks.batch          Tasks per minute, the cost of a step, and the time to take over.
python -m benchmarks.batch chaos    200 tasks while workers are killed and paused, and Temporal restarts.
python -m benchmarks.batch many     Memory and file descriptors with 10,000 tasks of one step. Takes half an hour.
"""

import os
import statistics
import sys
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from pawl.faces.formatting import table
from pawl.journal.postgres import Database
from tests.batch.harness import Batch, until
from tests.fleet.cluster import Fleet, Servers, chaos

PLAN = [f"echo {n} >> app.txt" for n in range(9)]  # And then the answer.
STEPS = len(PLAN) + 1
JOBS = 8


@contextmanager
def scratch(kind, *args, delay=0.2):
    with tempfile.TemporaryDirectory() as root, closing(kind(Path(root), *args)) as batch:
        batch.model.delay, batch.model.keeps = delay, False
        yield batch


def family(pid):
    yield pid
    with suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            for child in (thread / "children").read_text().split():
                yield from family(child)


def cpu(*roots):
    """Seconds, with those of their descendants."""
    ticks = 0
    for pid in (member for root in roots for member in family(root)):
        with suppress(OSError):
            ticks += sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def watch(batch, process, measured):
    """Waits for a batch. Returns `measured`'s peak MB and descriptors in each half of the run, and its seconds."""
    began, samples = time.monotonic(), []
    while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        with suppress(OSError):
            pages = int(Path(f"/proc/{measured.pid}/statm").read_text().split()[1])
            samples.append((pages * os.sysconf("SC_PAGE_SIZE") >> 20, len(os.listdir(f"/proc/{measured.pid}/fd"))))
        time.sleep(0.05)
    seconds, halves = time.monotonic() - began, (samples[: len(samples) // 2], samples[len(samples) // 2 :])
    return [" / ".join(str(max(sample[at] for sample in half)) for half in halves) for at in (0, 1)], seconds


def verify(batch, process, tasks, plan):
    batch.finish(process)
    patches = [result["patch"] for result in batch.results().values()]
    assert (len(patches), len(set(patches)), patches[0].count("\n+") - bool(plan)) == (tasks, 1, len(plan))


def local(tasks, plan=PLAN, delay=0.2):
    with scratch(Batch, delay=delay) as batch:
        batch.tasks(*[plan] * tasks)
        peaks, seconds = watch(batch, process := batch.start("-j", "100"), process)
        used = cpu(process.pid) / tasks / (len(plan) + 1)
        verify(batch, process, tasks, plan)
        return ["local, -j 100", f"{tasks / seconds * 60:.0f}", f"{used * 1000:.1f}", "", "", "", *peaks]


def remote(servers, count, tasks, plan=PLAN, delay=0.2, jobs=JOBS):
    pids = [
        int((servers.data / name).read_text().split()[0]) for name in ("postgres/db/postmaster.pid", "temporal.pid")
    ]
    with scratch(Fleet, servers, delay=delay) as fleet, closing(Database(servers.postgres)) as db:
        fleet.tasks(*[plan] * tasks)
        workers = [fleet.worker(jobs) for _ in range(count)]

        def meters():
            [(size,)] = db.run("SELECT pg_database_size(current_database())")
            return cpu(*(worker.pid for worker in workers)), *map(cpu, pids), size / 1e6

        before = meters()
        peaks, seconds = watch(fleet, process := fleet.start("--takeover", "5"), workers[0])
        used = [
            f"{(new - old) * 1000 / tasks / (len(plan) + 1):.1f}" for old, new in zip(before, meters(), strict=True)
        ]
        verify(fleet, process, tasks, plan)
        return [f"{count} × worker -j {jobs}", f"{tasks / seconds * 60:.0f}", *used, *peaks]


def takeover(servers):
    """From the kill to the successor's first request."""
    with scratch(Fleet, servers) as fleet:
        fleet.model.keeps = True
        fleet.tasks([*PLAN, fleet.hang("begun")])
        first, submitter = fleet.worker(), fleet.start("--takeover", "5")
        until(fleet.effects)
        fleet.worker()
        first.kill()
        killed = time.monotonic()
        fleet.finish(submitter)
        return fleet.model.turns[-1].received - killed


def show(rows):
    head = ["", "tasks/min", "pawl ms", "Postgres ms", "Temporal ms", "stored kB", "MB", "descriptors"]
    print(*table([head, *rows]), sep="\n")
    print("Processor time and storage are for one step. MB and descriptors: one process's peak in each half of a run.")


def main(what=""):
    with closing(Servers()) as servers:
        if what == "chaos":
            with scratch(Fleet, servers) as fleet:
                counts = chaos(fleet, 200, jobs=4, takeover=5)
            print("Every patch is right, and no effect came twice:", ", ".join(f"{n} {k}" for k, n in counts.items()))
        elif what == "many":
            show([local(10_000, [], 0), remote(servers, 1, 10_000, [], 0, jobs=100)])
        else:
            show([local(300), *(remote(servers, count, 24 * count) for count in (1, 2, 4))])
            times = [takeover(servers) for _ in range(3)]
            print(f"Takeover from a killed worker: median {statistics.median(times):.1f} s, worst {max(times):.1f} s.")


if __name__ == "__main__":
    main(*sys.argv[1:])
