import pytest

from pawl.snapshots import repository

FILES = "printf 'one\\ntwo\\n' >a.txt; seq 1000 >b.txt"


async def test_clean_files_are_not_copied_until_they_change(project):
    project.commit(FILES)
    await project.agent("true")
    assert project.stored() == 0
    await project.round_trip("echo 1 >a.txt")
    assert project.stored() == len("one\ntwo\n1\n")


async def test_files_that_the_index_has_lost_sight_of_are_not_copied_either(project):
    project.commit(FILES)
    project.user("touch a.txt b.txt")
    await project.agent("true")
    assert project.stored() == 0
    await project.round_trip("rm a.txt")


@pytest.mark.parametrize(
    "setting",
    [
        "git config core.autocrlf true",
        "echo '*.txt text eol=crlf' >.gitattributes",
        "echo '*.txt working-tree-encoding=ISO-8859-1' >.gitattributes",
        "echo '*.txt filter=up' >.gitattributes; git config filter.up.clean 'tr a-z A-Z'",
        "echo '*.txt filter=lfs' >.gitattributes; git config filter.lfs.clean sha256sum",
    ],
)
async def test_the_bytes_on_disk_come_back_whatever_git_stores(project, setting):
    project.commit(rf"{setting}; printf 'caf\xe9\r\nb\r\n' >a.txt; printf 'a\r\nb\n' >b.txt")
    await project.round_trip("rm a.txt; echo new >b.txt")


@pytest.mark.parametrize(
    "step",
    [
        "git update-index --assume-unchanged a.txt; printf 'uno\\ndos\\n' >a.txt",
        "git update-index --skip-worktree a.txt; echo mine >a.txt",
        "git rm -q --cached a.txt; git add -N a.txt",
        "git update-index --index-version 4; git update-index --split-index",
        "git switch -qc b; echo 1 >a.txt; git commit -qam 1; git switch -q -; echo 2 >a.txt; git commit -qam 2"
        "; ! git merge b",
        "rm -rf .git; git init -q",
        "rm -rf .git; git init -q; git add -A",
        "rm -rf .git; git init -q --object-format=sha256; git add -A",
        "rm -rf .git/objects/??",
        "echo damaged >.git/index",
        "rm -rf .git; echo 'gitdir: /nowhere' >.git",
    ],
)
async def test_any_state_of_the_repository_will_do(project, step):
    project.commit(FILES)
    project.user(step)
    await project.round_trip("rm a.txt; echo new >b.txt")


async def test_a_sparse_checkout_borrows_the_files_that_it_has(project):
    project.commit(f"{FILES}; mkdir out; echo 1 >out/c.txt")
    project.user("git update-index --skip-worktree out/c.txt; rm -r out")
    await project.agent("true")
    assert project.stored() == 0
    await project.round_trip("rm a.txt")


async def test_undo_outlives_the_repository(project):
    project.commit(FILES)
    before = project.picture()
    changed = await project.agent("rm b.txt")
    project.user("rm -rf .git")
    await project.undo(changed)
    assert project.picture() == before


async def test_what_a_call_destroys_with_its_repository_is_skipped(project):
    project.commit(FILES)
    changed = await project.agent("rm -rf .git b.txt")
    assert (changed.files, project.names(changed.skipped)) == ((), ["b.txt"])


async def test_a_small_repository_is_copied_and_so_survives_that(project, monkeypatch):
    monkeypatch.setattr(repository, "FEW_FILES", 10)
    project.commit(FILES)
    await project.round_trip("rm -rf .git b.txt")


async def test_nested_repositories_and_submodules_are_covered(project):
    project.commit(FILES)
    project.user("git clone -q . ../other; git -c protocol.file.allow=always submodule -q add ../other module")
    project.user("git clone -q ../other nested; git init -q unborn; echo 1 >unborn/a.txt")
    changed = await project.round_trip("echo 2 | tee module/a.txt nested/a.txt unborn/a.txt")
    assert len(changed.files) == 3
    await project.undo(await project.agent("rm -rf module"))
    assert project.text("module/b.txt") == project.text("b.txt")


async def test_undoing_a_clone_leaves_its_git_folder(project):
    project.commit(FILES)
    changed = await project.agent("git clone -q . copy")
    assert project.names((await project.undo(changed)).left) == ["copy"]
    assert [path.name for path in (project.root / "copy").iterdir()] == [".git"]
    await project.redo(changed)
    assert project.text("copy/b.txt") == project.text("b.txt")


async def test_a_linked_worktree_borrows_and_ignores_as_its_repository_does(project):
    project.commit(f"{FILES}; echo '*.log' >.git/info/exclude")
    project.user("git worktree add -q ../linked")
    linked = type(project)(project.root.with_name("linked"), project.store)
    assert linked.names((await linked.agent("rm a.txt; touch x.log")).files) == ["a.txt"]
    assert linked.stored() == len("one\ntwo\n")
    await linked.snapshots.close()


async def test_nothing_of_a_repositorys_is_run_or_touched(project):
    project.commit(f"{FILES}; echo 'b.txt filter=x diff=x' >.gitattributes")
    trap = project.root.with_name("trap")
    trap.write_text(f"#!/bin/sh\ntouch '{trap}.ran'\n")
    trap.chmod(0o755)
    for name in ["core.fsmonitor", "filter.x.clean", "filter.x.smudge", "diff.x.textconv", "diff.external"]:
        project.user(f"git config {name} '{trap}'")
    # As in a partial clone, where Git fetches an object that it misses.
    project.user(
        f"git config remote.o.url .; git config remote.o.uploadpack '{trap}'; git config remote.o.promisor true"
    )
    project.user("rm .git/objects/$(git rev-parse HEAD:a.txt | sed 's|..|&/|')")
    project.user(f"for hook in post-index-change reference-transaction; do cp '{trap}' .git/hooks/$hook; done")
    before = project.picture(git=True)
    assert len(await project.diff(await project.round_trip("echo 1 | tee a.txt b.txt c.txt"))) == 3
    assert project.picture(git=True) == before
    assert not trap.with_suffix(".ran").exists()
