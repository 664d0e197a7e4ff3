import itertools
import os
import shutil

import pytest

from pawl.snapshots import restore


async def test_the_users_changes_are_spared_and_reported(project):
    project.user("for name in a b c d mine; do seq 20 >$name; done")
    changed = await project.agent("echo agent | tee -a a b c d; mkdir new; touch new/agents")
    project.user("sed -i.bak 1d b; chmod +x c; rm d; echo more >>mine; touch new/users")
    before = project.picture()
    restored = await project.undo(changed)
    assert project.names(restored.files) == ["a", "new/agents"]
    assert project.names(restored.left) == ["b", "c", "d", "new"]
    assert list(restored.left.values()) == [restore.CHANGED] * 3 + [restore.NOT_EMPTY]
    assert {name for name, was in before.items() if project.picture().get(name) != was} == {"a", "new/agents"}


async def test_a_change_of_the_users_between_two_of_the_agents_is_where_undo_stops(project):
    first = await project.agent("echo one >a", ["a"])
    project.user("echo mine >>a")
    second, third = await project.agent("echo two >a"), await project.agent("echo three >a", ["a"])
    for _ in range(2):
        assert list((await project.undo(first, second, third)).left.values()) == [restore.BETWEEN]
        assert project.text("a") == "one\nmine\n"
    for _ in range(2):
        assert (await project.redo(first, second, third)).left == {}
        assert project.text("a") == "three\n"


async def test_a_second_try_changes_nothing_whatever_the_history(project):
    file, calls = project.root / "a", {}
    for before, after in itertools.permutations("ABC", 2):
        file.write_text(before)
        calls[before, after] = await project.agent(f"printf {after} >a", ["a"])
    for *history, now in itertools.product(calls.values(), calls.values(), "ABC"):
        file.write_text(now)
        await project.undo(*history)
        once = file.read_text()
        await project.undo(*history)
        assert file.read_text() == once


async def test_nothing_is_written_through_a_link(project):
    project.user("mkdir src ../elsewhere; echo 1 | tee src/gone src/edited")
    changed = await project.agent("rm src/gone; echo 2 | tee src/edited src/new")
    project.user("cp src/* ../elsewhere; rm -r src; ln -s ../elsewhere src")
    assert project.names((await project.undo(changed)).left) == ["src/edited", "src/gone", "src/new"]
    assert project.user("cd ../elsewhere; grep . *") == "edited:2\nnew:2\n"


@pytest.mark.parametrize("damage", ["rm", "truncate -s 1"])
async def test_a_lost_copy_is_reported_and_costs_no_file(project, damage):
    project.user("echo old | tee a b")
    changed = await project.agent("echo new >a; rm b; mkdir b")
    project.user(f"{damage} '{project.store}'/blobs/*")
    before = project.picture()
    assert list((await project.undo(changed)).left.values()) == [restore.PRUNED] * 2
    assert project.picture() == before


async def test_undo_keeps_what_redo_needs(project):
    changed = await project.agent("echo new >a")
    shutil.rmtree(project.store)
    await project.undo(changed)
    await project.redo(changed)
    assert project.text("a") == "new\n"


async def test_a_read_only_folder_comes_back(project):
    project.user("mkdir closed; echo 1 >closed/a; chmod 555 closed")
    await project.round_trip("chmod 755 closed; echo 2 >closed/b")
    await project.round_trip("rm -r closed")


@pytest.mark.skipif(not hasattr(os, "setxattr"), reason="Python has extended attributes only on Linux")
async def test_a_restored_file_keeps_its_attributes_and_looks_new_to_make(project):
    project.user("echo 1 >a")
    os.setxattr(project.root / "a", "user.note", b"mine")
    await project.undo(await project.agent("echo 2 >a; touch -t 200001010000 a"))
    assert os.getxattr(project.root / "a", "user.note") == b"mine"
    assert (project.root / "a").stat().st_mtime > 10**9
