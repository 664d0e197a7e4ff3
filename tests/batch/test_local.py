import json
import os
import pty
import re
import signal
from contextlib import suppress
from itertools import accumulate

import pytest

from gauntlet.script import HttpError
from pawl.workspace.sandbox import sandbox_kind
from tests.batch.yard import KEY, until


def test_each_task_gets_a_result_and_the_checkout_is_untouched(yard):
    first = yard.git("rev-parse", "HEAD")
    yard.commit({"app.txt": "two\n"})
    (yard.repo / "app.txt").write_text("not committed\n")
    before = {path: path.stat().st_mtime_ns for path in yard.repo.rglob("*")}
    yard.tasks(
        {"plan": ["echo more >> app.txt", "git commit -qam x"], "check": "grep more app.txt; touch by-the-check"},
        {"plan": ["echo more >> app.txt"], "rev": first, "check": "echo no; exit 3", "id": "../-rf"},
        {"plan": [f"echo {n}" for n in range(9)], "max_steps": 2},
        {"plan": [], "check": "sleep 100", "check_time": 0.2},
        {"plan": [f"echo {n}" for n in range(9)], "max_cost": 0.025},
    )
    said = yard.run()
    done, old, limited, slow, costly = map(yard.results().get, ["t0", "../-rf", "t2", "t3", "t4"])
    assert (done["reason"], done["text"], done["model"], done["steps"]) == ("done", "Finished.", "local/scripted", 3)
    assert (done["cost"], done["tokens"]["output"]) == (0.03, 60)
    assert done["check"] == {"passed": True, "exit_code": 0, "output": "more\n"}
    assert (yard.applied(done["patch"]) / "app.txt").read_text() == "two\nmore\n"
    assert "by-the-check" not in done["patch"]
    assert (yard.applied(old["patch"], first) / "app.txt").read_text() == "one\nmore\n"
    assert old["check"] == {"passed": False, "exit_code": 3, "output": "no\n"}
    assert (limited["reason"], limited["steps"], limited["patch"]) == ("max_steps", 2, "")
    assert (costly["reason"], costly["cost"]) == ("max_cost", 0.03)
    assert slow["check"] == {"passed": False, "exit_code": None, "output": "\n[Stopped after 0.2 s.]"}
    assert "5 of 5 tasks ended" in said and "1 of 3 checks passed. Cost: $0.1100." in said
    assert {path: path.stat().st_mtime_ns for path in yard.repo.rglob("*")} == before
    assert list((yard.home / ".local/state/pawl/batches").iterdir()) == []


@pytest.mark.parametrize(("how", "code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_the_same_command_skips_what_ended_and_goes_on_with_the_rest(yard, how, code):
    long = [f"{yard.effect('b')}; echo b > b; mkdir build; echo kept > build/x", yard.hang("c"), "cp build/x c"]
    yard.tasks([yard.effect("a")], {"plan": long, "max_steps": 4}, [yard.effect("d")])
    first = yard.start("-j", "1")
    until(lambda: "c" in yard.effects())
    assert "Another pawl is writing" in yard.run(code=1)
    first.send_signal(how)
    yard.finish(first, code)
    with yard.out.open("a") as file:
        file.write('{"id": "t1", "reason": "do')
    assert "1 of 3 have their result" in yard.run("-j", "1")
    assert yard.effects() == ["a", "b", "c", "d"]
    result = yard.results()["t1"]
    clone = yard.applied(result["patch"])
    assert (result["cost"], (clone / "b").read_text(), (clone / "c").read_text()) == (0.04, "b\n", "kept\n")


def test_so_many_tasks_run_at_once_and_each_line_shows_the_cost_and_the_time_left(yard):
    meet = f"until [ $(grep -c in {yard.ledger}) -ge 2 ]; do sleep 0.02; done"
    yard.tasks(*[[f"{yard.effect('in')}; {meet}; {yard.effect('out')}"]] * 4)
    said = yard.run("-j", "2")
    assert max(accumulate(1 if effect == "in" else -1 for effect in yard.effects())) == 2
    assert re.search(r"\[1/4, \$0\.\d+, .+ left\] t\d  done", said), said


def test_a_task_that_runs_out_of_time_has_ended(yard):
    yard.tasks({"plan": ["sleep 100"], "check": "true"})
    yard.run("--max-time", "0.3")
    assert (yard.results()["t0"]["reason"], yard.results()["t0"]["check"]["passed"]) == ("max_time", True)


def test_only_a_fleet_needs_the_extra(yard):
    for name in ("temporalio", "psycopg"):
        (yard.home / f"{name}.py").write_text(f"raise ModuleNotFoundError(name={name!r})")
    yard.env["PYTHONPATH"] = str(yard.home)
    yard.tasks([])
    assert ".[fleet]" in yard.run("--temporal", "127.0.0.1:1", code=1)
    assert "1 done" in yard.run()


def test_a_lost_line_comes_back_and_deleting_the_results_starts_anew(yard):
    yard.tasks([f"{yard.effect('a')}; touch new"])
    yard.run()
    first = yard.out.read_text()
    yard.out.write_text("")
    yard.run()
    assert (yard.out.read_text(), yard.effects()) == (first, ["a"])
    yard.out.unlink()
    yard.run()
    assert yard.effects() == ["a", "a"]


def test_a_check_that_was_cut_short_runs_again_and_stays_out_of_the_patch(yard):
    yard.tasks({"plan": ["touch new"], "check": f"test -e junk && exit; touch junk; {yard.hang('check')['run']}"})
    first = yard.start()
    until(yard.effects)
    first.kill()
    first.wait()
    yard.run()
    result = yard.results()["t0"]
    assert (result["check"]["passed"], "junk" in result["patch"], len(yard.model.turns)) == (True, False, 2)


def test_the_model_is_told_if_its_working_copy_was_lost(yard):
    yard.tasks(["touch new", yard.hang("a")])
    first = yard.start()
    until(yard.effects)
    first.terminate()
    first.wait()
    yard.run("--work-dir", "elsewhere")
    last = yard.model.turns[-1]
    assert "working copy was lost" in last.texts("user")[-1]
    assert f"Working directory: {yard.root}/elsewhere/" in str(last.body["system"])


def test_max_cost_bounds_the_batch_over_all_its_runs(yard):
    yard.tasks(*[["echo 1", "echo 2"]] * 3)
    for _ in range(2):
        assert "Raise --max-cost" in yard.run("-j", "1", "--max-cost", "0.035", code=5)
        assert (len(yard.model.turns), list(yard.results())) == (4, ["t0"])
    assert "no known price" in yard.run("--max-cost", "1", "-m", "local/priceless", code=1)
    assert "Cost: $0.0900." in yard.run("--max-cost", "1")
    assert len(yard.model.turns) == 9


def test_an_error_costs_only_its_task_and_is_tried_again(yard):
    yard.tasks(["touch a", "touch b"], {"rev": "later"}, [])
    refusal = [HttpError(400, "invalid_request_error", "Not today.")]
    yard.model.interfere = lambda request: refusal if request.texts("result") else None
    assert "Not today" in yard.run(code=1)
    assert {id: one["reason"] for id, one in yard.results().items()} == {"t0": "error", "t1": "error", "t2": "done"}
    assert "no commit 'later'" in yard.results()["t1"]["text"]
    yard.model.interfere = lambda request: None
    yard.git("tag", "later")
    yard.run()
    assert {one["reason"] for one in yard.results().values()} == {"done"}
    assert (yard.results()["t0"]["patch"].count("new file"), yard.results()["t0"]["steps"]) == (2, 3)


def test_swe_bench_goes_in_and_comes_out_in_its_own_form(yard):
    (yard.home / ".gitconfig").write_text(f'[url "{yard.repo}"]\ninsteadOf = https://github.com/acme/app.git\n')
    yard.env |= {"https_proxy": "http://127.0.0.1:1"}
    instance = {"instance_id": "acme__app-1", "repo": "acme/app", "base_commit": yard.git("rev-parse", "HEAD")}
    instance |= {"problem_statement": '["touch fixed"]', "patch": "THE ANSWER", "hints_text": "THE ANSWER"}
    (yard.root / "tasks.jsonl").write_text(json.dumps([instance], indent=2))
    yard.run("--format", "swe-bench")
    prediction = yard.results()["acme__app-1"]
    assert (prediction["model_name_or_path"], "fixed" in prediction["model_patch"]) == ("local/scripted", True)
    assert b"THE ANSWER" not in yard.model.turns[-1].raw
    assert "was begun with `--format swe-bench`" in yard.run(code=1)


def test_a_repository_runs_nothing_of_its_own_and_a_check_is_confined(yard):
    hook = yard.effect("ran")
    yard.commit({".gitattributes": "* filter=mine\n", "pawl.json": json.dumps({"sandbox": {"kind": "off"}})})
    for key in ("filter.mine.smudge", "filter.mine.clean", "core.fsmonitor", "uploadpack.packObjectsHook"):
        yard.git("config", key, hook)
    yard.env["ANTHROPIC_API_KEY"] = KEY
    yard.tasks({"plan": ["touch new"], "check": "env; touch ~/escaped"})
    yard.run()
    assert yard.effects() == []
    assert "API_KEY" not in yard.results()["t0"]["check"]["output"]
    assert (yard.home / "escaped").exists() == (sandbox_kind() is None)


def test_mistakes_are_named_before_anything_starts(yard):
    yard.tasks([], {"repo": "nowhere"})
    assert "line 2: The `repo` is neither" in yard.run(code=1)
    assert not yard.out.exists()
    yard.tasks([])
    assert "--detach needs --temporal" in yard.run("--detach", code=2)
    assert "ANTHROPIC_API_KEY" in yard.run("-m", "anthropic/claude-sonnet-4-5", code=1)
    assert yard.model.turns == []


def test_a_terminal_shows_progress_on_one_line(yard):
    yard.tasks([], [yard.hang("a")])
    screen, terminal = pty.openpty()
    process, shown = yard.start("-j", "1", stderr=terminal), b""
    os.close(terminal)
    with suppress(OSError):
        while b"left, 1 running" not in shown:
            shown += os.read(screen, 1000)
    process.kill()
    os.close(screen)
    assert b"\r\x1b[K1/2, $0.0" in shown
