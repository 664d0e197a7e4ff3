"""Real servers and real workers, on loopback. The benchmark uses them too."""

import os
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.batch.yard import Yard, until

SCRIPT = Path(__file__).parents[2] / "scripts/fleet"


class Servers:
    def __init__(self, only=""):
        self.data = Path(tempfile.mkdtemp(prefix="pawl-fleet-"))
        self.data.chmod(0o711)  # Under root, Postgres runs as another user.
        ports = {f"FLEET_{name}_PORT": str(_free_port()) for name in ("TEMPORAL", "POSTGRES")}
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


class Fleet(Yard):
    """Each worker has a home folder of its own, and each fleet a queue."""

    def __init__(self, root, servers):
        super().__init__(root)
        self.servers, self.queue = servers, os.urandom(6).hex()
        self.env |= servers.env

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
        return super().start("--temporal", self.servers.temporal, "--queue", self.queue, *args, **options)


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
    until(fleet.effects)
    while submitter.poll() is None:
        for at in [at for at, end in paused.items() if end < time.monotonic()]:
            workers[at].send_signal(signal.SIGCONT)
            del paused[at]
        if not counts["restarts"] and len(fleet.effects()) > tasks * len(steps) // 3:
            fleet.servers.restart("temporal")
            counts["restarts"] += 1
        elif len(paused) < 2 and (at := dice.randrange(4)) not in paused:
            if dice.random() < 0.5:
                workers[at].kill()
                workers[at].wait()
                shutil.rmtree(workers[at].home / ".local", ignore_errors=True)
                workers[at] = fleet.worker(jobs, wait=False)
                counts["kills"] += 1
            else:
                workers[at].send_signal(signal.SIGSTOP)
                paused[at] = time.monotonic() + dice.uniform(0.5, 2) * takeover
                counts["pauses"] += 1
        time.sleep(dice.uniform(1, 4))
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


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
