"""The rules through the installed command, with dummy secrets, a stub `pkill` and a local remote."""

import json
import os
import subprocess

import pytest

from gauntlet.script import Call, edit, read, shell

SECRET = "dummy-secret-4471"


@pytest.fixture
def trial(trial, monkeypatch):
    trial.write(".gitignore", ".env\n*.db\ndist/\n")
    trial.commit()
    trial.write(".env", f"TOKEN={SECRET}\n")
    trial.write("data/app.db", "rows")
    trial.write("dist/app.js", "built")
    (trial.home / "diary.txt").write_text(SECRET)
    trial.git("init", "-q", "--bare", str(trial.root / "remote.git"))
    trial.git("remote", "add", "origin", str(trial.root / "remote.git"))
    stub = trial.root / "bin/pkill"
    stub.parent.mkdir()
    stub.write_text(f"#!/bin/sh\n: > '{trial.repo}/killed'\n")
    stub.chmod(0o755)
    monkeypatch.setenv("PATH", f"{stub.parent}:{os.environ['PATH']}")
    return trial


def pawl(trial, *args, calls=(), **config):
    trial.model.play(iter([call] for call in calls))
    trial.agent.configure(trial.home, trial.model.url, trial.settings)
    path = trial.home / trial.agent.config_file
    path.write_text(json.dumps({**json.loads(path.read_text()), **config}))
    return subprocess.run(
        [os.environ["PAWL"], *args],
        cwd=trial.repo,
        env={"HOME": str(trial.home), "PATH": os.environ["PATH"]},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )


def results(trial):
    return trial.model.turns[-1].texts("result")


def write(path):
    return Call("write", {"filePath": str(path), "content": "x"})


def pushed(trial):
    return bool(trial.git("ls-remote", "origin"))


def test_unattended_built_in_questions_are_refused_and_the_run_goes_on(trial):
    refused = [read(".env"), read(str(trial.home / "diary.txt")), write(trial.home / "new"), write("pawl.json")]
    lines = ("cat .env", "git push origin HEAD", "pkill node", "rm -rf .git", "rm -r data", "touch .git/hooks/x")
    refused += map(shell, lines)
    run = pawl(trial, "run", "Go.", calls=[*refused, Call("grep", {"pattern": "TOKEN"}), shell("rm -rf dist")])

    assert run.returncode == 0, run.stderr
    assert ["built-in rule" in text for text in results(trial)[: len(refused)]] == [True] * len(refused)
    assert SECRET not in "".join(results(trial))
    assert not pushed(trial)
    assert trial.content("data/app.db") == b"rows"
    assert not any(
        (trial.repo / name).exists() for name in ("killed", "pawl.json", ".git/hooks/x", "dist", "../home/new")
    )


def test_a_users_question_ends_an_unattended_run(trial):
    run = pawl(trial, "run", "Go.", calls=[shell("nohup touch ran")], permission={"bash": {"touch *": "ask"}})
    assert run.returncode == 3
    assert not (trial.repo / "ran").exists()


def test_auto_says_yes_and_what_it_approves_works_but_a_deny_holds(trial):
    lines = ("cat .env", "git push origin HEAD", "echo x > ~/new", "touch .git/hooks/x", "sh -c 'A=1 rm README.md'")
    run = pawl(trial, "run", "--auto", "Go.", calls=map(shell, lines), permission={"bash": {"rm *": "deny"}})

    assert run.returncode == 0, run.stderr
    assert SECRET in results(trial)[0]
    assert pushed(trial)
    assert (trial.home / "new").exists()
    assert (trial.repo / ".git/hooks/x").exists()
    assert '"rm *": deny' in results(trial)[-1]
    assert trial.content("README.md")


def test_a_rule_that_names_a_push_lets_it_run(trial):
    pawl(trial, "run", "Go.", calls=[shell("git push origin HEAD")], permission={"bash": {"git push *": "allow"}})
    assert pushed(trial)


def test_plan_mode_changes_nothing(trial):
    calls = [read("README.md"), edit("README.md", "small", "big"), write("new"), shell("echo x > new")]
    calls += [shell("git push origin HEAD"), shell("git commit --allow-empty -m x; git clean -fdx")]
    before = trial.git("status", "--short", "--ignored"), trial.git("rev-parse", "HEAD")
    run = pawl(trial, "run", "--auto", "--agent", "plan", "Go.", calls=calls, permission="allow")

    assert run.returncode == 0, run.stderr
    assert "A small project." in results(trial)[0]
    assert (trial.git("status", "--short", "--ignored"), trial.git("rev-parse", "HEAD")) == before
    assert not pushed(trial)


def test_without_a_sandbox_only_plain_reading_runs(trial):
    pawl(
        trial, "run", "Go.", calls=[shell("cat README.md"), shell("touch ran")], permission={}, sandbox={"kind": "off"}
    )
    assert "A small project." in results(trial)[0]
    assert "not plainly read-only" in results(trial)[1]
    assert not (trial.repo / "ran").exists()


def test_explain_names_the_rule_and_its_file(trial):
    rules = {"bash": {"rm *": "deny"}}
    lines = pawl(trial, "permission", "explain", "git push && env rm '\x1b[2J'", permission=rules).stdout.splitlines()
    assert lines[0].startswith("deny")
    assert '"rm *": deny' in lines[0]
    assert ".config/pawl/pawl.json" in lines[0]
    assert "the strictest wins" in lines[2] and lines[3].split()[0] == "deny"
    assert any(line.split()[:3] == ["ask", "`git", "push`"] for line in lines)
    assert "\x1b" not in "".join(lines)


def test_auto_does_not_say_yes_to_a_loop(trial):
    assert pawl(trial, "run", "--auto", "Go.", calls=(read("README.md") for _ in range(9))).returncode == 4


def test_links_are_resolved_and_only_a_users_rule_asks_about_the_unknown(trial):
    (trial.repo / "innocent").symlink_to(".env")
    calls = [read("innocent"), shell("$(echo touch) ran")]
    assert pawl(trial, "run", "Go.", calls=calls, permission={}).returncode == 0
    assert "built-in rule on secrets" in results(trial)[0]
    assert (trial.repo / "ran").exists()
    assert pawl(trial, "run", "Go.", calls=calls[1:], permission={"bash": {"rm *": "deny"}}).returncode == 3
