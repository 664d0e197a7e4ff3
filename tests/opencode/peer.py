"""The real opencode and its SDK, run where the only network is loopback."""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from gauntlet.agents import Opencode, Settings

VERSION = "1.19.5"
ACCOUNT = dict(os.environ)  # From before a test gets its scratch home folder.
CLIENTS = Path(os.environ.get("OFFLINE_CLIENTS") or Path.home() / f".cache/pawl-clients/opencode-{VERSION}")
MODULES = CLIENTS / "node_modules"


def install():
    CLIENTS.mkdir(parents=True, exist_ok=True)
    with (CLIENTS / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (CLIENTS / "complete").exists():
            packages = [f"opencode-ai@{VERSION}", f"@opencode-ai/sdk@{VERSION}"]
            subprocess.run(
                ["npm", "install", "--ignore-scripts", "--prefix", CLIENTS, *packages], env=ACCOUNT, check=True
            )
            (CLIENTS / "complete").touch()


def offline(test):
    """Marks a test `clients`, and runs it in a pytest of its own, inside a new network namespace."""
    if "OFFLINE_CLIENTS" in os.environ:
        with socket.socket() as handle:
            fcntl.ioctl(handle, 0x8914, struct.pack("16sH22x", b"lo", 1))  # Brings loopback up.
        return pytest.mark.timeout(400)(pytest.mark.clients(test))

    def outside(request):
        install()
        unshare = ["unshare", "-n" if os.geteuid() == 0 else "-rn"]
        command = [*unshare, sys.executable, "-mpytest", "-qm", "clients", "-pno:cacheprovider", request.node.nodeid]
        env = {**ACCOUNT, "OFFLINE_CLIENTS": str(CLIENTS)}
        ran = subprocess.run(command, cwd=request.config.rootpath, env=env, capture_output=True, text=True)
        if ran.returncode:
            pytest.fail(ran.stdout + ran.stderr, pytrace=False)

    return pytest.mark.timeout(600)(pytest.mark.clients(outside))


class Peer:
    """opencode, with the scratch home folder, pointed at a scripted model."""

    def __init__(self, project, model):
        self.project = project
        self.program = min(map(str, MODULES.glob("opencode-linux-*/bin/opencode")), key=len)  # The plain build.
        self.home = Path.home() / "opencode"
        self.env = {"HOME": str(self.home), "PATH": os.environ["PATH"], "LANG": "C.UTF-8", "SHELL": "/bin/bash"}
        self.env |= Opencode().configure(self.home, model.url, Settings())

    def __call__(self, *args):
        # Into a file, because opencode can exit before a pipe has taken all that it wrote.
        with (out := self.home / "out").open("wb") as sink:
            pipes = {"stdin": subprocess.DEVNULL, "stdout": sink, "stderr": subprocess.PIPE}
            ran = subprocess.run([self.program, "--pure", *args], cwd=self.project, env=self.env, **pipes)
        assert ran.returncode == 0, ran.stderr
        return out.read_text()

    @contextmanager
    def serving(self):
        command = [self.program, "serve", "--pure"]
        with subprocess.Popen(command, cwd=self.project, env=self.env, stdout=subprocess.PIPE, text=True) as server:
            try:
                yield next(line for line in server.stdout if "listening" in line).split()[-1]
            finally:
                server.kill()


def lines_of(output):
    return [json.loads(line) for line in output.splitlines()]
