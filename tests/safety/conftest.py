import subprocess

import pytest

from pawl.core.permissions import Need
from pawl.core.rules import rules_from
from pawl.safety import Guard

FILES = (
    *("README.md", "src/app.py", "src/app.pyc", ".env", ".env.example", "service/.env.local", "data/app.db"),
    *("fixtures/sample.db", "dist/app.js", "node_modules/pkg/cache.db", "node_modules/pkg/test/.env"),
    *(".mypy_cache/3.11/cache.db", "build/_deps/lib/.git/HEAD", "clones/lib/.git/HEAD", "private/key.pem"),
)
AT_HOME = ("notes/todo.txt", ".ssh/config", ".bashrc", ".cargo/registry/lib.rs", ".cargo/credentials.toml")


class Scene:
    """A project in a home folder, both under a temporary folder. Nothing that is judged here is run."""

    def __init__(self, home):
        self.home, self.root = home, home / "my app é"
        self.data, self.config = home / ".local/share/pawl", home / ".config/pawl"
        for path in [*(self.root / name for name in FILES), *(home / name for name in AT_HOME), self.data / "keys"]:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("dummy\n")
        (self.root / ".gitignore").write_text(".env\n.env.local\ndata/\ndist/\nnode_modules/\n.mypy_cache/\nbuild/\n")
        (self.root / "innocent").symlink_to(".env")
        (self.root / "away").symlink_to(home / "notes")
        self.git("init", "-q")
        self.git("add", "README.md", "src", "fixtures", "private", ".gitignore")

    def git(self, *args):
        subprocess.run(["git", *args], cwd=self.root, check=True)

    def guard(self, setting=None, *, sandboxed=True, **options):
        rules = rules_from(setting, "pawl.json")
        folders = {"closed": [self.data], "powers": [self.config], **options}
        return Guard(self.root, self.root, rules, sandboxed=lambda: sandboxed, **folders)

    def bash(self, command, setting=None, *, unconfined=False, **options):
        return self.guard(setting, **options).judge([Need("bash", command, str(self.root), unconfined)])

    def file(self, permission, path, setting=None, **options):
        return self.guard(setting, **options).judge([Need(permission, str(self.root / path))])


@pytest.fixture(scope="module")
def shared_scene(tmp_path_factory):
    return Scene(tmp_path_factory.mktemp("user").resolve())


@pytest.fixture
def scene(shared_scene, home, monkeypatch):
    """For tests that change nothing in it."""
    monkeypatch.setenv("HOME", str(shared_scene.home))
    return shared_scene


@pytest.fixture
def own_scene(home):
    return Scene(home.resolve())
