import asyncio
import os
import shutil
import subprocess
import sys
import threading

import msgspec
import pytest

from pawl.snapshots import ProjectSnapshots, prune, store

PRELUDE = """
import asyncio, os, sys, msgspec, resource, signal
from pathlib import Path
from pawl.core.entries import FileChange
from pawl.snapshots import ProjectSnapshots, prune
store = Path(sys.argv[1])
snapshots, run = ProjectSnapshots(Path.cwd(), store), asyncio.run
"""


def elsewhere(project, code, *args):
    """Another process, in the same project and store."""
    command = [sys.executable, "-c", PRELUDE + code, project.store, *args]
    return subprocess.Popen(command, cwd=project.root, stdout=subprocess.PIPE, text=True)


def age(project, seconds):
    for path in [*project.store.glob("blobs/*"), *project.store.glob("marks/*")]:
        os.utime(path, (0, path.stat().st_mtime - seconds))


async def test_marks_outlive_a_killed_process(project):
    project.commit("mkdir data; echo 1 | tee a b c data/x; echo data >.gitignore")
    code = """
run(snapshots.mark(None))
Path("b").write_text("mine")
os.unlink("c")
print(run(snapshots.mark(None)), run(snapshots.mark([os.path.abspath("a")])), sep="\\n", flush=True)
os.kill(os.getpid(), signal.SIGKILL)
"""
    whole, named = elsewhere(project, code).communicate()[0].splitlines()
    before = project.picture()
    project.user("echo 2 | tee a b new; : >.gitignore")
    assert project.names((await project.changes(named)).files) == ["a"]
    await project.undo(await project.changes(whole))
    assert project.picture() == before


async def test_a_log_stays_only_while_a_mark_needs_it(project):
    await project.agent("true")
    await project.snapshots.close()
    assert not list(project.store.glob("marks/*"))
    mark = await project.snapshots.mark(None)
    await project.snapshots.close()
    project.user("touch a")
    assert project.names((await project.changes(mark)).files) == ["a"]


async def test_a_pruned_mark_covers_nothing_and_says_so(project):
    mark = await project.snapshots.mark(None)
    await project.snapshots.close()
    shutil.rmtree(project.store)
    assert (await project.changes(mark)).skipped == (str(project.root),)


@pytest.mark.parametrize("renames", range(4))
async def test_a_restore_that_is_killed_is_finished_by_the_next(project, renames):
    project.user("mkdir folder; echo 1 | tee a folder/b file")
    before = project.picture()
    changed = await project.agent("rm -r folder file; mkdir file; echo 2 | tee a folder file/c")
    code = """
left = iter(range(int(sys.argv[3])))
def hook(event, args):
    if event == "os.rename" and ".pawl-undo" in str(args[0]) and next(left, None) is None:
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(hook)
run(snapshots.restore(msgspec.json.decode(sys.argv[2], type=list[FileChange])))
"""
    with elsewhere(project, code, msgspec.json.encode(changed.files), str(renames)) as process:
        assert process.wait() == -9
    assert (await project.undo(changed)).left == {}
    assert project.picture() == before


async def test_a_full_disk_fails_no_call_and_leaves_no_half_file(project):
    project.user("seq 1000 >a")
    changed = await project.agent("seq 2000 >a")
    project.user("seq 3000 >b")
    code = """
resource.setrlimit(resource.RLIMIT_FSIZE, (120, 120))
print(*run(snapshots.restore(msgspec.json.decode(sys.argv[2], type=list[FileChange]))).left.values())
marks = [run(snapshots.mark(paths)) for paths in (None, [os.path.abspath("b")])]
os.unlink("b")
print(*(os.path.basename(*run(snapshots.changes("1.0", mark)).skipped) for mark in marks))
"""
    output = elsewhere(project, code, msgspec.json.encode(changed.files)).communicate()[0]
    assert output == "it cannot be written: File too large\nb b\n"
    assert project.user("ls -A; tail -1 a") == "a\n2000\n"
    assert not list(project.store.glob("blobs/draft*"))


@pytest.mark.parametrize("fault", ["no store", "no git"])
async def test_a_snapshot_that_cannot_be_taken_is_skipped(project, monkeypatch, fault):
    project.user("echo 1 >a")
    if fault == "no git":
        monkeypatch.setenv("PATH", "/nowhere")
    else:
        project.store.parent.write_text("in the way")
    mark = await project.snapshots.mark(None)
    (project.root / "a").write_text("2")
    changed = await project.changes(mark)
    assert (changed.files, changed.skipped) == ((), (str(project.root),))


async def test_ten_processes_share_a_store_that_is_being_pruned(project):
    code = """
file = Path(sys.argv[2]).absolute()
async def work():
    for turn in range(6):
        file.write_text(f"before {turn}")
        mark = await snapshots.mark(None if turn % 2 else [str(file)])
        file.write_text(f"after {turn}")
        prune(store)
        changed = await snapshots.changes("1.0", mark)
        await snapshots.restore([change for change in changed.files if change.path == str(file)])
        assert file.read_text() == f"before {turn}"
run(work())
"""
    await project.agent("for turn in 0 1 2 3 4 5; do printf 'before %s' $turn >old$turn; done")
    project.user("rm old*")
    age(project, store.MAX_AGE + 1)
    processes = [elsewhere(project, code, f"file{number}") for number in range(10)]
    assert [(process.communicate(), process.returncode)[1] for process in processes] == [0] * 10


async def test_sessions_share_one_tracker_and_keep_their_own_marks(project):
    threads = threading.active_count()
    sessions = [ProjectSnapshots(project.root, project.store) for _ in range(50)]
    marks = await asyncio.gather(*(session.mark(None) for session in sessions))
    assert threading.active_count() <= threads + 1
    project.user("touch a")
    assert project.names((await project.agent("touch b")).files) == ["b"]
    for session, mark in zip(sessions, marks, strict=True):
        assert project.names((await session.changes("1.0", mark)).files) == ["a", "b"]
        await session.close()


async def test_pruning_goes_by_age_then_by_size_and_spares_what_is_in_use(project, monkeypatch):
    for name, wait in [("ancient", store.MAX_AGE), ("old", 10), ("recent", store.IN_USE + 1), ("now", 0)]:
        await project.agent(f"printf {name} >{name}", [name])
        age(project, wait)
    for cap, rest in [(2**30, "old recent now"), (2 * store.BLOCK, "recent now"), (0, "now")]:
        monkeypatch.setattr(store, "MAX_BYTES", cap)
        prune(project.store)
        assert {path.read_text() for path in project.store.glob("blobs/*")} == set(rest.split())


async def test_a_long_lived_process_copies_again_what_was_pruned(project):
    await project.agent("echo 1 >a; sleep 0.03")
    age(project, store.MAX_AGE + 1)
    prune(project.store)
    assert project.stored() == 0
    await project.round_trip("rm a")


async def test_the_store_is_for_its_owner_only(project):
    await project.agent("echo 1 >a")
    assert {path.stat().st_mode & 0o077 for path in [project.store, *project.store.rglob("*")]} == {0}


def test_an_unused_instance_imports_and_writes_nothing_more(project):
    code = "run(snapshots.close()); print(*sorted(n for n in sys.modules if 'snapshots.' in n or n == 'hashlib'))"
    assert elsewhere(project, code).communicate()[0].split() == ["pawl.snapshots.project", "pawl.snapshots.store"]
    assert not project.store.parent.exists()


async def test_old_copies_are_pruned_once_a_day_by_a_session_that_wrote(tmp_path):
    store, file = tmp_path / "store", tmp_path / "file"
    file.write_text("now")
    for name, survives in (("first", False), ("second", True)):
        (store / "blobs").mkdir(parents=True, exist_ok=True)
        (old := store / "blobs" / name).touch()
        os.utime(old, (0, 0))
        snapshots = ProjectSnapshots(tmp_path, store)
        await snapshots.mark([str(file)])
        await snapshots.close()
        assert old.exists() == survives
