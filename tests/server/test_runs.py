"""Prompts, and all that can happen to them. What a listener has put together always equals what is stored."""

import json
import os
import signal
from base64 import b64encode
from contextlib import closing
from http.client import HTTPConnection

from gauntlet.script import Call, Cut, HttpError, Pause, ServerCall, Text, Thinking, edit, read, shell
from pawl.app import sessions
from pawl.faces.opencode.exporting import export_session
from pawl.faces.server.herald import IDLE
from tests.server.served import TOKEN, Events, parts_of, texts, until

QUESTION = Call("question", {"questions": [{"question": "Which?", "options": [{"label": "A"}, {"label": "B"}]}]})


def agreed(served, id):
    """The history, once the listener's copy, the server's and the journal's are seen to be the same."""

    def without(field, messages, type=None):
        def prune(it):
            return {name: it[name] for name in it if name != field or type not in (None, it.get("type"))}

        return json.loads(json.dumps(messages), object_hook=prune)

    until(lambda: id not in served.get("/session/status"))
    until(lambda: served.events.of("session.status", sessionID=id)[-1:] == [{"sessionID": id, "status": IDLE}])
    history = served.history(id)
    # Only a listener learns how long the reasoning took.
    until(lambda: without("time", served.events.messages(id), "reasoning") == without("time", history, "reasoning"))
    store = sessions.open_store()
    assert without("cost", export_session(store, id)["messages"]) == without("cost", history)
    store.close()
    return history


def test_a_run_streams_and_then_gives_its_last_message(pawl, serve):
    served, todos = serve(permission="allow"), [{"content": "Look", "status": "pending", "priority": "low"}]
    id = served.session()
    work = [Thinking("Hm.", "signed"), ServerCall("srv_1"), read("package.json"), shell("seq 1000")]
    pawl.play(work, [Call("todowrite", {"todos": todos}), read("missing")], [Text("Größe ", repeat=3)])
    inline = {"type": "file", "filename": "a.txt", "url": f"data:text/plain;base64,{b64encode(b'heron').decode()}"}
    on_disk = {"type": "file", "url": pawl.write("a b#.txt", "egret").as_uri() + "?start=1&end=1"}

    last = served.post(f"/session/{id}/message", {"parts": [{"type": "text", "text": "Go"}, inline, on_disk]})

    assert (texts(last), last["info"]["finish"]) == (["Größe 0 Größe 1 Größe 2 "], "stop")
    assert all(word in pawl.server.turns[0].texts("user")[0] for word in ("heron", "egret", "lines 1 to 1"))
    prompt, *steps = history = agreed(served, id)
    assert {step["info"]["parentID"] for step in steps} == {prompt["info"]["id"]}
    calls = parts_of(history, "tool")
    assert [call["state"]["status"] for call in calls] == ["completed"] * 4 + ["error"]
    assert calls[2]["state"]["metadata"]["output"].split() == [str(n + 1) for n in range(1000)]
    assert "".join(each["delta"] for each in served.events.of("message.part.delta")) == f"Hm.{texts(last)[0]}"
    assert [each["status"]["type"] for each in served.events.of("session.status")] == ["busy", "idle"]
    assert served.get(f"/session/{id}/todo") == served.events.wait("todo.updated")["todos"] == todos
    assert served.get(f"/session/{id}")["cost"] == sum(step["info"]["cost"] for step in steps) > 0

    assert served.get(f"/session/{id}/message", limit=3) == steps
    assert served.get(f"/session/{id}/message", limit=3, before=served.responses[-1].headers["x-next-cursor"]) == [
        prompt
    ]


def test_provider_faults_leave_no_half_reply(pawl, serve):
    served = serve()
    id, limited = served.session(), HttpError(429, "rate_limit_error", "Slow down", {"retry-after-ms": "1"})
    pawl.play([Text("Void"), read("package.json"), Cut()], [limited], [Text("Whole")], [HttpError(401, "auth", "No")])

    assert texts(served.prompt(id, "One")) == ["Whole"]
    error = served.prompt(id, "Two")["info"]["error"]

    assert (error["name"], error["data"]["statusCode"]) == ("APIError", 401)
    assert texts(*agreed(served, id)) == ["One", "Whole", "Two"]
    assert served.events.wait("session.error")["error"] == error
    retries = [each["status"] for each in served.events.of("session.status") if each["status"]["type"] == "retry"]
    assert ([each["attempt"] for each in retries], "Slow down" in retries[1]["message"]) == ([1, 2], True)


def test_an_abort_keeps_what_was_said_and_a_prompt_can_join_a_run(pawl, serve):
    served = serve(permission={"bash": "ask"})
    id = served.session()
    pawl.play([Text("Half"), Pause(60)], [shell("touch never")], [shell("true")], [Text("Both")])
    served.send(id, "One")
    served.events.wait("message.part.delta")
    assert (texts(*served.history(id)), served.get("/session/status")) == (["One", "Half"], {id: {"type": "busy"}})
    assert served.post(f"/session/{id}/shell", {"command": "true"}, status=409)["_tag"] == "SessionBusyError"
    served.post(f"/session/{id}/abort")
    assert agreed(served, id)[-1]["info"]["error"]["name"] == "MessageAbortedError"

    served.send(id, "Two")
    asked = served.events.wait("permission.asked")
    served.post(f"/session/{id}/abort")
    assert served.events.wait("permission.replied")["requestID"] == asked["id"]
    assert (served.get("/permission"), (pawl.project / "never").exists()) == ([], False)

    served.send(id, "Three")
    asked = served.events.wait("permission.asked", 2)
    served.send(id, "Four")
    assert texts(served.history(id)[-1]) == ["Four"]
    served.post(f"/permission/{asked['id']}/reply", {"reply": "once"})
    assert texts(*agreed(served, id)) == ["One", "Half", "Two", "Three", "Four", "Both"]


def test_a_prompt_that_comes_during_an_abort_gets_a_run_of_its_own(pawl, serve):
    served = serve(permission="allow")
    id = served.session()
    pawl.play([shell("touch begun; sleep 60")], [Text("Instead")])
    served.send(id, "One")
    until((pawl.project / "begun").exists)

    with closing(HTTPConnection(served.http.base_url.host, served.http.base_url.port)) as other:
        other.request("GET", f"/global/health?auth_token={TOKEN}")
        other.getresponse().read()  # The server now has the connection, so it reads the abort before what follows.
        other.request("POST", f"/session/{id}/abort?auth_token={TOKEN}")
        served.get("/global/health")
        assert texts(served.prompt(id, "Two")) == ["Instead"]


def test_a_command_can_be_aborted_while_its_template_is_filled_in(pawl, serve):
    served = serve(command={"slow": {"template": "Read !`touch begun; sleep 60`"}})
    with pawl.start("run", "--attach", served.url, "--command", "slow") as waiting:
        until((pawl.project / "begun").exists)
        waiting.terminate()
    assert (waiting.returncode, served.get("/session/status"), pawl.server.turns) == (130, {}, [])


def test_an_agents_variant_holds_when_a_client_names_the_agents_own_model(pawl, serve):
    served = serve(agent={"deep": {"model": "anthropic/claude-opus-5-5", "variant": "max"}})
    served.prompt(served.session(), "Hi", agent="deep", model={"providerID": "anthropic", "modelID": "claude-opus-5-5"})
    assert pawl.server.turns[0].body["output_config"]["effort"] == "max"


def test_permissions_questions_and_subagents_reach_any_client(pawl, serve):
    served = serve(permission={"edit": "ask"})
    id, task = served.session(), Call("task", {"description": "Rename", "prompt": "Do it", "subagent_type": "general"})
    change = edit("package.json", "lantern", "angler")
    pawl.play([task], [read("package.json"), change], [Text("Done")], [QUESTION], [QUESTION])
    served.send(id, "Delegate")

    asked = served.events.wait("permission.asked")
    (child,) = served.get(f"/session/{id}/children")
    assert (asked["sessionID"], asked["tool"]["callID"], served.get("/permission")) == (child["id"], change.id, [asked])
    assert '+{"name": "angler-fish"}' in asked["metadata"]["diff"]
    assert parts_of(served.history(id), "tool")[0]["state"]["metadata"]["sessionId"] == child["id"]
    assert Events(served.http, "/global/event").wait("permission.asked") == asked  # It came before this listener did.
    served.post(f"/session/{child['id']}/permissions/{asked['id']}", {"response": "always"})

    served.post(f"/question/{served.events.wait('question.asked')['id']}/reply", {"answers": [["B"]]})
    served.post(f"/question/{served.events.wait('question.asked', 2)['id']}/reject")
    assert "error" not in agreed(served, id)[-1]["info"]
    assert texts(*agreed(served, child["id"])) == ["Do it", "Done"]
    assert pawl.server.turns[-1].texts("result")[-1].endswith(": B")

    pawl.play([read("package.json"), edit("package.json", "angler", "cod")])
    served.prompt(served.session(), "The answer of always holds here too")
    assert "cod-fish" in (pawl.project / "package.json").read_text()

    assert served("DELETE", f"/session/{id}") is True
    served.events.wait("session.deleted", sessionID=id)
    served.get(f"/session/{child['id']}", status=404)


def test_revert_moves_files_and_history_both_ways_and_fork_copies(pawl, serve):
    served, file = serve(permission="allow"), pawl.project / "n.txt"
    id = served.session()
    for word in ("one", "two", "three"):
        served.post(f"/session/{id}/shell", {"command": f"echo {word} >> n.txt"})
    one, two, three = (each["info"]["id"] for each in served.history(id)[::2])
    assert [(each["file"], each["additions"], each["status"]) for each in served.get(f"/session/{id}/diff")] == [
        ("n.txt", 3, "added")
    ]

    reverted = served.post(f"/session/{id}/revert", {"messageID": two})["revert"]
    assert (reverted["messageID"], "+two\n+three" in reverted["diff"], file.read_text()) == (two, True, "one\n")
    assert served.post(f"/session/{id}/revert", {"messageID": three})["revert"]["messageID"] == three
    assert file.read_text() == "one\ntwo\n"
    assert "revert" not in served.post(f"/session/{id}/unrevert")
    assert file.read_text() == "one\ntwo\nthree\n"

    fork = served.post(f"/session/{id}/fork", {"messageID": two})["id"]
    assert texts(*served.history(fork)) == ["!echo one >> n.txt"]
    assert served.history(fork)[0]["info"]["id"] != one

    served.post(f"/session/{id}/revert", {"messageID": one})
    served.prompt(id, "Anew")
    assert (texts(*agreed(served, id)), file.exists()) == (["Anew", "ALL-DONE"], False)
    assert "revert" not in served.get(f"/session/{id}")


def test_commands_compaction_and_a_prompts_options(pawl, serve):
    served = serve(command={"greet": {"template": "Greet $ARGUMENTS"}})
    id = served.session(agent="plan", model={"providerID": "anthropic", "id": "claude-haiku-4-5"})
    pawl.write("big.txt", "a line of a long file\n" * 1000)
    pawl.play([read("big.txt")], [Text("Hello")], [Text("Not JSON")], [Text('{"n": 1}')])

    info = served.post(f"/session/{id}/command", {"command": "greet", "arguments": "Ann"})["info"]
    assert (info["agent"], info["modelID"]) == ("plan", "claude-haiku-4-5")
    assert texts(served.prompt(id, "A note", noReply=True)) == ["A note"]
    options = {"format": {"type": "json_schema", "schema": {"type": "object"}}, "tools": {"grep": False}}
    assert served.prompt(id, "Count", agent="build", system="Be brief", **options)["info"]["structured"] == {"n": 1}
    request = pawl.server.turns[-1]
    assert all(words in "".join(request.texts("user")) for words in ("Greet Ann", "A note", "Be brief"))
    assert {"grep", "glob"} & {tool["name"] for tool in request.body["tools"]} == {"glob"}

    assert served.post(f"/session/{id}/summarize", {"providerID": "anthropic", "modelID": "claude-haiku-4-5"}) is True
    *_, request, summary = agreed(served, id)
    assert (parts_of([request], "compaction")[0]["auto"], summary["info"]["summary"]) == (False, True)
    served.events.wait("session.compacted")


def test_a_kill_loses_nothing_and_repeats_nothing(pawl, serve):
    served, rules = serve(permission="allow"), [{"permission": "glob", "pattern": "*", "action": "deny"}]
    id = served.session(permission=rules)
    pawl.play([Text("Starting"), shell("echo once >> log; sleep 60")])
    served.send(id, "One")
    until(lambda: (log := pawl.project / "log").exists() and log.read_text())
    served.send(id, "Two")
    before = served.history(id)
    served.process.send_signal(signal.SIGKILL)
    served.stop()

    served.start()

    assert served.get("/session")[0]["permission"] == rules
    after = served.history(id)
    assert [each["info"]["id"] for each in after] == [each["info"]["id"] for each in before]
    assert parts_of(after, "tool")[0]["state"]["status"] == "error"
    pawl.play([Text("Going on"), Pause(60)])
    served.send(id, "Three")
    served.events.wait("message.part.delta")
    assert "outcome is unknown" in pawl.server.turns[0].texts("result")[0]
    assert "glob" not in {tool["name"] for tool in pawl.server.turns[0].body["tools"]}

    served.stop()

    assert served.events.wait("session.error")["error"]["name"] == "MessageAbortedError"
    assert texts(*json.loads(pawl("export").stdout)["messages"]) == ["One", "Starting", "Two", "Three", "Going on"]
    assert (pawl.project / "log").read_text() == "once\n"


def test_a_session_at_work_is_read_without_waiting_for_prices(pawl, serve, tmp_path):
    """opencode's UI reads four things at once. When the last has come, it overwrites what events have told it."""
    os.mkfifo(gate := tmp_path / "gate")
    hold = f"lambda event, args: event == 'import' and args[0] == 'genai_prices' and open({str(gate)!r}).close()"
    pawl.write(tmp_path / "sitecustomize.py", f"import sys\nsys.addaudithook({hold})")
    pawl.env["PYTHONPATH"] = str(tmp_path)
    served = serve(permission={"bash": "ask"})
    pawl.play([read("package.json")], [shell("touch made")], [Text("Made.")])
    served.send(id := served.session(), "Go")
    asked = served.events.wait("permission.asked")["id"]

    assert served.get(f"/session/{id}")["cost"] == 0
    assert len(served.history(id)) == 3

    gate.write_text("")
    served.post(f"/permission/{asked}/reply", {"reply": "once"})
    served.events.wait("session.idle")
    assert served.get(f"/session/{id}")["cost"] > 0
