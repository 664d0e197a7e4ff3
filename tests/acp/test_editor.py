"""The command takes a second to start, so each test is one sitting in an editor."""

import asyncio
import base64
import io
import json
import os
import signal
import sys

import acp
import pytest
from acp import schema as s
from PIL import Image

from gauntlet.script import Call, Cut, HttpError, Pause, Recorded, ServerCall, Text, Thinking, edit, read, shell
from tests.links.conftest import SERVERS

MCP_SERVER = """
import json, os, sys
for line in sys.stdin:
    if "id" not in (request := json.loads(line)):
        continue
    results = {
        "initialize": {
            "protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "x", "version": "1"}
        },
        "tools/list": {"tools": [{"name": "tide", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": f"{os.environ['SEA']} {os.environ['SEA_TOKEN']}"}]},
    }
    found = request["method"] in results
    answer = {"result": results[request["method"]]} if found else {"error": {"code": -32601, "message": "no"}}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""
REFUSAL = [
    {"type": "message_start", "message": {"usage": {"input_tokens": 1}}},
    {"type": "message_delta", "delta": {"stop_reason": "refusal"}, "usage": {"output_tokens": 0}},
    {"type": "message_stop"},
]


def diffs(call):
    found = [item for item in call["content"] if item["type"] == "diff"]
    return [(os.path.basename(item["path"]), item.get("oldText"), item["newText"]) for item in found]


def png(side):
    Image.new("RGB", (side, side), "teal").save(file := io.BytesIO(), "PNG")
    return base64.b64encode(file.getvalue()).decode()


async def test_a_turn_streams_its_words_calls_diffs_plan_and_usage_and_a_load_shows_them_again(pawl, editors):
    pawl.configure(model="anthropic/claude-sonnet-4-5")
    path = pawl.write("a.py", "x = 1\n")
    editor = await editors()
    await editor.new()
    todos = [{"content": "Edit", "status": "in_progress"}, {"content": "Never", "status": "cancelled"}]
    pawl.play(
        [Thinking("Hmm.", "sig"), Text("Looking. "), ServerCall("srv_1"), read("a.py"), read("gone.py")],
        [edit("a.py", "1", "2"), shell("printf 'no end' > b.txt; echo '```'"), Call("todowrite", {"todos": todos})],
        [Text("word", repeat=300)],
    )
    assert await editor.say("Change it") == "end_turn"
    words = "Looking. " + "".join(f"word{n} " for n in range(300))

    def check():
        assert (editor.text("agent_thought_chunk"), editor.text()) == ("Hmm.", words)
        *_, found, missing, edited, ran, _ = calls = editor.calls()
        assert [call["status"] for call in calls[-5:]] == ["completed", "failed", *["completed"] * 3]
        assert (found["title"], found["kind"], found["locations"]) == ("read a.py", "read", [{"path": str(path)}])
        assert missing["rawInput"]["filePath"] == "gone.py"
        assert (diffs(edited), edited["content"][0]["path"]) == ([("a.py", "x = 1\n", "x = 2\n")], str(path))
        assert (diffs(ran), ran["kind"]) == ([("b.txt", None, "no end")], "execute")
        assert ran["content"][-1]["content"]["text"].startswith("````\n```\n")
        assert editor.of("plan")[-1]["entries"] == [{"content": "Edit", "priority": "medium", "status": "in_progress"}]
        usage = editor.of("usage_update")[-1]
        assert 0 < usage["used"] < usage["size"]
        return usage["cost"]["amount"]

    cost = check()
    assert (editor.calls()[0]["title"], editor.calls()[0]["status"]) == ("web_search", "completed")
    assert editor.of("session_info_update")[-1]["title"] == "Change it"
    order = ["sessionId" in m.get("result", {}) or m.get("method") for m in editor.messages]
    assert order.index(True) < order.index("session/update")

    await editor.load(editor.id)
    assert check() == pytest.approx(cost)
    assert cost == pytest.approx(json.loads(pawl("stats", "--format", "json").stdout)["total"]["cost"])
    assert editor.text("user_message_chunk") == "Change it"

    assert await editor.say("/undo") == "end_turn"
    assert (path.read_text(), "Restored a.py" in editor.text(), editor.of("plan")[-1]["entries"]) == (
        "x = 1\n",
        True,
        [],
    )
    await editor.load(editor.id)
    assert (editor.text("user_message_chunk"), editor.calls()) == ("", [])
    await editor.say("/redo")
    assert path.read_text() == "x = 2\n"

    await asyncio.gather(editor.send("/undo"), editor.send("Try another way"))
    assert (path.read_text(), pawl.server.turns[-1].texts("user")) == ("x = 1\n", ["Try another way"])


async def test_an_mcp_prompt_is_offered_once_a_run_has_reached_its_server(pawl, editors):
    pawl.configure(mcp={"s": {"command": [sys.executable, str(SERVERS / "tools.py"), "prompts"]}})
    editor = await editors()
    await editor.new()
    await editor.say("Hi")
    assert "s:code_review" in [each["name"] for each in editor.of("available_commands_update")[-1]["availableCommands"]]
    await editor.say("/s:code_review a.py")
    assert pawl.server.turns[-1].texts("user")[-1].startswith('{"file": "a.py"}')
    assert not editor.of("available_commands_update")


async def test_permissions_and_questions_reach_the_person_also_from_a_subagent(pawl, editors):
    pawl.configure(permission={"bash": "ask", "edit": "ask"})
    (pawl.project / ".git").mkdir()
    path = pawl.write("src/a.py", "x = 1\n")
    pawl.project /= "src"
    editor = await editors(elicitation=s.ElicitationCapabilities(form=s.ElicitationFormCapabilities()))
    await editor.new()
    for answer in ("once", "always", "no such option"):
        editor.answers.put_nowait(answer)
    pawl.play([edit("a.py", "1", "2")], [shell("seq 1")], [shell("seq 2")], [shell("mkdir three")])
    assert await editor.say("Go") == "end_turn"
    (_, change, _), (_, command, options), _ = editor.questions
    assert (change.content[0].path, change.content[0].new_text) == (str(path), "x = 2\n")
    assert (command.title, options) == ("seq 1", ["once", "always", "reject"])
    assert [call["status"] for call in editor.calls()] == [*["completed"] * 3, "failed"]
    assert command.tool_call_id == editor.calls()[1]["toolCallId"]
    assert sorted(os.listdir(pawl.project)) == ["a.py"]
    assert "Stopped (blocked)" in editor.text()

    task = Call("task", {"description": "Dig", "prompt": "Dig here", "subagent_type": "general"})
    pawl.play([task], [Text("To myself. "), shell("mkdir hole")], [Text("Dug.")], [Text("It is dug.")])
    editor.answers.put_nowait("once")
    await editor.say("Delegate")
    assert (editor.questions[-1][0], editor.text()) == (editor.id, "It is dug.")
    assert [(call["title"], call["status"]) for call in editor.calls()] == [
        ("task Dig", "completed"),
        ("mkdir hole", "completed"),
    ]

    queries = [
        {"question": "Which?", "options": [{"label": "A"}, {"label": "B"}], "multiple": True},
        {"question": "Why?"},
    ]
    pawl.play([Call("question", {"questions": queries})])
    editor.answers.put_nowait({"choice_0": ["A", "B"], "words_1": "Because"})
    await editor.say("Ask me")
    assert list(editor.forms[0].properties) == ["choice_0", "words_0", "words_1"]
    assert "A; B\n\nWhy?\nThe user's answer: Because" in pawl.server.turns[-1].texts("result")[-1]

    pawl.play([shell("mkdir four")])
    editor.answers.put_nowait(None)
    assert await editor.say("Again") == "cancelled"
    assert editor.calls()[0]["rawOutput"]["outcome"] == "interrupted"


async def test_cancel_steering_faults_and_two_sessions_at_once(pawl, editors):
    editor = await editors(session=s.ClientSessionCapabilities(notices=s.NoticeCapabilities()))
    first, _ = await editor.new(), await editor.new()
    pawl.play([shell("echo begun; sleep 600")], [Text("Quick.")])
    slow = editor.send("Slow", id=first)
    await editor.until(lambda: "begun\\n```" in json.dumps(editor.updates))
    assert (await editor.send("Fast")).stop_reason == "end_turn"
    assert (editor.text(), editor.text(id=first), slow.done()) == ("Quick.", "", False)
    with pytest.raises(acp.RequestError, match="at work"):
        await editor.send("/compact", id=first)
    await editor.agent.cancel(first)
    at_once = editor.send("Instead", id=first)
    assert [(await turn).stop_reason for turn in (slow, at_once)] == ["cancelled", "end_turn"]
    (call,) = editor.calls()
    assert (call["status"], "outcome is unknown" in call["rawOutput"]["output"]) == ("failed", True)

    editor.id = first
    pawl.play([shell("until [ -e go ]; do sleep 0.02; done")])
    editor.updates.clear()
    waiting = editor.send("Wait")
    await editor.until(editor.calls)
    steering = editor.send("And this")
    await editor.agent.list_sessions()
    pawl.write("go", "")
    assert [(await turn).stop_reason for turn in (waiting, steering)] == ["end_turn"] * 2
    assert (len(pawl.server.turns), pawl.server.turns[-1].texts("user")[-1]) == (2, "And this")

    pawl.play([read("package.json"), Cut(clean=True)], [read("package.json")])
    assert await editor.say("Flaky") == "end_turn"
    assert [call["status"] for call in editor.calls()] == ["failed", "completed"]
    assert ("Retry 1" in editor.of("notice")[0]["title"], editor.text()) == (True, "ALL-DONE")

    pawl.play([HttpError(401, "authentication_error", "bad key")])
    with pytest.raises(acp.RequestError, match="ANTHROPIC_API_KEY"):
        await editor.say("Refused")
    assert await editor.say("Once more") == "end_turn"

    pawl.play([Recorded(b"".join(b"data: %b\n\n" % json.dumps(event).encode() for event in REFUSAL))])
    assert await editor.say("Forbidden") == "end_turn"  # With "refusal", an editor erases what the model still sees.
    assert "refused" in editor.of("notice")[0]["title"]

    pawl.play([Pause(600)])
    hasty = editor.send("Never mind")
    await asyncio.sleep(0)
    await editor.agent.cancel(editor.id)
    assert (await hasty).stop_reason == "cancelled"


async def test_a_killed_session_is_loaded_with_nothing_lost_and_nothing_repeated(pawl, editors):
    editor = await editors()
    id = await editor.new()
    pawl.play([Text("Deploying."), shell("echo once >> ledger; sleep 600")])
    turn = editor.send("Deploy")
    await editor.until(lambda: (ledger := pawl.project / "ledger").exists() and ledger.read_text())
    other = await editors()
    with pytest.raises(acp.RequestError, match="open in another pawl"):
        await other.load(id)
    editor.process.kill()
    with pytest.raises(ConnectionError):
        await turn
    await editor.process.wait()

    (listed,) = (await other.agent.list_sessions(str(pawl.project))).sessions
    assert (listed.session_id, listed.title, listed.cwd) == (id, "Deploy", str(pawl.project))
    await other.load(id)
    assert (other.text("user_message_chunk"), other.text().split("\n")[0]) == ("Deploy", "Deploying.")
    assert "The process ended" in other.text()
    assert "outcome is unknown" in other.calls()[0]["rawOutput"]["output"]
    assert await other.say("Go on") == "end_turn"
    assert (pawl.project / "ledger").read_text() == "once\n"

    fork = await other.agent.fork_session(id, str(pawl.project))
    await other.send("Aside", id=fork.session_id)
    assert pawl.server.turns[-1].texts("user") == ["Deploy", "Go on", "Aside"]
    await other.agent.close_session(id)
    with pytest.raises(acp.RequestError, match="not open"):
        await other.say("Hello?")
    await other.agent.resume_session(id, str(pawl.project))
    assert other.text("user_message_chunk") == ""
    await other.agent.delete_session(id)
    with pytest.raises(acp.RequestError, match="There is no session") as refusal:
        await other.load(id)
    assert refusal.value.code == -32002


async def test_modes_models_commands_attachments_and_the_editors_servers(pawl, editors):
    pawl.configure(command={"greet": {"template": "Greet $ARGUMENTS", "description": "Say hello"}})
    editor = await editors()
    with pytest.raises(acp.RequestError, match="not a folder"):
        await editor.agent.new_session(str(pawl.project / "gone"), mcp_servers=[])
    env = [s.EnvVariable(name="SEA", value="high"), s.EnvVariable(name="SEA_TOKEN", value="tok-0123456789abcdef")]
    await editor.new([s.McpServerStdio(name="sea", command=sys.executable, args=["-c", MCP_SERVER], env=env)])
    assert [mode.id for mode in editor.opened.modes.available_modes] == ["build", "plan"]
    await editor.until(lambda: editor.of("available_commands_update"))
    offered = {command["name"] for command in editor.of("available_commands_update")[0]["availableCommands"]}
    assert offered >= {"greet", "init", "compact", "undo"}

    pawl.play([Call("sea_tide")])
    chart = s.BlobResourceContents(uri="file:///chart.txt", blob=base64.b64encode(b"Rocks.").decode())
    await editor.say("/greet the sea", s.EmbeddedResourceContentBlock(resource=chart))
    assert pawl.server.turns[-1].texts("user") == ["The user attached chart.txt:\nRocks.\n\nGreet the sea @/chart.txt"]
    assert pawl.server.turns[-1].texts("result") == ["high [key hidden]"]

    linked = pawl.write("my notes.txt", "On disk.")
    unsaved = s.TextResourceContents(uri=f"{pawl.project.as_uri()}/draft.py#L1:2", text="Not saved yet.")
    await editor.say(
        "/usr/bin has",
        s.ResourceContentBlock(name="notes", uri=linked.as_uri()),
        s.EmbeddedResourceContentBlock(resource=unsaved),
        s.ImageContentBlock(data=png(2500), mime_type="image/jpeg"),
    )
    sent = pawl.server.turns[-1].body["messages"][-1]["content"]
    assert all(
        text in json.dumps(sent) for text in ("On disk.", "Not saved", "/usr/bin has @my notes.txt @draft.py#L1:2")
    )
    (image,) = (block["source"] for block in sent if block["type"] == "image")
    assert (image["media_type"], Image.open(io.BytesIO(base64.b64decode(image["data"]))).width) == ("image/png", 2000)
    for block, cause in (
        (s.ImageContentBlock(data=png(9)[:60], mime_type="image/png"), "damaged"),
        (s.ImageContentBlock(data="AAAA", mime_type="image/png"), "not text, or a PNG"),
        (s.AudioContentBlock(data="AAAA", mime_type="audio/wav"), "no audio"),
        (" ", "empty"),
    ):
        with pytest.raises(acp.RequestError, match=cause):
            await editor.say(block)

    await editor.agent.set_session_mode(editor.id, "plan")
    await editor.agent.set_config_option("model", editor.id, "anthropic/claude-opus-5-5")
    chosen = await editor.agent.set_config_option("effort", editor.id, "high")
    assert [option.current_value for option in chosen.config_options] == ["plan", "anthropic/claude-opus-5-5", "high"]
    for option, value in (("mode", "explore"), ("model", "mistral/x"), ("effort", "heroic"), ("colour", "colour")):
        with pytest.raises(acp.RequestError, match=value):
            await editor.agent.set_config_option(option, editor.id, value)
    pawl.play([Call("write", {"filePath": "new.txt", "content": "x"})])
    await editor.say("Write")
    body = pawl.server.turns[-1].body
    assert (body["model"], "high" in json.dumps(body["output_config"])) == ("claude-opus-5-5", True)
    assert not (pawl.project / "new.txt").exists()
    await editor.say("/compact")
    assert "tokens" in editor.text()


@pytest.mark.parametrize("farewell", ["input", "output", "signal"])
def test_when_the_editor_leaves_the_run_is_interrupted_and_pawl_ends(pawl, farewell):
    """On the raw pipes, where every line must be protocol."""
    pawl.play([shell("echo noise; echo noise >&2; touch begun; sleep 600")])

    def request(id, method, **params):
        process.stdin.write(
            json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).encode() + b"\n"
        )
        process.stdin.flush()

    def heard(wanted):
        return next(m for m in map(json.loads, process.stdout) if m["jsonrpc"] == "2.0" and wanted in json.dumps(m))

    with pawl.start("acp", stdin=-1) as process:
        process.stdin.write(b"not json\n")
        request(1, "session/new", cwd=str(pawl.project), mcpServers=[])
        heard("-32700")
        id = heard("modes")["result"]["sessionId"]
        request(2, "session/prompt", sessionId=id, prompt=[{"type": "text", "text": "Go"}])
        heard("noise\\n")
        leave = {"input": process.stdin.close, "output": process.stdout.close}
        leave.get(farewell, lambda: process.send_signal(signal.SIGTERM))()
        assert (process.wait(), process.stderr.read()) == (0, b"")
    assert "stop: interrupted" in pawl("show").stdout


async def test_with_no_key_the_editor_is_told_what_to_set(pawl, editors):
    pawl.env = {}
    editor = await editors()
    with pytest.raises(acp.RequestError, match="ANTHROPIC_API_KEY"):
        await editor.new()
    assert (await editor.agent.list_sessions()).sessions == []
    assert "An editor starts this command" in pawl("acp", code=2).stderr
    assert editor.hello.auth_methods == []

    with_terminal = await editors(auth=s.AuthCapabilities(terminal=True))
    with pytest.raises(acp.RequestError, match="ANTHROPIC_API_KEY") as refusal:
        await with_terminal.new()
    (method,) = with_terminal.hello.auth_methods
    assert (refusal.value.code, method.type) == (acp.RequestError.auth_required().code, "terminal")
    assert "pawl auth login" in pawl("acp", *method.args, code=2).stderr  # It needs the terminal that an editor gives.
