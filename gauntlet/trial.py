"""One agent, one scripted model, one scratch Git repository and one scratch home folder."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from gauntlet.agents import Opencode, Settings
from gauntlet.model import DONE, Model


class Failed(Exception):
    pass


class NotApplicable(Exception):
    pass


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise Failed(otherwise)


@dataclass
class Run:
    code: int | None  # None: it was still running at its time limit
    output: str
    started: float
    seconds: float
    cpu: float
    peak_mb: float


class Trial:
    def __init__(self, agent: Opencode) -> None:
        self.agent, self.settings = agent, Settings()
        self.root = Path(tempfile.mkdtemp(prefix="gauntlet-")).resolve()
        self.home, self.repo = self.root / "home", self.root / "repo"
        self.home.mkdir()
        self.repo.mkdir()
        self.model = Model(agent.translate)
        self.write("package.json", '{"name": "lantern-fish"}\n')
        self.write("README.md", "A small project.\n")
        self.git("init", "-q")
        self.commit()

    def __enter__(self) -> Trial:
        return self

    def __exit__(self, *_: object) -> None:
        self._kill_all()
        self.model.close()
        shutil.rmtree(self.root, ignore_errors=True)

    def write(self, name: str, content: str | bytes) -> Path:
        path = self.repo / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def content(self, name: str) -> bytes:
        path = self.repo / name
        return path.read_bytes() if path.exists() else b""

    def git(self, *args: str) -> str:
        identity = ["-c", "user.name=trial", "-c", "user.email=trial@example.com", "-c", "gc.auto=0"]
        return subprocess.run(
            ["git", *identity, *args], cwd=self.repo, check=True, capture_output=True, text=True
        ).stdout

    def commit(self) -> None:
        self.git("add", "-A")
        self.git("commit", "-qm", "files")

    def processes(self) -> list[int]:
        """The live processes that work inside this trial's folder."""
        found = []
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if (entry / "cwd").readlink().is_relative_to(self.root):
                    found.append(int(entry.name))
        return found

    def _kill_all(self) -> None:
        for pid in self.processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def run(
        self,
        prompt: str = "Do the task.",
        *,
        resume: bool = False,
        limit: float = 40,
        send: signal.Signals | None = None,
        when: Callable[[], object] = bool,
    ) -> Run:
        """Runs the agent to its end. `send` is delivered to it once `when()` holds; the clock restarts then."""
        env = {
            "HOME": str(self.home),
            "PATH": os.environ["PATH"],
            "PWD": str(self.repo),
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
            **self.agent.configure(self.home, self.model.url, self.settings),
        }
        command, log = self.agent.command(prompt, resume), self.root / "output"
        peak_kb, expired = 0, False
        with log.open("wb") as sink:
            started = time.monotonic()
            child = subprocess.Popen(
                command,
                cwd=self.repo,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=sink,
                stderr=sink,
                start_new_session=True,
            )
        while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
            peak_kb = max(peak_kb, _peak_kb(child.pid))
            if send and when():
                os.kill(child.pid, send)
                send, started = None, time.monotonic()
            if time.monotonic() - started > limit:
                expired = True
                self._kill_all()
            time.sleep(0.004)
        seconds = time.monotonic() - started
        _, status, usage = ended
        child.returncode = os.waitstatus_to_exitcode(status)
        return Run(
            None if expired else child.returncode,
            log.read_text(errors="replace"),
            started,
            seconds,
            usage.ru_utime + usage.ru_stime,
            peak_kb / 1024,
        )

    def finish(self, prompt: str = "Do the task.", *, resume: bool = False, limit: float = 40) -> Run:
        """Runs the agent, and fails unless it reaches the script's end with every request valid."""
        run = self.run(prompt, resume=resume, limit=limit)
        expect(not self.model.violations, f"sent an invalid history: {self.model.violations[:1]}")
        expect(run.code is not None, f"still running after {limit:.0f} s")
        ending = f"exit {run.code}: {run.output[-120:]!r}"
        expect(self.model.reached_end, f"gave up after {len(self.model.turns)} turns, {ending}")
        expect(DONE in run.output, f"the answer was not printed, {ending}")
        expect(run.code == 0, f"exit {run.code}")
        return run


def _peak_kb(pid: int) -> int:
    # Not ru_maxrss: that inherits the high-water mark of the process that forked the agent.
    with contextlib.suppress(OSError, IndexError):
        return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
    return 0
