import asyncio

import pytest

from pawl.core import compaction, loops, transcript
from pawl.runtime import scheduler, toolbox
from pawl.runtime.recorder import Recorder
from tests.simulation.kills import survive
from tests.simulation.sessions import simulate_many
from tests.simulation.world import Broken

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # A dead process awaits none of its coroutines.


def test_random_sessions_keep_the_three_promises(tmp_path):
    seen = simulate_many(tmp_path, range(300))
    met = ["crash", "power cut", "summary", "clearing", "call: rejected", "stop: interrupted", "stop: loop"]
    assert [fault for fault in met if not seen[fault]] == []


def test_real_kills_repeat_no_effect_and_lose_no_step():
    assert survive(kills=8, seed=1) > 0


def writes_start_while_the_reply_streams(patch):
    async def hasty(self, job, earlier):
        if job.bound is None:
            raise scheduler.Refusal("error", job.problem)
        return job.bound, scheduler.Ruling("allow")

    patch.setattr(scheduler.Scheduler, "_admit", hasty)


def the_intent_is_not_synced(patch):
    record = Recorder.record
    patch.setattr(Recorder, "record", lambda self, entry, durable=False: record(self, entry))


def loops_go_unnoticed(patch):
    patch.setattr(loops.Trail, "cycle", lambda self, call: ())


def tools_have_no_deadline(patch):
    timeout = asyncio.timeout
    patch.setattr(toolbox.asyncio, "timeout", lambda seconds: timeout(None if seconds == 600 else seconds))


def compaction_drops_the_users_words(patch):
    patch.setattr(compaction.Plan, "_dialogue", lambda self: ([], []))


def signatures_outlive_a_changed_history(patch):
    patch.setattr(compaction, "without_signatures", list)
    patch.setattr(transcript, "without_signatures", list)


@pytest.mark.parametrize(
    ("sabotage", "caught"),
    [
        (writes_start_while_the_reply_streams, "twice"),
        (the_intent_is_not_synced, "twice"),
        (loops_go_unnoticed, "stuck"),
        (tools_have_no_deadline, "stuck"),
        (compaction_drops_the_users_words, "lost"),
        (signatures_outlive_a_changed_history, "invalid request"),
    ],
)
def test_the_simulation_catches_a_broken_promise(tmp_path, monkeypatch, sabotage, caught):
    sabotage(monkeypatch)
    with pytest.raises(Broken, match=f"^{caught}"):
        simulate_many(tmp_path, range(1000))
