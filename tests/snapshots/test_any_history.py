"""Random work on a few names, so that files, folders and links keep trading places."""

import os
import random
import shutil
from contextlib import suppress

import pytest

MOVES = [
    lambda path, other, text: path.write_text(text),
    lambda path, other, text: path.mkdir(parents=True),
    lambda path, other, text: path.unlink(),
    lambda path, other, text: shutil.rmtree(path),
    lambda path, other, text: path.rename(other),
    lambda path, other, text: path.chmod(0o700 | int(text) % 8),
    lambda path, other, text: path.symlink_to(other),
]


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", "5"))))
async def test_each_turn_is_undone_and_redone_exactly(project, either_way, seed):
    dice = random.Random(seed)

    def somewhere():
        return project.root.joinpath(*dice.choices("ab", k=dice.randint(1, 3)))

    def work():
        for move in dice.choices(MOVES, [5, 3, 1, 1, 5, 1, 1], k=dice.randint(0, 8)):
            with suppress(OSError):
                move(somewhere(), somewhere(), str(dice.randint(10, 13)))

    project.commit("mkdir -p a/a; echo 1 >a/a/a; echo 2 >a/b")
    for _ in range(10):
        work()
        before, calls = project.picture(), []
        for _ in range(3):
            mark = await project.snapshots.mark(None)
            work()
            calls.append(await project.changes(mark))
        after = project.picture()
        assert not any(call.skipped for call in calls)
        for act, expected in [(project.undo, before), (project.redo, after)]:
            assert (await act(*calls)).left == {}
            assert project.picture() == expected
