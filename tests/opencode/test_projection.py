"""Through the simulation's random faults, the live fold and the stored one give the same messages."""

from itertools import pairwise

import pytest

from pawl.core.entries import Stopped
from pawl.faces.opencode.projection import Projection
from pawl.ports import SessionInfo
from pawl.runtime.session import Session
from tests.simulation import sessions

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # A dead process awaits none of its coroutines.


def test_live_and_stored_messages_are_the_same(tmp_path, monkeypatch):
    compared, failures = [], []

    class Watched(Session):
        def __init__(self, *args):
            super().__init__(*args)
            self.live = self.fold()
            self.listen(self.hear)

        def fold(self):
            return Projection(SessionInfo(self.id, "/project", "", 0, 0), self.journal.entries(), lambda *_: 0.5)

        def hear(self, event):
            try:
                self.live.apply(event)
                if isinstance(event, Stopped) and self.journal.entries()[-1:] == [event]:
                    live, stored = ([each.whole for each in fold.ordered()] for fold in (self.live, self.fold()))
                    assert live == stored
                    assert all(a["info"]["time"]["created"] <= b["info"]["time"]["created"] for a, b in pairwise(live))
                    compared.append(event.reason)
                elif isinstance(event, Stopped):  # The disk is full, or this process is dead.
                    self.live = self.fold()
            except Exception as error:  # The session would swallow it.
                failures.append(error)

    monkeypatch.setattr(sessions, "Session", Watched)
    sessions.simulate_many(tmp_path, range(30))

    if failures:
        raise failures[0]
    assert {"done", "interrupted", "error", "blocked"} <= set(compared)
