import json
import random
import sqlite3
import time

import pytest

from pawl.app import sessions
from pawl.app.pricing import price, total_price
from pawl.app.project import Project
from pawl.core import entries as e
from pawl.core.messages import Prompt, Reply, Result
from pawl.core.parts import Call, Usage

SONNET = "anthropic/claude-sonnet-4-5"
USAGE = Usage(1_000, 100, cache_read=9_000)  # $0.0072


def turn(moment, model=SONNET, usage=USAGE, outcome="ok", step=1):
    return (
        Prompt("Go", time=moment),
        Reply(step, model, "", (Call(f"{step}.0", "id", "bash", "{}"),), usage=usage, started=moment, time=moment + 1),
        Result(f"{step}.0", outcome, "", started=moment + 1, time=moment + 3),
        e.Settled(step, time=moment + 3),
        e.Stopped("done", time=moment + 3),
    )


def test_totals_count_subagents_and_undone_turns_and_a_forks_copies_once(desk, pawl, tmp_path):
    now = time.time()
    original = desk.keep(*turn(now - 10 * 86_400), *turn(now - 60, outcome="error", step=2), e.Undone(time=now))
    desk.keep(*turn(now - 59), parent=original)
    fork = sessions.fork(desk.store, original)
    for entry in turn(now - 30, "openrouter/any", Usage(10, 10, cost=1.0), step=3):
        fork.append(entry)
    fork.close()
    desk.keep(*turn(now - 20, "gone/mystery"), directory=str(tmp_path))

    def stats(*flags):
        return json.loads(pawl("stats", "--format", "json", *flags).stdout)

    every = stats()
    assert [every[name] for name in ("sessions", "subagents", "prompts", "steps")] == [3, 1, 4, 5]
    assert every["total"]["cost"] == pytest.approx(1 + 3 * 0.0072)
    assert list(every["models"]) == ["openrouter/any", SONNET, "gone/mystery"]
    assert (every["models"][SONNET]["cacheHitRate"], every["models"]["gone/mystery"]["cost"]) == (0.9, None)
    assert every["tools"] == {"bash": {"calls": 5, "failed": 1, "seconds": pytest.approx(10)}}
    recent = stats("--days", "7", "--project", "", "--models", "1", "--tools", "0")
    assert (recent["steps"], list(recent["models"]), recent["tools"]) == (3, ["openrouter/any"], {})

    with sqlite3.connect(desk.store.path) as db:
        db.execute("UPDATE entries SET body = '{' WHERE number = 1")
    shown = pawl("stats", "--models")
    assert f"{original} cannot be read" in shown.stderr
    assert "No price is known for gone/mystery" in shown.stderr
    assert [SONNET, "3", "30.0k", "90%", "300", "$0.0216"] in [line.split() for line in shown.stdout.splitlines()]


def test_with_no_sessions(pawl):
    assert pawl("stats").stderr == "No sessions yet.\n"


def test_a_price_needs_no_key_and_the_users_rates_win(pawl):
    rates = {"cost": {"input": 1, "output": 2, "cache_read": 0.5}}
    pawl.configure(provider={"openai": {"models": {"gpt-5.4": rates}}})
    project = Project(pawl.project)
    names = (SONNET, "openai/gpt-5.4", "gone/claude-sonnet-4-5", "ollama/qwen3", "gone/mystery", "")
    assert [price(project, name, USAGE) for name in names] == pytest.approx([0.0072, 0.0057, 0.0072, 0, None, None])


@pytest.mark.parametrize("model", [SONNET, "openai/gpt-5.4", "google/gemini-2.5-pro"])
def test_a_total_is_the_sum_of_the_prices_also_where_long_requests_cost_more(pawl, model):
    project, pick = Project(pawl.project), random.Random(1).randrange
    sizes = [edge + pick(-2_000, 2_000) for edge in (200_000, 272_000) for _ in range(60)] + [200_000, 200_001]
    usages = [Usage(new := pick(5_000), pick(900), cache_read=size - new) for size in sizes]
    assert total_price(project, model, usages) == pytest.approx(sum(price(project, model, one) for one in usages))
