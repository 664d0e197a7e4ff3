import base64
import io
import json
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from gauntlet.script import HttpError, Text, Thinking, read, shell
from pawl.app import sessions
from pawl.app.project import Project
from pawl.core.errors import PawlError
from pawl.core.messages import Prompt
from pawl.core.turns import replay
from pawl.faces.opencode.document import parse
from pawl.faces.opencode.exporting import export_session
from pawl.faces.opencode.importing import import_session
from pawl.ports import Request
from tests.simulation.strict import violation


def png():
    Image.new("RGB", (4, 4)).save(buffer := io.BytesIO(), "PNG")
    return base64.b64encode(buffer.getvalue()).decode()


def user(*parts, **info):
    return {"info": {"role": "user", **info}, "parts": list(parts)}


def assistant(*parts, **info):
    return {
        "info": {"role": "assistant", "providerID": "p", "modelID": "m", "finish": "stop", **info},
        "parts": [*parts],
    }


def text(words, **more):
    return {"type": "text", "text": words, **more}


def tool(status, id="c", name="bash", **state):
    return {"type": "tool", "callID": id, "tool": name, "state": {"status": status, "input": {}, **state}}


def document(*messages, **info):
    return {"info": {"id": "ses_a", **info}, "messages": list(messages)}


@pytest.fixture
def store():
    with closing(sessions.open_store()) as store:
        yield store


@pytest.fixture
def imported(store, tmp_path):
    project = Project(tmp_path, {"ANTHROPIC_API_KEY": "sk-secret-0123456789"})

    def imported(*messages, **info):
        id = import_session(store, parse(json.dumps(document(*messages, **info)).encode(), "file"), project)
        entries = store.entries(id)
        assert export_session(store, id)["info"]["id"] == id
        store.delete(id)
        return replay(entries)

    return imported


def outline(exported):
    def gist(part):
        return part["type"], part.get("text"), part.get("callID"), part.get("state", {}).get("output")

    def summary(info):
        return info["role"], info.get("finish"), info.get("tokens"), info.get("cost"), "error" in info

    return [(summary(message["info"]), [gist(part) for part in message["parts"]]) for message in exported["messages"]]


def test_a_session_survives_export_and_import(pawl, server):
    pawl.play([Thinking("Hm.", "signed"), read("package.json"), shell("echo hi")], [HttpError(400, "bad", "No.")])
    pawl("run", "--auto", "-m", "anthropic/claude-sonnet-4-5", "Größe 大小?", code=1)
    before = json.loads(pawl("export").stdout)
    file = str(pawl.write("../s.json", json.dumps(before)))
    assert before["info"]["cost"] > 0
    assert "stored already" in pawl("import", file, code=1).stderr

    pawl("session", "delete", before["info"]["id"])
    pawl("import", file)

    assert outline(json.loads(pawl("export").stdout)) == outline(before)
    pawl.play([Text("Small.")])
    assert pawl("run", "-c", "Well?").stdout == "Small.\n"
    assert server.turns[0].texts("result")[1].startswith("hi")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_a_windows_shell_saves_it_reads_the_same(encoding):
    saved = json.dumps(document(user(text("Größe"))), indent=2, ensure_ascii=False)
    assert parse(saved.replace("\n", "\r\n").encode(encoding), "f") == parse(saved.encode(), "f")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not whole JSON"),
        (b'{"info": {"id": "ses_a"},\n "messages": [', "line 2"),
        (b"\xff\xd8\xff\xe0 not text", "not an exported session"),
        (b"[" * 100_000, "not an exported session"),
        (b'{"name": "lantern-fish"}', "missing required field `info`"),
        (json.dumps(document(id="ses_../../x")).encode(), r"\$.info.id"),
        (json.dumps(document(user(text(5)))).encode(), r"\$.messages\[0\].parts\[0\].text"),
    ],
    ids=range(7),
)
def test_a_bad_file_is_refused_with_the_cause(content, cause):
    with pytest.raises(PawlError, match=f"s.json .*{cause}"):
        parse(content, "s.json")


def test_unfinished_calls_say_whether_they_may_have_acted(imported):
    step = imported(user(text("Go")), assistant(tool("running"), tool("pending"), finish=None)).history[1]
    assert ["outcome is unknown" in result.output for result in step.results] == [True, False]


def test_a_broken_attempt_is_dropped_unless_it_acted(imported):
    start, end = {"type": "step-start"}, {"type": "step-finish"}
    parts = [start, text("Half"), start, text("Acted"), tool("completed"), start, text("Whole"), end]
    assert [step.reply.text for step in imported(user(text("Go")), assistant(*parts)).history[1:]] == ["Acted", "Whole"]


def test_images_are_kept_and_other_files_are_named(imported):
    def file(name, url, mime="image/jpeg"):
        return {"type": "file", "filename": name, "mime": mime, "url": url}

    good, cut = (f"data:image/jpeg;base64,{data}" for data in (png(), png()[:40]))
    (prompt,) = imported(user(file("a", good), file("b", cut), file("c", "file:///c.jpg"))).history
    assert [(each.name, each.mime) for each in prompt.attachments] == [("a", "image/png")]
    assert ("file b was left out" in prompt.context, "file c was left out" in prompt.context) == (True, True)


def test_undone_turns_stay_out_and_keys_are_masked(imported):
    messages = user(text("Use sk-secret-0123456789")), assistant(text("Yes")), user(text("Undone"), id="msg_2")
    history = imported(*messages, revert={"messageID": "msg_2"}).history
    assert (len(history), history[0].text) == (2, "Use [key hidden]")


def test_a_compaction_keeps_the_summary_the_prompts_and_the_plan(imported):
    todos = tool("completed", "t", "todowrite", input={"todos": [{"content": "Feed the heron"}]})
    work = [assistant(tool("completed", f"c{n}", output=f"old {n} " * 500)) for n in range(30)]
    compaction = user({"type": "compaction"}), assistant(text("The gist."), summary=True)
    seen = str(imported(user(text("The task")), assistant(todos), *work, *compaction).history)
    assert [words in seen for words in ("The task", "The gist.", "Feed the heron", "old 1 ")] == [True] * 3 + [False]


words = st.sampled_from(["", " ", "Yes", "cut \ud83d"])
parts = st.one_of(
    st.builds(text, words, synthetic=st.booleans()),
    st.builds(text, words, type=st.just("reasoning"), metadata=st.just({"anthropic": {"signature": "foreign"}})),
    st.builds(
        tool,
        st.sampled_from(["pending", "running", "completed", "error"]),
        st.sampled_from(["", "same", "odd id|1"]),
        st.sampled_from(["bash", "todowrite", "no such/tool"]),
        input=st.sampled_from([{}, "broken", None, {"todos": 1}]),
        output=words,
    ),
    st.just({**tool("completed"), "metadata": {"providerExecuted": True}}),
    st.sampled_from([{"type": kind} for kind in ("step-start", "step-finish", "compaction", "file", "future")]),
)
infos = st.fixed_dictionaries(
    {"role": st.sampled_from(["user", "assistant"])},
    optional={
        "summary": st.just(True),
        "finish": st.sampled_from(["stop", "length", "content-filter", "tool-calls"]),
        "error": st.sampled_from([{"name": "MessageAbortedError"}, {"name": "APIError", "data": {"message": "No"}}]),
        "time": st.fixed_dictionaries({"created": st.integers(0, 2 * 10**12)}),
    },
)


@settings(max_examples=60)
@given(st.lists(st.fixed_dictionaries({"info": infos, "parts": st.lists(parts, max_size=5)}), max_size=6))
def test_whatever_a_file_holds_a_strict_provider_takes_the_history(imported, messages):
    transcript = imported(*messages)
    assert (transcript.reply, transcript.facts.busy) == (None, False)
    assert violation(Request("", (), [*transcript.history, Prompt("Go on")], 100), "p/m") is None
