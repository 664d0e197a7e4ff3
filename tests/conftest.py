import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from gauntlet.agents import Pawl
from gauntlet.model import Model
from gauntlet.trial import Trial

settings.register_profile(
    "pawl", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("pawl")

os.environ.setdefault("PAWL", str(Path(sys.executable).with_name("pawl")))


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """An empty home folder, and none of the settings or keys of whoever runs the tests."""
    folder = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if name.startswith(("PAWL_", "OPENCODE_", "XDG_", "ANTHROPIC_", "OPENAI_", "GIT_", "OTEL_")) or name.endswith(
            "_API_KEY"
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(folder))
    return folder


@pytest.fixture
def server():
    """The gauntlet's scripted model, on loopback."""
    model = Model(Pawl().translate)
    yield model
    model.close()


@pytest.fixture
def trial():
    """The installed command, a scripted model, a scratch repository and a scratch home folder."""
    with Trial(Pawl()) as trial:
        yield trial


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """A certificate for loopback, and its key."""
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    folder = tmp_path_factory.mktemp("tls")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=t"
    names = "subjectAltName=IP:127.0.0.1,DNS:model.invalid"
    subprocess.run([*command.split(), "-addext", names], cwd=folder, check=True, capture_output=True)
    return folder / "cert", folder / "key"


class Command:
    """The installed `pawl`, in a scratch project, pointed at `server` by Anthropic's two variables."""

    def __init__(self, project, server):
        self.project, self.server = project, server
        self.env = {"ANTHROPIC_API_KEY": "sk-dummy-0123456789abcdef", "ANTHROPIC_BASE_URL": server.url}

    def play(self, *replies):
        self.server.play(iter(replies))

    def write(self, name, content):
        path = self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def configure(self, **settings):
        self.write(Path.home() / ".config/pawl/pawl.json", json.dumps(settings))

    def start(self, *args, **options):
        env = {"HOME": os.environ["HOME"], "PATH": os.environ["PATH"], "LANG": "C.UTF-8", **self.env}
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([os.environ["PAWL"], *args], cwd=self.project, env=env, **pipes | options)

    def __call__(self, *args, input=None, code=0):
        """Runs it to its end, and checks the exit code, and that nothing was invalid or crashed."""
        process = self.start(*args, stdin=subprocess.DEVNULL if input is None else subprocess.PIPE)
        out, err = (data.decode() for data in process.communicate(input))
        assert (process.returncode, "Traceback" in err, self.server.violations) == (code, False, []), err
        return subprocess.CompletedProcess(args, process.returncode, out, err)


@pytest.fixture
def pawl(tmp_path_factory, server):
    command = Command(tmp_path_factory.mktemp("project"), server)
    command.write("package.json", '{"name": "lantern-fish"}\n')
    return command
