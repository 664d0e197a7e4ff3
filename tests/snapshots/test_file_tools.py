import os

from pawl.snapshots import states


async def test_a_new_file_goes_with_the_folders_made_for_it(project):
    changed = await project.round_trip("mkdir -p a/b; echo 1 >a/b/c", ["a/b/c"])
    assert project.names(changed.files) == ["a", "a/b", "a/b/c"]


async def test_ignored_and_outside_files_are_covered(project):
    project.commit("echo '*.db' >.gitignore; echo 1 | tee my.db ../outside")
    await project.undo(await project.agent("echo 2 | tee my.db ../outside", ["my.db", "../outside"]))
    assert project.text("my.db") == project.text("../outside") == "1\n"


async def test_a_link_stands_for_itself_and_its_target(project):
    project.user("mkdir real; echo 1 >real/a; ln -s real folder; ln -s a real/link")
    assert project.names((await project.round_trip("echo 2 >folder/link", ["folder/link"])).files) == ["real/a"]
    assert project.names((await project.round_trip("rm folder/link", ["folder/link"])).files) == ["real/link"]


async def test_a_large_file_with_a_name_that_is_not_utf8(project):
    project.user(r"seq 100000 >$'caf\xe9'")
    await project.round_trip(r"echo 2 >>$'caf\xe9'", [os.fsdecode(b"caf\xe9")])


async def test_a_failed_edit_changes_nothing(project):
    project.user("echo 1 >a; mkfifo pipe")
    changed = await project.agent("touch a", ["a", "pipe", "missing/b", "a/b", "x" * 300, "nul\0", "half\ud83d"])
    assert (changed.files, changed.skipped) == ((), ())


async def test_huge_files_and_gits_own_are_skipped(project, monkeypatch):
    monkeypatch.setattr(states, "MAX_FILE", 1000)
    project.commit("seq 1000 >huge")
    changed = await project.agent("echo | tee -a huge .git/config", ["huge", ".git/config"])
    assert (changed.files, project.names(changed.skipped)) == ((), [".git/config", "huge"])
