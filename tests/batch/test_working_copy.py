import os
import subprocess

import pytest

from pawl.faces.batch import working_copy
from pawl.faces.batch.git import Git
from pawl.faces.batch.mirrors import Mirrors
from pawl.faces.batch.working_copy import WorkingCopy

CHANGES = {
    "new, binary and odd names": r"printf '\0\1\377' > blob; echo x > ' -a b'; echo y > $'caf\xe9\n'; : > empty",
    "text that is not UTF-8": r"printf 'caf\xe9\n' >> app.txt; echo 'diff --git é' > plain",
    "line ends": r"printf 'a \r\nb' > app.txt",
    "modes, links and moves": "chmod +x app.txt; ln -s /etc link; mv lib/a.txt b.txt",
    "a file becomes a folder": "rm app.txt; mkdir app.txt; echo x > app.txt/x",
    "a folder becomes a file": "rm -r lib; echo x > lib",
    "a folder becomes a link": "mv lib moved; ln -s moved lib",
    "nested repositories": "git init -q sub; echo x > sub/x; git init -q sub/in; echo y > sub/in/y; git init -q none",
    "the model's own Git": "echo x > x; git add x; git -c user.name=a -c user.email=a@b commit -qm x; rm -rf .git",
}


def files(folder):
    found = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (os.path.join(parent, name) for name in (*folders, *names)):
            if os.path.islink(path):
                found[os.path.relpath(path, folder)] = os.readlink(path)
            elif os.path.isfile(path):
                with open(path, "rb") as file:
                    found[os.path.relpath(path, folder)] = file.read(), os.access(path, os.X_OK)
    return found


@pytest.fixture
def make(batch):
    batch.commit({"lib/a.txt": "a\n" * 20})
    git = Git(batch.env)
    mirrors = Mirrors(batch.root / "mirrors", git)

    async def make(name, rev="HEAD", patches=(), repo=str(batch.repo)):
        copy = WorkingCopy(git, batch.root / name, batch.root / f"{name}.git")
        await copy.create(mirrors.path(repo), await mirrors.commit("batch", repo, rev), patches)
        return copy

    return make


def change(copy, script):
    subprocess.run(["bash", "-ec", script], cwd=copy.files, check=True)


@pytest.mark.parametrize("script", CHANGES.values(), ids=list(CHANGES))
async def test_a_change_survives_as_a_patch_and_as_a_move(batch, make, script):
    copy = await make("first")
    trees = [await copy.stage()]
    for step in ("echo early >> lib/a.txt", script):
        change(copy, step)
        trees.append(await copy.stage())
    moved = await make("second", patches=[await copy.diff(*trees[:2]), await copy.diff(*trees[1:])])
    assert files(batch.applied(await copy.patch())) == files(copy.files) == files(moved.files)
    assert await moved.patch() == await copy.patch()


async def test_what_no_patch_can_hold_is_named(make, monkeypatch):
    monkeypatch.setattr(working_copy, "MAX_FILE", 100)
    monkeypatch.setattr(working_copy, "MAX_CHANGES", 150)
    copy = await make("copy")
    change(copy, "mkdir build; touch build/x; seq 99 > huge; seq 30 > fits; seq 31 > more; rm app.txt; mkfifo app.txt")
    assert (await copy.patch()).count("diff --git") == 1
    assert (sorted(copy.left_out), await copy.ignored()) == (["app.txt", "huge", "more"], ["build/"])


async def test_nothing_that_the_model_configures_runs_outside_the_sandbox(batch, make):
    copy = await make("copy")
    trap = f"git config filter.f.clean '{batch.effect('ran')}'; echo '* filter=f' > .gitattributes; echo x > x"
    change(copy, f"{trap}; git init -q sub; cd sub; {trap}")
    assert "sub/x" in await copy.patch()
    assert batch.effects() == []


async def test_a_copy_has_its_history_and_no_branch_leads_to_a_later_commit(batch, make):
    batch.git("tag", "-am", "v1", "v1")
    batch.git("update-ref", "refs/pull/1/head", unmerged := batch.commit({"app.txt": "later\n"}))
    batch.git("reset", "-q", "--hard", "v1")
    batch.git("clone", "-q", "--depth", "1", f"file://{batch.repo}", str(shallow := batch.root / "shallow"))
    assert (await make("pull", "refs/pull/1/head")).base == unmerged
    for copy, commits in [
        (await make("tag", "v1"), "2"),
        (await make("relative", "HEAD~1"), "1"),
        (await make("cut", repo=str(shallow)), "1"),
    ]:
        assert batch.git("rev-list", "--all", "--count", cwd=copy.files) == commits
        assert batch.git("status", "--porcelain", cwd=copy.files) == ""


async def test_a_branch_can_be_had_where_the_default_one_is_missing(batch, make):
    batch.git("symbolic-ref", "HEAD", "refs/heads/gone")
    assert (await make("copy", "main")).base == batch.git("rev-parse", "main")
