import os

import pytest

from pawl.snapshots import copies, states, tree

pytestmark = pytest.mark.usefixtures("either_way")

FILES = "mkdir -p src/deep; echo a >a; echo b >src/b; echo c >src/deep/c; chmod 600 src/b; ln -s a link"


@pytest.mark.parametrize("setup", ["commit", "user"])
async def test_every_kind_of_change_is_undone_and_redone(project, setup):
    getattr(project, setup)(FILES)
    project.user("mkdir -m 750 empty")
    for command in [
        "mv src lib; echo more >>lib/deep/c; rmdir empty",
        "echo later >lib/deep/d; chmod 755 a; chmod 700 lib; ln -sfn nowhere link",
        "rm a; mkdir a; echo inner >a/inner; rm -r lib/deep; echo file >lib/deep",
        "mv a t; mv lib a; mv t lib; echo x >>a/b",
        "echo y >>lib/inner; rm -r a; ln -s lib a",
        r"""for n in 'a b' $'new\nline' $'caf\xe9' $'\xef\xbf\xbde9' ':(top)' -n '*'; do echo "$n" >"./$n"; done""",
        "rm -r ./*",
    ]:
        assert (await project.round_trip(command)).files


async def test_a_call_is_not_blamed_for_what_the_user_did_before_it(project):
    project.commit(FILES)
    await project.agent("true")
    project.user("echo mine >a; echo mine >notes; echo mine >>src/b")
    changed = await project.agent("echo agent >a; touch src/deep/c")
    assert project.names(changed.files) == ["a"]
    await project.undo(changed)
    assert project.text("a") == "mine\n"


async def test_writes_of_one_size_in_one_tick_are_told_apart(project):
    file = project.root / "a"
    for number in range(10, 40):
        file.write_text(f"u{number}")
        mark = await project.snapshots.mark(None)
        file.write_text(f"a{number}")
        assert project.names((await project.changes(mark)).files) == ["a"]


async def test_a_change_under_another_name_of_the_file_is_seen(project):
    project.user("echo 1 >a; ln a ../other")
    await project.agent("true")
    project.user("echo mine >../other")
    await project.undo(await project.agent("rm a"))
    assert project.text("a") == "mine\n"


async def test_a_change_through_a_new_hard_link_is_undone_in_the_original(project):
    project.commit("mkdir src; echo 1 >src/a")
    await project.undo(await project.agent("ln src/a b; echo 2 >b"))
    assert project.user("grep -r . --exclude-dir=.git") == "src/a:1\n"


async def test_a_new_spelling_of_a_name_is_no_new_file(project):
    """As `mv a A` looks where case makes no difference: `a` is no longer listed, and yet leads to `A`."""
    project.user("mkdir old; echo 1 >old/a")
    changed = await project.agent("ln old/a A; echo old >.gitignore")
    assert (project.names(changed.files), project.names(changed.skipped)) == ([".gitignore"], ["A"])


async def test_ignored_files_are_left_out_unless_tracked(project):
    project.commit("mkdir out; echo 1 >out/kept; git add out; printf 'out/\n*.log\n!keep.log\n' >.gitignore")
    changed = await project.agent("echo 2 | tee out/kept out/new a.log keep.log; mkfifo pipe")
    assert (project.names(changed.files), changed.skipped) == (["keep.log", "out/kept"], ())


async def test_outside_git_packages_and_caches_are_left_out(project):
    changed = await project.agent("mkdir node_modules __pycache__; touch node_modules/a __pycache__/b c")
    assert project.names(changed.files) == ["c"]


@pytest.mark.parametrize("rules", [".gitignore", ".git/info/exclude", "~/.config/git/ignore"])
async def test_files_that_come_into_view_were_not_created(project, rules):
    project.commit(f"mkdir -p ~/.config/git; printf 'data/\n*.db\n' >{rules}; touch a")
    project.user("mkdir -p data/deep; echo mine | tee data/deep/x my.db")
    await project.undo(await project.agent(f": >{rules}"))
    assert project.text("data/deep/x") == project.text("my.db") == "mine\n"
    project.user(f": >{rules}")
    assert project.names((await project.round_trip("echo new | tee data/deep/x my.db")).files) == [
        "data/deep/x",
        "my.db",
    ]


async def test_files_that_leave_the_view_were_not_deleted(project):
    project.user("mkdir data; echo 1 | tee data/x data/y my.db")
    changed = await project.round_trip("printf 'data/\n*.db\n' >.gitignore; echo 2 >data/y")
    assert project.names(changed.files) == [".gitignore", "data/y"]


async def test_undo_does_not_remove_what_was_moved_out_of_an_ignored_place(project):
    project.commit("printf 'data/\n.env\n' >.gitignore; mkdir data; echo mine | tee data/x .env")
    changed = await project.agent("mv data moved; mv .env settings")
    assert project.names(changed.skipped) == ["moved/x", "settings"]
    await project.undo(changed)
    assert project.text("moved/x") == project.text("settings") == "mine\n"


async def test_a_huge_file_is_skipped_and_only_when_it_changes(project, monkeypatch):
    monkeypatch.setattr(states, "MAX_FILE", 100)
    project.user("seq 100 >huge")
    assert (await project.agent("echo 1 >small")).skipped == ()
    changed = await project.agent("seq 200 >huge; seq 300 >small")
    assert (changed.files, project.names(changed.skipped)) == ((), ["huge", "small"])


async def test_data_is_copied_only_up_to_a_limit_and_small_files_first(project, monkeypatch):
    monkeypatch.setattr(copies, "MAX_AHEAD", 50_000)
    project.user("for n in 1 2 3 4; do head -c $((30000 + n)) /dev/urandom >data$n; done; echo code >main.py")
    mark = await project.snapshots.mark(None)
    assert project.stored() < 50_000
    project.user("rm main.py data3; mv data4 moved")
    changed = await project.changes(mark)
    assert (project.names(changed.files), project.names(changed.skipped)) == (["main.py"], ["data3", "data4", "moved"])


@pytest.mark.parametrize("limit", ["MAX_UNTRACKED", "MAX_UNTRACKED_IN_FOLDER"])
async def test_a_crowded_folder_is_named_as_skipped(project, monkeypatch, limit):
    monkeypatch.setattr(tree, limit, 5)
    project.commit("mkdir data; echo 1 | tee a data/tracked")
    project.user("touch data/{1..9}")
    changed = await project.agent("echo 2 | tee a data/tracked data/1")
    assert (project.names(changed.files), project.names(changed.skipped)) == (["a", "data/tracked"], ["data"])
    changed = await project.agent("rm data/{2..9}; touch data")
    assert (changed.files, project.names(changed.skipped)) == ((), ["data"])


async def test_the_home_folder_is_never_scanned(project, monkeypatch):
    monkeypatch.setenv("HOME", str(project.root))
    project.user("echo 1 >a")
    changed = await project.agent("echo 2 >a")
    assert (changed.files, changed.skipped, project.stored()) == ((), (str(project.root),), 0)
    await project.round_trip("echo 3 >a", ["a"])


async def test_pawls_own_data_in_the_project_is_left_out(project):
    inside = type(project)(project.root, project.root / "data" / "snapshots")
    inside.user("mkdir data")
    assert inside.names((await inside.agent("echo 1 | tee a data/journal")).files) == ["a"]
    await inside.snapshots.close()


async def test_a_project_that_is_replaced_whole_is_followed(project):
    project.user("echo 1 >a")
    await project.round_trip('mv "$PWD" ../old; mkdir "$PWD"; echo 2 >"$PWD/b"')
    await project.round_trip("echo 3 >b")


async def test_more_events_than_the_kernel_queues_are_made_up_for(project):
    project.user("echo 1 | tee a b c")
    mark = await project.snapshots.mark(None)
    for _ in range(9000):
        os.utime(project.root / "a")
        os.utime(project.root / "b")
    project.user("echo 2 >c")
    assert project.names((await project.changes(mark)).files) == ["c"]
    await project.round_trip("echo 3 >c")


async def test_a_new_file_with_the_inode_of_an_ignored_one_is_covered(project):
    project.commit("printf 'out/\n*.log\n' >.gitignore; mkdir out; touch a.log")
    changed = await project.agent("rm -r out a.log; sleep 0.02; mkdir new; touch b new/c")
    assert (project.names(changed.files), changed.skipped) == (["b", "new", "new/c"], ())


async def test_a_folder_that_cannot_be_read_is_no_obstacle(project):
    project.user("mkdir closed; echo 1 >closed/a; chmod 0 closed")
    changed = await project.agent("echo 1 >b")
    project.user("chmod 755 closed")
    assert (project.names(changed.files), changed.skipped) == (["b"], ())
    await project.round_trip("echo 2 >closed/a")
