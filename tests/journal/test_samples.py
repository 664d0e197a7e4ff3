"""What an earlier release stored opens whole, and goes on."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import get_args

import msgspec
import pytest

from pawl import Agent, Prompt
from pawl.core.entries import Entry
from pawl.journal.sqlite import SqliteStore
from pawl.testing import ScriptedModel, says

SAMPLES = sorted((Path(__file__).parent / "samples").glob("*.sql"))


def holds(now, then):
    """Whether all that was stored is still there. A field may have been added since."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.stem)
async def test_a_stored_journal_opens_whole_and_goes_on(sample, tmp_path):
    with closing(sqlite3.connect(tmp_path / "journal.db")) as db:
        db.executescript(sample.read_text(encoding="utf-8"))
        stored = [json.loads(body) for (body,) in db.execute("SELECT body FROM entries ORDER BY number")]
    with closing(SqliteStore(tmp_path)) as store:
        (info,) = store.sessions()
        entries = store.entries(info.id)
        assert (info.title, info.directory) == ("A sample", "/project")
        assert holds(json.loads(msgspec.json.encode(entries)), stored)
        assert set(map(type, entries)) == set(get_args(Entry)) or sample != SAMPLES[-1], "A new kind needs a sample."

        model = ScriptedModel(says("Still here."))
        async with Agent(model, directory=tmp_path, store=store).session(info.id) as session:
            assert (await session.run("Hello again.")).text == "Still here."
    said = [message.text for message in model.requests[0].history if isinstance(message, Prompt)]
    assert said == ["Write a greeting.", "Count.", "Once more.", "The last word.", "Hello again."]
    assert session.transcript.facts.files == ("/project/hello.txt",)
