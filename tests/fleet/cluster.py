"""Real servers and real workers, on loopback. The benchmark uses them too."""

import asyncio
import math
import os
import random
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from tests.batch.harness import Batch, until

SCRIPT = Path(__file__).parents[2] / "scripts/fleet"


class Servers:
    def __init__(self, only=""):
        self.data = Path(tempfile.mkdtemp(prefix="pawl-fleet-"))
        self.data.chmod(0o711)  # Under root, Postgres runs as another user.
        ports = dict(zip(("FLEET_TEMPORAL_PORT", "FLEET_POSTGRES_PORT"), _free_ports(), strict=False))
        self._env = os.environ | ports | {"FLEET_DATA": str(self.data)}
        try:
            self.script("start", only)
        except BaseException:
            self.close()
            raise
        self.env = dict(line.removeprefix("export ").split("=", 1) for line in self.script("env").splitlines())
        self.temporal, self.postgres = self.env["TEMPORAL_ADDRESS"], self.env["PAWL_POSTGRES"]

    def script(self, *args):
        done = subprocess.run([SCRIPT, *filter(None, args)], env=self._env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def restart(self, server):
        self.script("stop", server)
        self.script("start", server)

    def close(self):
        self.script("stop")
        shutil.rmtree(self.data)


class Fleet(Batch):
    """Each worker has a home folder of its own, and each fleet a queue and a schema in Postgres."""

    def __init__(self, root, servers):
        from pawl.journal.postgres import Database

        super().__init__(root)
        self.servers, self.queue = servers, f"q{os.urandom(6).hex()}"
        with closing(Database(servers.postgres)) as db:
            db.run(f"CREATE SCHEMA {self.queue}")
        self.postgres = f"{servers.postgres}?options=-csearch_path%3D{self.queue}"
        self.env |= servers.env | {"PAWL_POSTGRES": self.postgres}

    def worker(self, jobs=8, *, wait=True, env=()):
        home = self.root / f"machine-{len(self.processes)}"
        self.configure(home)
        worker = self.spawn("worker", "--queue", self.queue, "-j", str(jobs), env={"HOME": str(home), **dict(env)})
        worker.home = home
        if wait:
            until(lambda: "Working for" in worker.said() or worker.poll() is not None)
            assert worker.poll() is None, worker.said()
        return worker

    def start(self, *args, **options):
        """By default with a `--takeover` so long that no worker loses its task because the machine is busy."""
        fleet = ("--temporal", self.servers.temporal, "--queue", self.queue, "--takeover", "20")
        return super().start(*fleet, *args, **options)

    def take_from(self, worker, *, once=False):
        """Fails a silent worker's attempts, as Temporal would after `--takeover`, until another worker has one."""
        from temporalio.api.enums.v1 import PendingActivityState
        from temporalio.client import Client

        async def take():
            client = await Client.connect(self.servers.temporal)
            workflow = "pawl-" + re.search(r"(ses_\w+)  t0  begun", worker.said())[1]
            while pending := (await client.get_workflow_handle(workflow).describe()).raw_description.pending_activities:
                if pending[0].state == PendingActivityState.PENDING_ACTIVITY_STATE_STARTED:
                    if not pending[0].last_worker_identity.startswith(f"{worker.pid}@"):
                        return
                    attempt = {"workflow_id": workflow, "run_id": None, "activity_id": pending[0].activity_id}
                    await client.get_async_activity_handle(**attempt).fail(TimeoutError())
                    if once:
                        return
                await asyncio.sleep(0.1)

        asyncio.run(take())


def chaos(fleet, tasks, *, jobs, takeover, seed=1):
    """Kills and pauses four workers at random, restarts Temporal once, checks the outcome, and returns its figures."""
    dice, counts, steps = random.Random(seed), Counter(), range(5)

    def step(task, n):
        # Each file follows from the one before, so a change that was believed and lost would show in the patch.
        write = f"(cat {f'f{n - 1}' if n else 'app.txt'}; echo {task}.{n}) > f{n}"
        return {"run": f"{fleet.effect(f'{task}.{n}')}; sleep 0.2; {write}", "mend": write}

    fleet.tasks(*([step(task, n) for n in steps] for task in range(tasks)))
    fleet.model.delay, fleet.model.keeps = 0.2, False
    workers, paused, began = [fleet.worker(jobs) for _ in range(4)], {}, time.monotonic()
    submitter = fleet.start("--takeover", str(takeover))

    def has_reached(effects):
        for at in [at for at, end in paused.items() if end < time.monotonic()]:
            workers[at].send_signal(signal.SIGCONT)
            del paused[at]
        return len(fleet.effects()) >= effects or submitter.poll() is not None

    # Faults come by the work that is done, not by the clock: a slow machine would otherwise never get ahead of them.
    dice.shuffle(faults := ["kills", "pauses"] * (tasks // 12))
    faults.insert(len(faults) // 3, "restarts")
    for number, fault in enumerate(faults, 1):
        until(partial(has_reached, tasks * len(steps) * number // (len(faults) + 2)), 120)
        at = dice.choice([at for at in range(4) if at not in paused] or [0])
        if fault == "restarts":
            fleet.servers.restart("temporal")
        elif fault == "pauses":
            workers[at].send_signal(signal.SIGSTOP)
            paused[at] = time.monotonic() + dice.uniform(0.5, 2) * takeover
        else:
            workers[at].kill()
            workers[at].wait()
            shutil.rmtree(workers[at].home / ".local", ignore_errors=True)
            workers[at] = fleet.worker(jobs, wait=False)
        counts[fault] += 1
    until(partial(has_reached, math.inf), 300)
    counts["seconds"] = round(time.monotonic() - began)
    fleet.finish(submitter)

    results, effects = fleet.results(), Counter(fleet.effects())
    assert [name for name, times in effects.items() if times > 1] == []
    for task in range(tasks):
        clone = fleet.applied(results[f"t{task}"]["patch"])
        made = {path.name: path.read_text().split() for path in clone.glob("f*")}
        assert made == {f"f{n}": ["one", *(f"{task}.{m}" for m in range(n + 1))] for n in steps}
        assert (results[f"t{task}"]["reason"], results[f"t{task}"]["patch"].count("diff --git")) == ("done", len(steps))
    logs = "".join(process.said() for process in fleet.processes)
    assert "Traceback" not in logs, logs
    counts |= {"effects": len(effects), "takeovers": logs.count("taken over (attempt")}
    return counts


def _free_ports():
    """Below those that the system hands out, so that nothing takes one while its server restarts."""
    for port in random.SystemRandom().sample(range(20_000, 32_000), 100):
        with suppress(OSError):
            socket.create_server(("127.0.0.1", port)).close()
            yield str(port)
