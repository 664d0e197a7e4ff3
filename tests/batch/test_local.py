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
from tests.batch.harness import KEY, until


def test_each_task_gets_a_result_and_the_checkout_is_untouched(batch):
    first = batch.git("rev-parse", "HEAD")
    batch.commit({"app.txt": "two\n"})
    (batch.repo / "app.txt").write_text("not committed\n")
    before = {path: path.stat().st_mtime_ns for path in batch.repo.rglob("*")}
    batch.tasks(
        {"plan": ["echo more >> app.txt", "git commit -qam x"], "check": "grep more app.txt; touch by-the-check"},
        {"plan": ["echo more >> app.txt"], "rev": first, "check": "echo no; exit 3", "id": "../-rf"},
        {"plan": [f"echo {n}" for n in range(9)], "max_steps": 2},
        {"plan": [], "check": "sleep 100", "check_time": 0.2},
        {"plan": [f"echo {n}" for n in range(9)], "max_cost": 0.025},
    )
    said = batch.run()
    done, old, limited, slow, costly = map(batch.results().get, ["t0", "../-rf", "t2", "t3", "t4"])
    assert (done["reason"], done["text"], done["model"], done["steps"]) == ("done", "Finished.", "local/scripted", 3)
    assert (done["cost"], done["tokens"]["output"]) == (0.03, 60)
    assert done["check"] == {"passed": True, "exit_code": 0, "output": "more\n"}
    assert (batch.applied(done["patch"]) / "app.txt").read_text() == "two\nmore\n"
    assert "by-the-check" not in done["patch"]
    assert (batch.applied(old["patch"], first) / "app.txt").read_text() == "one\nmore\n"
    assert old["check"] == {"passed": False, "exit_code": 3, "output": "no\n"}
    assert (limited["reason"], limited["steps"], limited["patch"]) == ("max_steps", 2, "")
    assert (costly["reason"], costly["cost"]) == ("max_cost", 0.03)
    assert slow["check"] == {"passed": False, "exit_code": None, "output": "\n[Stopped after 0.2 s.]"}
    assert "5 of 5 tasks ended" in said and "1 of 3 checks passed. Cost: $0.1100." in said
    assert {path: path.stat().st_mtime_ns for path in batch.repo.rglob("*")} == before
    assert list((batch.home / ".local/state/pawl/batches").iterdir()) == []


@pytest.mark.parametrize(("how", "code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_the_same_command_skips_what_ended_and_goes_on_with_the_rest(batch, how, code):
    long = [f"{batch.effect('b')}; echo b > b; mkdir build; echo kept > build/x", batch.hang("c"), "cp build/x c"]
    batch.tasks([batch.effect("a")], {"plan": long, "max_steps": 4}, [batch.effect("d")])
    first = batch.start("-j", "1")
    until(lambda: "c" in batch.effects())
    assert "Another pawl is writing" in batch.run(code=1)
    first.send_signal(how)
    batch.finish(first, code)
    with batch.out.open("a") as file:
        file.write('{"id": "t1", "reason": "do')
    assert "1 of 3 have their result" in batch.run("-j", "1")
    assert batch.effects() == ["a", "b", "c", "d"]
    result = batch.results()["t1"]
    clone = batch.applied(result["patch"])
    assert (result["cost"], (clone / "b").read_text(), (clone / "c").read_text()) == (0.04, "b\n", "kept\n")


def test_so_many_tasks_run_at_once_and_each_line_shows_the_cost_and_the_time_left(batch):
    meet = f"until [ $(grep -c in {batch.ledger}) -ge 2 ]; do sleep 0.02; done"
    batch.tasks(*[[f"{batch.effect('in')}; {meet}; {batch.effect('out')}"]] * 4)
    said = batch.run("-j", "2")
    assert max(accumulate(1 if effect == "in" else -1 for effect in batch.effects())) == 2
    assert re.search(r"\[1/4, \$0\.\d+, .+ left\] t\d  done", said), said


def test_a_task_that_runs_out_of_time_has_ended(batch):
    batch.tasks({"plan": ["sleep 100"], "check": "true"})
    batch.run("--max-time", "0.3")
    assert (batch.results()["t0"]["reason"], batch.results()["t0"]["check"]["passed"]) == ("max_time", True)


def test_only_a_fleet_needs_the_extra(batch):
    for name in ("temporalio", "psycopg"):
        (batch.home / f"{name}.py").write_text(f"raise ModuleNotFoundError(name={name!r})")
    batch.env["PYTHONPATH"] = str(batch.home)
    batch.tasks([])
    assert ".[fleet]" in batch.run("--temporal", "127.0.0.1:1", code=1)
    assert "1 done" in batch.run()
    assert "was begun without --temporal" in batch.run("--temporal", "127.0.0.1:1", code=1)


def test_a_lost_line_comes_back_and_deleting_the_results_starts_anew(batch):
    batch.tasks([f"{batch.effect('a')}; touch new"])
    batch.run()
    first = batch.out.read_text()
    batch.out.write_text("")
    batch.run()
    assert (batch.out.read_text(), batch.effects()) == (first, ["a"])
    batch.out.unlink()
    batch.run()
    assert batch.effects() == ["a", "a"]


def test_a_check_that_was_cut_short_runs_again_and_stays_out_of_the_patch(batch):
    batch.tasks({"plan": ["touch new"], "check": f"test -e junk && exit; touch junk; {batch.hang('check')['run']}"})
    first = batch.start()
    until(batch.effects)
    first.kill()
    first.wait()
    batch.run()
    result = batch.results()["t0"]
    assert (result["check"]["passed"], "junk" in result["patch"], len(batch.model.turns)) == (True, False, 2)


def test_the_model_is_told_if_its_working_copy_was_lost(batch):
    batch.tasks(["touch new", batch.hang("a")])
    first = batch.start()
    until(batch.effects)
    first.terminate()
    first.wait()
    batch.run("--work-dir", "elsewhere")
    last = batch.model.turns[-1]
    assert "working copy was lost" in last.texts("user")[-1]
    assert f"Working directory: {batch.root}/elsewhere/" in str(last.body["system"])


def test_max_cost_bounds_the_batch_over_all_its_runs(batch):
    batch.tasks(*[["echo 1", "echo 2"]] * 3)
    for _ in range(2):
        assert "Raise --max-cost" in batch.run("-j", "1", "--max-cost", "0.035", code=5)
        assert (len(batch.model.turns), list(batch.results())) == (4, ["t0"])
    assert "no known price" in batch.run("--max-cost", "1", "-m", "local/priceless", code=1)
    assert "Cost: $0.0900." in batch.run("--max-cost", "1")
    assert len(batch.model.turns) == 9


def test_an_error_costs_only_its_task_and_is_tried_again(batch):
    batch.tasks(["touch a", "touch b"], {"rev": "later"}, [])
    refusal = [HttpError(400, "invalid_request_error", "Not today.")]
    batch.model.interfere = lambda request: refusal if request.texts("result") else None
    assert "Not today" in batch.run(code=1)
    assert {id: one["reason"] for id, one in batch.results().items()} == {"t0": "error", "t1": "error", "t2": "done"}
    assert "no commit 'later'" in batch.results()["t1"]["text"]
    batch.model.interfere = lambda request: None
    batch.git("tag", "later")
    batch.run()
    assert {one["reason"] for one in batch.results().values()} == {"done"}
    assert (batch.results()["t0"]["patch"].count("new file"), batch.results()["t0"]["steps"]) == (2, 3)


def test_swe_bench_goes_in_and_comes_out_in_its_own_form(batch):
    (batch.home / ".gitconfig").write_text(f'[url "{batch.repo}"]\ninsteadOf = https://github.com/acme/app.git\n')
    batch.env |= {"https_proxy": "http://127.0.0.1:1"}
    instance = {"instance_id": "acme__app-1", "repo": "acme/app", "base_commit": batch.git("rev-parse", "HEAD")}
    instance |= {"problem_statement": '["touch fixed"]', "patch": "THE ANSWER", "hints_text": "THE ANSWER"}
    lost = instance | {"instance_id": "acme__app-2", "base_commit": "0" * 40}
    (batch.root / "tasks.jsonl").write_text(json.dumps([instance, lost], indent=2))
    assert "ends in .jsonl" in batch.run("--format", "swe-bench", "--out", "predictions.json", code=2)
    batch.run("--format", "swe-bench", code=1)
    assert [batch.results()["acme__app-2"][name] for name in ("model_name_or_path", "model_patch")] == ["pawl", ""]
    prediction = batch.results()["acme__app-1"]
    assert (prediction["model_name_or_path"], "fixed" in prediction["model_patch"]) == ("local/scripted", True)
    assert b"THE ANSWER" not in batch.model.turns[-1].raw
    assert "was begun with `--format swe-bench`" in batch.run(code=1)


def test_a_repository_runs_nothing_of_its_own_and_a_check_is_confined(batch):
    hook = batch.effect("ran")
    batch.commit({".gitattributes": "* filter=mine\n", "pawl.json": json.dumps({"sandbox": {"kind": "off"}})})
    for key in ("filter.mine.smudge", "filter.mine.clean", "core.fsmonitor", "uploadpack.packObjectsHook"):
        batch.git("config", key, hook)
    batch.env["ANTHROPIC_API_KEY"] = KEY
    batch.tasks({"plan": ["touch new"], "check": "env; touch ~/escaped"})
    batch.run()
    assert batch.effects() == []
    assert "API_KEY" not in batch.results()["t0"]["check"]["output"]
    assert (batch.home / "escaped").exists() == (sandbox_kind() is None)


def test_mistakes_are_named_before_anything_starts(batch):
    batch.tasks([], {"repo": "nowhere"})
    assert "line 2: The `repo` is neither" in batch.run(code=1)
    assert not batch.out.exists()
    batch.tasks([])
    assert "--detach needs --temporal" in batch.run("--detach", code=2)
    assert "ANTHROPIC_API_KEY" in batch.run("-m", "anthropic/claude-sonnet-4-5", code=1)
    assert (batch.model.turns, batch.out.exists()) == ([], False)


def test_a_terminal_shows_progress_on_one_line(batch):
    batch.tasks([], [batch.hang("a")])
    screen, terminal = pty.openpty()
    process, shown = batch.start("-j", "1", stderr=terminal), b""
    os.close(terminal)
    with suppress(OSError):
        while b"left, 1 running" not in shown:
            shown += os.read(screen, 1000)
    process.kill()
    os.close(screen)
    assert b"\r\x1b[K1/2, $0.0" in shown
