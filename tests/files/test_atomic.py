import asyncio
import os
import signal
import subprocess
import sys
import threading

import pytest

from pawl.core.errors import ToolFailure
from pawl.workspace.atomic import write_atomically

LARGE = "old\n" + "line\n" * 30_000  # Enough to be drafted in a thread.


@pytest.mark.parametrize("content", ["old\n", LARGE], ids=["small", "large"])
async def test_links_and_mode_are_kept(project, content):
    target = project.put("real/script", content)
    target.chmod(0o2751)
    (project / "link").symlink_to("real/script")
    await project.edit("link", "old", "new")
    assert (project / "link").is_symlink()
    assert target.stat().st_mode & 0o7777 == 0o2751
    os.link(target, project / "twin")
    for old, new in ("new", "much longer"), ("much longer", "x"):
        await project.edit("twin", old, new)
        assert target.read_text() == content.replace("old", new)
    assert set(project.tree()) == {"real", "real/script", "link", "twin"}


async def test_extended_attributes_are_kept(project):
    path = project.put("a", "old")
    try:
        os.setxattr(path, "user.label", b"blue")
    except (AttributeError, OSError):
        pytest.skip("no extended attributes here")
    await project.edit("a", "old", "new")
    assert os.getxattr(path, "user.label") == b"blue"


@pytest.mark.skipif(os.geteuid(), reason="only root can give a file away")
async def test_the_owner_is_kept(project):
    os.chown(path := project.put("a", "old"), 1234, 5678)
    await project.edit("a", "old", "new")
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)


async def test_what_must_not_be_written_is_refused(project):
    project.put("locked", "old").chmod(0o444)
    project.put("folder/inner")
    os.mkfifo(project / "pipe")
    assert "read-only" in await project.refusal(project.edit("locked", "old", "new"))
    assert "a folder" in await project.refusal(project.write("folder", "new"))
    assert "a pipe" in await project.refusal(project.write("pipe", "new"))
    assert "Not a directory" in await project.refusal(project.write("locked/a/b", "new"))
    assert "too long" in await project.refusal(project.write("new/" + "n" * 300, "new"))


def test_a_new_file_gets_its_mode_and_folders(tmp_path):
    write_atomically(tmp_path / "a/b/key", b"secret", mode=0o600)
    assert (tmp_path / "a/b/key").stat().st_mode & 0o777 == 0o600


WRITER = """
import resource, signal, sys
from pawl.workspace.atomic import write_atomically
signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[2]))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
try:
    write_atomically(sys.argv[1], bytes(50_000))
except OSError:
    sys.exit(7)
"""


@pytest.mark.parametrize("name", ["plain", "twin", "new/folder/file"])
def test_a_full_disk_leaves_no_trace(project, name):
    project.put("plain", "old")
    os.link(project.put("linked", "old"), project / "twin")
    before = project.tree()
    assert subprocess.run([sys.executable, "-B", "-c", WRITER, project / name, "SIG_IGN"]).returncode == 7
    assert project.tree() == before


def test_death_in_the_middle_of_a_write_leaves_the_file_whole(project):
    path = project.put("a", "old")
    assert subprocess.run([sys.executable, "-B", "-c", WRITER, path, "SIG_DFL"]).returncode == -signal.SIGXFSZ
    assert path.read_text() == "old"
    if sys.platform == "linux":
        assert project.tree() == {"a": b"old"}


TORN = """
import os, signal, sys
from pawl.workspace.atomic import write_atomically
pwrite = os.pwrite
def half(descriptor, data, offset):
    if os.fstat(descriptor).st_nlink < 2:
        return pwrite(descriptor, data, offset)
    pwrite(descriptor, data[:1], offset)
    if sys.argv[2] == "kill":
        signal.raise_signal(signal.SIGKILL)
    if sys.argv[2] == "interrupt":
        os.pwrite = pwrite
        raise KeyboardInterrupt
    raise OSError
os.pwrite = half
write_atomically(sys.argv[1], b"NEW")
"""


@pytest.mark.parametrize(("fault", "left"), [("kill", b"NEW"), ("bad disk", b"NEW"), ("interrupt", b"old")])
def test_a_file_with_hard_links_is_put_back_or_has_its_new_content_beside_it(project, fault, left):
    os.link(project.put("a", "old"), project / "twin")
    assert subprocess.run([sys.executable, "-B", "-c", TORN, project / "a", fault], capture_output=True).returncode
    assert left in project.tree().values()


@pytest.fixture
def slow_disk(monkeypatch):
    """Holds a write at its sync until `release` is set."""
    reached, release, sync = threading.Event(), threading.Event(), os.fsync

    def held(descriptor):
        reached.set()
        release.wait(30)
        sync(descriptor)

    monkeypatch.setattr(os, "fsync", held)
    return reached, release


async def test_a_cancelled_write_never_lands(project, slow_disk):
    reached, release = slow_disk
    project.put("a", LARGE)
    editing = asyncio.create_task(project.edit("a", "old", "new"))
    await asyncio.to_thread(reached.wait, 30)
    editing.cancel()
    with pytest.raises(asyncio.CancelledError):
        await editing
    release.set()
    await asyncio.get_running_loop().shutdown_default_executor()
    assert project.tree() == {"a": LARGE.encode()}


async def test_a_save_during_an_edit_is_not_overwritten(project, slow_disk):
    reached, release = slow_disk
    project.put("a", LARGE)
    editing = asyncio.create_task(project.edit("a", "old", "new"))
    await asyncio.to_thread(reached.wait, 30)
    project.put("a", "the user's")
    release.set()
    with pytest.raises(ToolFailure, match="Another program"):
        await editing
    assert project.tree() == {"a": b"the user's"}
