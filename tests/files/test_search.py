"""Each test runs on ripgrep and on Git, and expects the same of both."""

import asyncio
import os
import re
import shutil
import subprocess

import pytest

from pawl.core.permissions import Need

GIT = shutil.which("git")


@pytest.fixture(autouse=True, params=["rg", "git"])
def programs(request, tmp_path, monkeypatch):
    """The only folder on PATH."""
    (folder := tmp_path / "bin").mkdir()
    for name in {request.param, "git"}:
        (folder / name).symlink_to(shutil.which(name) or pytest.skip(f"{name} is not installed"))
    monkeypatch.setenv("PATH", str(folder))
    return folder / request.param


def git(folder, *arguments):
    subprocess.run([GIT, "-c", "user.name=a", "-c", "user.email=a@b", *arguments], cwd=folder, check=True)


@pytest.fixture(params=["repository", "folder"])
def tree(request, project):
    project.put(".gitignore", "node_modules/\n*.log\n/src/gen/*\ndist\n/src/deep/skip.py\n")
    for name in (
        *("a.py", ".hidden/b.py", "src/c.py", "src/d.ts", "src/deep/e.py", "src/[id]/f.ts"),
        *("src/x.log", "src/gen/g.py", "src/deep/skip.py", "node_modules/p/dist/h.min.js", "apps/web/dist/i.js"),
    ):
        project.put(name, "needle\n")
    (project / "link.py").symlink_to("a.py")
    (project / "linked").symlink_to("src")
    if request.param == "repository":
        git(project.folder, "init", "-q")
        project.put(".git/note.py", "needle\n")
    return project


SELECTIONS = [
    ("*.py", None, ".hidden/b.py a.py src/c.py src/deep/e.py"),
    ("./*.py", None, "a.py"),
    ("src/*.{py,ts}", None, "src/c.py src/d.ts"),
    ("{src,.hidden}/[a-c].p?", None, ".hidden/b.py src/c.py"),
    ("src/[id]/*", None, "src/[id]/f.ts"),
    ("**/**/deep/**", None, "src/deep/e.py"),
    ("*", "src", "src/[id]/f.ts src/c.py src/d.ts src/deep/e.py"),
    ("!*.py", "src", "src/[id]/f.ts src/d.ts"),
    ("*.py", "linked", "linked/c.py linked/deep/e.py"),
    ("*.js", None, ""),
    ("*.js", "node_modules", "node_modules/p/dist/h.min.js"),
    ("*.js", "node_modules/p", "node_modules/p/dist/h.min.js"),
    ("node_modules/**/*.min.js", None, "node_modules/p/dist/h.min.js"),
    ("**/node_modules/**/*.js", None, "node_modules/p/dist/h.min.js"),
    ("apps/*/dist/*.js", None, "apps/web/dist/i.js"),
    ("*", "src/gen", "src/gen/g.py"),
    ("*", "src/x.log", "src/x.log"),
    ("x.log", None, "src/x.log"),
]


async def test_which_files_are_searched(tree):
    for pattern, path, names in SELECTIONS:
        listed = (await tree.glob(pattern, path=path)).split("\n")
        matched = (await tree.grep("needle", include=pattern, path=path)).split("\n")
        if names:
            assert (listed, matched[::2]) == (names.split(), names.split()), (pattern, path)
        else:
            assert "Ignored folders" in listed[0] and "Ignored folders" in matched[0]


async def test_nested_repositories_excludes_and_attributes(project):
    git(project.folder, "init", "-q")
    project.put(".git/info/exclude", "private\n")
    project.put(".gitattributes", "*.lock -diff\n")
    project.put("../.gitignore", "*\n")
    project.put(".gitignore", "*.txt\n")
    for name in "private", "a.lock", "inner/b.txt", "inner/c":
        project.put(name, "needle\n")
    git(project / "inner", "init", "-q")
    project.put("inner/.gitignore", "c\n")
    project.put("binary", b"needle\n\0")
    assert await project.grep("needle") == "a.lock\n1|needle\ninner/b.txt\n1|needle"
    assert await project.grep("needle", path="inner") == "inner/b.txt\n1|needle"


async def test_the_users_git_settings_change_no_result(project, home):
    settings = (
        "[submodule]\nrecurse=true\n[color]\nui=always\n[grep]\npatternType=fixed\ncolumn=true\nlineNumber=true\n"
    )
    (home / ".gitconfig").write_text(settings)
    project.put("src/a", "needle\n")
    assert await project.grep("ne+dle", path="src") == "src/a\n1|needle"


async def test_patterns(project):
    project.put("a", "Alpha(1)\r\nnaïve 项目\r\n--flag\r\n")
    project.put("b", "port = 80 # 项目配置\n".encode("gbk"))
    for pattern, row in {
        r"(?i)alpha\(\d\)$": "a\n1|Alpha(1)",
        r"^\w+ 项.$": "a\n2|naïve 项目",
        r"(?<=--)flag|nothing": "a\n3|--flag",
        "--flag": "a\n3|--flag",
        "port": "b\n1|port = 80 # 项目配置",
    }.items():
        assert await project.grep(pattern) == row
    assert "The search failed" in await project.refusal(project.grep("Alpha("))
    assert "one line" in await project.refusal(project.grep("a\nb"))
    assert "not valid" in await project.refusal(project.glob("[z-a]"))
    assert "not valid" in await project.refusal(project.glob("a\0"))
    assert "alternatives" in await project.refusal(project.glob("{a,b}" * 30))


async def test_a_match_in_a_file_of_wide_characters_is_shown(project):
    project.put("wide", "a = 1\nb 项目配置\n".encode("utf-16"))
    assert (await project.grep("a|b", path="wide")).startswith("wide\n1|a = 1")


async def test_odd_names_stay_names(project):
    names = ["-", "--help/-n", ":(top)x", "a\nb", "a*", "a:1:b", os.fsdecode(b"caf\xe9")]
    for name in names:
        project.put(name, "needle\n")
    shown = [*names[:-1], "caf\ufffd"]
    assert await project.glob("*") == "\n".join(shown)
    assert await project.grep("needle") == "\n".join(f"{name}\n1|needle" for name in shown)
    assert await project.grep("needle", path="--help") == "--help/-n\n1|needle"
    for name in names[:-1]:
        assert await project.grep("needle", path=name) == f"{name}\n1|needle"


async def test_paths_that_cannot_be_searched(project):
    project.put("source/a", "x\n")
    os.mkfifo(project / "pipe")
    assert "Did you mean source?" in await project.refusal(project.grep("x", path="sorce"))
    assert "pipe" in await project.refusal(project.grep("x", path="pipe"))
    assert await project.grep("x") == "source/a\n1|x"


async def test_an_argument_of_another_agents_search_is_not_passed_over(project):
    assert "`-i`" in await project.refusal(project.grep("x", **{"-i": True}))
    assert "`exclude`" in await project.refusal(project.glob("*", exclude="*.py"))


async def test_a_closed_file_gives_nothing_away(project):
    project.put(".env", "KEY=secret\n")
    project.put(".env.example", "KEY=\n")
    note = "[Skipped, as the rules close them to reading: .env]"
    assert await project.grep("KEY") == f".env.example\n1|KEY=\n{note}"
    assert await project.glob("*") == f".env.example\n{note}"
    for _ in "few files", "many files":
        for path in None, ".env":
            right, wrong = [await project.call("grep", pattern=guess, path=path) for guess in ("=s", "=t")]
            assert right == wrong
            assert note in right.text
        for number in range(210):
            project.put(f"many/{number}")


async def test_pages_add_up_in_order(project):
    project.limit = 4_800
    for number in range(130):
        project.put(f"{number:03}", f"x {number} {'-' * 60}\n" * (1 + 120 * (number == 7)))
    for search, pattern, total in (project.grep, "x", 250), (project.glob, "*", 130):
        rows, offset = [], 1
        while more := re.search(r"\n\[.* of (\d+)\..*offset=(\d+)\.]", text := await search(pattern, offset=offset)):
            rows += text[: more.start()].split("\n")
            offset = int(more[2])
            assert int(more[1]) == total
        rows += text.split("\n")
        assert [*dict.fromkeys(row for row in rows if "|" not in row)] == [f"{number:03}" for number in range(130)]
        assert pattern == "*" or len({row for row in rows if "|" in row}) == total == sum("|" in row for row in rows)


async def test_a_long_line_is_cut_around_the_match_and_can_be_read_from_there(project):
    project.put("bundle.js", "é;" * 200_000 + "needle" + "b;" * 100_000)
    text = await project.grep("needle")
    assert len(text) < 400 and "é;needleb;" in text
    column = re.search(r"column=(\d+)", text)[1]
    assert (await project.read("bundle.js", column=column))[:200] == text.split("\n")[1][:200]


async def test_a_project_cannot_make_a_search_run_anything(project, monkeypatch):
    program = project.put("program", f"#!/bin/sh\n: > '{project / 'ran'}'\n")
    program.chmod(0o755)
    git(project.folder, "init", "-q")
    for key in "core.fsmonitor", "core.pager", "diff.x.textconv", "filter.x.clean":
        git(project.folder, "config", key, "./program")
    project.put(".gitattributes", "* diff=x filter=x\n")
    monkeypatch.setenv("RIPGREP_CONFIG_PATH", str(project.put("rgrc", "--pre=./program\n")))
    project.put("src/a", "needle\n")
    assert await project.grep("needle", path="src") == "src/a\n1|needle"
    assert not (project / "ran").exists()


async def test_a_stuck_search_is_ended_and_never_had_the_keys(project, programs, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-key")
    report = project / "../report"
    programs.unlink()
    programs.write_text(f"#!/bin/sh\n(echo $$; env) > '{report}.new'; mv '{report}.new' '{report}'; exec sleep 100\n")
    programs.chmod(0o755)
    searching = asyncio.create_task(project.grep("x"))
    while not report.exists():
        await asyncio.sleep(0.01)
    searching.cancel()
    with pytest.raises(asyncio.CancelledError):
        await searching
    assert "dummy-key" not in report.read_text()
    with pytest.raises(ProcessLookupError):
        os.kill(int(report.read_text().split()[0]), 0)
    project.search.deadline = 0.05
    assert "stopped after 0.05 s" in await project.refusal(project.glob("*"))


def test_the_need_is_for_the_folder_that_is_really_searched(project):
    assert project.intent("grep", pattern="x").needs == (Need("grep", "x"), Need("read", str(project.folder)))
    for pattern, folder in {"../other/*.py": project.folder.parent / "other", "/usr/{a,b}/*": "/usr"}.items():
        assert project.intent("glob", pattern=pattern).needs[1] == Need("read", str(folder))
        assert project.intent("grep", pattern="x", include=pattern).needs[1] == Need("read", str(folder))
