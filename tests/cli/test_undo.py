import signal
import subprocess
import time

import pytest

from gauntlet.script import Call, edit, shell


@pytest.fixture(params=["in Git", "outside Git"])
def two_turns(request, pawl):
    pawl.write("a.txt", "one\n")
    pawl.write("b.txt", "mine\n")
    if request.param == "in Git":
        subprocess.run(["git", "init", "-q"], cwd=pawl.project, check=True)
    pawl.play([edit("a.txt", "one", "two")])
    pawl("run", "First turn")
    pawl.play([shell("echo three > a.txt; echo new > c.txt")])
    pawl("run", "-c", "Second turn")


def files(pawl):
    return {path.stem: path.read_text().strip() for path in pawl.project.glob("*.txt")}


def test_undo_and_redo_go_a_turn_at_a_time_and_spare_the_users_files(pawl, two_turns):
    pawl.write("b.txt", "still mine\n")
    assert "-two\n+three\n" in pawl("diff").stdout
    assert "-one\n+three\n" in pawl("diff", "--all").stdout
    assert pawl("undo").stdout == 'Undid "Second turn"\n  restored  a.txt\n  removed   c.txt\n'
    assert files(pawl) == {"a": "two", "b": "still mine"}
    pawl("undo")
    assert files(pawl) == {"a": "one", "b": "still mine"}
    assert "nothing to undo" in pawl("undo", code=1).stderr
    pawl("redo")
    pawl("redo")
    assert files(pawl) == {"a": "three", "b": "still mine", "c": "new"}


def test_the_conversation_goes_back_too_and_a_new_prompt_ends_redo(pawl, two_turns):
    pawl("undo")
    pawl("run", "-c", "Another way")
    assert pawl.server.turns[-1].texts("user") == ["First turn", "Another way"]
    assert "nothing to redo" in pawl("redo", code=1).stderr


def test_a_conflict_is_reported_and_not_overwritten(pawl, two_turns):
    pawl.write("a.txt", "the user's own\n")
    pawl.env = {}  # Undo needs no key.
    assert "left      a.txt" in pawl("undo", code=1).stdout
    assert files(pawl) == {"a": "the user's own", "b": "mine"}


@pytest.mark.parametrize(("flags", "code", "left"), [([], 1, {"a": "half"}), (["--all"], 0, {})])
def test_changes_around_a_crash_may_be_the_users_and_go_only_when_asked(pawl, flags, code, left):
    pawl.play([shell("echo half > a.txt; sleep 60")])
    process = pawl.start("run", "Go")
    while files(pawl) != {"a": "half"}:
        time.sleep(0.01)
    process.send_signal(signal.SIGKILL)
    process.wait()
    pawl("undo", *flags, code=code)
    assert files(pawl) == left


def test_a_new_folder_of_many_files_takes_a_line_and_an_outside_file_has_its_whole_path(pawl, tmp_path):
    outside = tmp_path.resolve() / "notes.txt"
    fill = "for n in $(seq 30); do mkdir -p env/$n; echo > env/$n/a; done"
    pawl.play([shell(fill), Call("write", {"filePath": str(outside), "content": "x"})])
    pawl("run", "Go")
    pawl.write("env/7/mine", "")
    assert sorted(pawl("undo", code=1).stdout.splitlines()[1:]) == [
        "  left      env/7: the folder holds other files",
        "  left      env: the folder holds other files",
        f"  removed   {outside}",
        "  removed   59 paths in env",
    ]


def test_a_cache_that_ignores_itself_is_no_conflict(pawl):
    subprocess.run(["git", "init", "-q"], cwd=pawl.project, check=True)
    pawl.play([shell("mkdir .pytest_cache; echo '*' > .pytest_cache/.gitignore; echo new > a.txt")])
    pawl("run", "Go")
    assert pawl("undo").stdout == 'Undid "Go"\n  removed   a.txt\n'
