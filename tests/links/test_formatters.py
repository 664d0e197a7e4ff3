import os
import sys
from pathlib import Path

import pytest

from pawl.links import formatters
from pawl.testing import calls


def shouting(script='tr a-z A-Z < "$1" > "$1.new" && mv "$1.new" "$1"'):
    return {"shout": {"command": ["sh", "-c", script, "sh", "$FILE"], "extensions": [".txt"]}}


def write(content, path="a $(b).txt"):
    return calls("write", filePath=path, content=content)


async def test_the_change_is_the_calls_own_and_the_next_write_is_not_stale(bench):
    bench.configure(formatter=shouting())
    async with bench.session(write("one\n"), write("two\n"), write("as is\n", "a.md")) as session:
        await session.run("Go.")
        assert (bench.text("a $(b).txt"), bench.text("a.md")) == ("TWO\n", "as is\n")
        assert "-one\n+ONE" in bench.model.results[0].output
        await session.undo()
    assert not (bench.folder / "a $(b).txt").exists()


async def test_formatting_does_not_count_as_reading(bench):
    bench.configure(formatter=shouting())
    bench.write("a.txt", "one\nunseen\n")
    _, refused = await bench.run(calls("edit", filePath="a.txt", oldString="one", newString="two"), write("x", "a.txt"))
    assert "have not read it" in refused


async def test_one_that_formats_the_whole_project_is_undone_whole(bench):
    bench.configure(formatter={"all": {"command": ["sh", "-c", "echo tidy > other.txt"], "extensions": [".txt"]}})
    bench.write("other.txt", "mine\n")
    async with bench.session(write("one\n")) as session:
        await session.run("Go.")
        assert bench.text("other.txt") == "tidy\n"
        await session.undo()
    assert bench.text("other.txt") == "mine\n"


async def test_one_that_hangs_half_way_costs_no_work_and_is_dropped(bench, monkeypatch):
    monkeypatch.setattr(formatters, "SECONDS", 1)
    bench.configure(formatter=shouting(': > "$1"; sleep 600'))
    await bench.run(write("one\n", "a.txt"), write("two\n", "b.txt"))
    assert (bench.text("a.txt"), bench.text("b.txt"), len(bench.notices)) == ("one\n", "two\n", 1)
    assert not bench.processes()


@pytest.mark.parametrize(("project", "expected"), [("[tool.ruff]\n", "x = 1\n"), ("[project]\n", "x=1")])
async def test_a_built_in_one_runs_where_the_project_uses_it(bench, monkeypatch, project, expected):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.defpath}")
    bench.configure(formatter=True)
    bench.write("pyproject.toml", project)
    _, broken = await bench.run(write("x=1", "src/a.py"), write("def (", "src/b.py"))
    assert bench.text("src/a.py") == expected and ("ruff could not format" in broken) == ("ruff" in project)


async def test_a_built_in_one_runs_beside_its_config_and_rustfmt_is_told_the_edition(bench):
    bench.write("node_modules/.bin/rustfmt", '#!/bin/sh\necho "$1 $2" > ran\n', 0o755)
    bench.write("rust/rustfmt.toml", "")
    bench.write("rust/Cargo.toml", '[workspace.package]\r\nedition = "2024"\r\n')
    bench.write("rust/crate/Cargo.toml", "[package]\nedition.workspace = true\n")
    bench.configure(formatter=True)
    await bench.run(write("async fn f() {}", "rust/crate/src/a.rs"))
    assert bench.text("rust/ran") == "--edition 2024\n"


async def test_it_runs_in_the_sandbox(bench, home):
    bench.configure(formatter=shouting(f"env > ran; touch {home}/outside"))
    await bench.run(write("one\n"))
    assert "PATH" in bench.text("ran") and bench.key not in bench.text("ran") and not (home / "outside").exists()
