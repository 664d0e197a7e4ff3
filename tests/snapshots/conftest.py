import os
import stat
import subprocess

import msgspec
import pytest

from pawl.core.entries import Changed, FileChange
from pawl.snapshots import ProjectSnapshots, repository, watcher

IDENTITY = {f"GIT_{who}_{what}": "a@example.com" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
# After a commit, newer Git starts a process that works on in `.git` behind the test's back.
QUIET = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "maintenance.auto", "GIT_CONFIG_VALUE_0": "false"}


class Project:
    """A folder, with the user and the agent who work in it."""

    def __init__(self, root, store):
        self.root, self.store = root, store
        self.snapshots = ProjectSnapshots(root, store)

    def user(self, command):
        env = os.environ | IDENTITY | QUIET
        done = subprocess.run(["bash", "-ec", command], cwd=self.root, env=env, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    def commit(self, command):
        """Leaves files that are older than the index, as Git then trusts their times."""
        self.user(f"git init -q; {command}; sleep 0.02; git add -A; git commit -qm files")

    async def agent(self, command, paths=None):
        mark = await self.snapshots.mark(paths and [str(self.root / path) for path in paths])
        self.user(command)
        return await self.changes(mark)

    async def changes(self, mark):
        changed = await self.snapshots.changes("1.0", msgspec.json.decode(msgspec.json.encode(mark)))
        return msgspec.json.decode(msgspec.json.encode(changed), type=Changed)

    async def undo(self, *calls):
        return await self.snapshots.restore([change for call in calls for change in call.files][::-1])

    async def redo(self, *calls):
        return await self.snapshots.restore([FileChange(c.path, c.after, c.before) for x in calls for c in x.files])

    async def diff(self, *calls):
        return await self.snapshots.diff([change for call in calls for change in call.files])

    async def round_trip(self, command, paths=None):
        """Runs a command, and checks that undo and redo are exact and can be repeated."""
        before = self.picture()
        changed = await self.agent(command, paths)
        after = self.picture()
        assert changed.skipped == ()
        for act, expected in [(self.undo, before), (self.undo, before), (self.redo, after), (self.redo, after)]:
            assert (await act(changed)).left == {}
            assert self.picture() == expected
        return changed

    def names(self, items):
        return [os.path.relpath(getattr(item, "path", item), self.root) for item in items]

    def text(self, name):
        return (self.root / name).read_text()

    def stored(self):
        return sum(path.stat().st_size for path in self.store.glob("blobs/*"))

    def picture(self, git=False):
        found = {}
        for path in self.root.rglob("*"):
            if (".git" in path.parts) == git:
                mode = path.lstat().st_mode
                content = os.readlink(path) if stat.S_ISLNK(mode) else stat.S_ISREG(mode) and path.read_bytes()
                found[str(path.relative_to(self.root))] = (mode, content, git and path.lstat().st_ctime_ns)
        return found


@pytest.fixture
async def project(tmp_path, monkeypatch):
    """Its repositories lend their objects, however small they are."""
    monkeypatch.setattr(repository, "FEW_FILES", 0)
    (tmp_path / "my app é").mkdir()
    project = Project(tmp_path / "my app é", tmp_path / "data" / "snapshots")
    yield project
    await project.snapshots.close()


@pytest.fixture(params=["watched", "scanned"])
def either_way(request, monkeypatch):
    if request.param == "scanned":
        monkeypatch.setattr(watcher, "_LOCAL", set())
