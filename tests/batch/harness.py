"""A repository, a home folder and a model for any number of tasks. The fleet's tests and the benchmark use it too."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from gauntlet.agents import Pawl
from gauntlet.model import Model
from gauntlet.script import Call, Text, shell

KEY = "sk-scripted-0123456789abcdef"
GIT = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]


class PlanFollower(Model):
    """Its prompt is a JSON list of steps, and it finds its place from the history alone, as a real model must.

    A step is a command, or has a `run`, and a `mend` for when the outcome of that is unknown, or is a `tool` with its
    `args`. Each reply costs a cent.
    """

    request_queue_size = 1024

    def __init__(self):
        super().__init__(Pawl().translate)
        self.delay, self.keeps, self.interfere = 0.0, True, lambda request: None

    def reply(self, request):
        if violation := request.violation():
            self.violations.append(violation)
        if self.keeps:
            self.turns.append(request)
        if interference := self.interfere(request):
            return interference
        time.sleep(self.delay)
        plan = json.loads(request.texts("user")[0].splitlines()[-1])
        steps, unknown = [{"run": step} if isinstance(step, str) else step for step in plan], False
        for result in request.texts("result"):
            if "never started" in result:
                continue
            unknown = "outcome is unknown" in result and "mend" in steps[0]
            steps = steps if unknown else steps[1:]
        if not steps:
            return [Text("Finished.")]
        step = steps[0]
        return [Call(step["tool"], step["args"]) if "tool" in step else shell(step["mend" if unknown else "run"])]


class Batch:
    def __init__(self, root):
        self.root, self.model, self.processes = root, PlanFollower(), []
        self.repo, self.home, self.out = root / "repo", root / "home", root / "results.jsonl"
        self.ledger = root / "ledger"
        self.ledger.touch()
        self.home.mkdir()
        self.env = {"HOME": str(self.home), "PATH": os.environ["PATH"], "LANG": "C.UTF-8"}
        self.configure()
        self.repo.mkdir()
        self.git("init", "-q", "-b", "main")
        self.commit({"app.txt": "one\n", ".gitignore": "build/\n"})

    def configure(self, home=None, **settings):
        # The scripted server counts 20 tokens for a reply.
        models = {"scripted": {"limit": {"context": 200_000, "output": 8000}, "cost": {"input": 0, "output": 500}}}
        options = {"baseURL": f"{self.model.url}/v1", "apiKey": KEY}
        provider = {"npm": "@ai-sdk/anthropic", "options": options, "models": models | {"priceless": {}}}
        path = (home or self.home) / ".config/pawl/pawl.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({"model": "local/scripted", "provider": {"local": provider}} | settings))

    def git(self, *args, cwd=None, input=None):
        options = {"cwd": cwd or self.repo, "env": self.env, "input": input}
        return subprocess.run([*GIT, *args], **options, check=True, capture_output=True).stdout.decode().strip()

    def commit(self, files):
        for name, content in files.items():
            (self.repo / name).parent.mkdir(parents=True, exist_ok=True)
            (self.repo / name).write_bytes(content.encode() if isinstance(content, str) else content)
        self.git("add", "-A")
        self.git("commit", "-qm", "files")
        return self.git("rev-parse", "HEAD")

    def tasks(self, *tasks):
        """Each is a list of steps, or a task's fields with its steps as `plan`."""
        fields = [dict(task) if isinstance(task, dict) else {"plan": task} for task in tasks]
        lines = (
            json.dumps({"id": f"t{n}", "repo": "repo", "prompt": json.dumps(task.pop("plan", []))} | task) + "\n"
            for n, task in enumerate(fields)
        )
        (self.root / "tasks.jsonl").write_text("".join(lines))

    def spawn(self, *args, env=(), **options):
        program = os.environ.get("PAWL") or Path(sys.executable).with_name("pawl")
        log = self.root / f"log-{len(self.processes)}"
        with log.open("wb") as sink:
            streams = {"stdin": subprocess.DEVNULL, "stdout": sink, "stderr": sink} | options
            process = subprocess.Popen([program, *args], cwd=self.root, env=self.env | dict(env), **streams)
        process.said = log.read_text
        self.processes.append(process)
        return process

    def start(self, *args, **options):
        return self.spawn("batch", "tasks.jsonl", "--out", self.out.name, *args, **options)

    def run(self, *args, code=0):
        return self.finish(self.start(*args), code)

    def finish(self, process, code=0, seconds=100):
        """Returns what it printed."""
        process.wait(seconds)
        said = process.said()
        assert (process.returncode, "Traceback" in said, self.model.violations) == (code, False, []), said
        return said

    def results(self):
        lines = [json.loads(line) for line in self.out.read_bytes().splitlines()]
        by_id = {line.get("id") or line["instance_id"]: line for line in lines}
        assert len(by_id) == len(lines)
        return by_id

    def applied(self, patch, rev="HEAD"):
        """A new clone, with the patch."""
        clone = self.root / f"clone-{time.monotonic_ns()}"
        self.git("clone", "-q", str(self.repo), str(clone))
        self.git("checkout", "-q", rev, cwd=clone)
        self.git("apply", cwd=clone, input=patch.encode())
        return clone

    def effects(self):
        return self.ledger.read_text().split()

    def effect(self, name):
        return f"echo {name} >> {self.ledger}"

    def hang(self, name):
        """A step that has its effect, and then lasts until it is killed."""
        return {"run": f"{self.effect(name)}; sleep 100"}

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()
        self.model.close()


def until(holds, seconds=60):
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline, f"It did not happen within {seconds} s."
        time.sleep(0.02)
