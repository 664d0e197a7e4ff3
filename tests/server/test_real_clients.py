"""opencode's own terminal UI, SDK and schemas, on top of `pawl serve`."""

import json
import re
import subprocess
from pathlib import Path

import httpx2
import pytest
from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from PIL import Image

from gauntlet.script import Call, Cut, HttpError, Pause, ServerCall, Text, Thinking, edit, read, shell
from tests.opencode.peer import MODULES, Peer, offline
from tests.server.served import PASSWORD, Events, texts, until


class Terminal:
    def __init__(self, peer, *args):
        self._tmux, self._env = ["tmux", "-S", str(peer.home / "tmux")], peer.env
        self("new-session", "-d", "-x", "150", "-y", "50", "-c", str(peer.project), peer.program, *args)

    def __call__(self, *args):
        return subprocess.run([*self._tmux, *args], env=self._env, capture_output=True, text=True, check=True).stdout

    def see(self, text, there=True):
        try:
            until(lambda: (text in self("capture-pane", "-p")) == there, 90)
        except AssertionError:
            pytest.fail(f"waited for {text!r} on:\n{self('capture-pane', '-p')}")

    def enter(self, text, echo=None):
        self("send-keys", "-l", text)
        self.see(echo or text)
        self("send-keys", "Enter")


@offline
def test_the_terminal_ui_prompts_approves_undoes_and_aborts(pawl, serve):
    served, manifest = serve(permission={"edit": "ask"}), pawl.project / "package.json"
    subprocess.run(["git", "init", "-q", pawl.project], check=True)
    pawl.play(
        [Text("Ready.")],
        [read("package.json")],
        [edit("package.json", "lantern", "angler")],
        [Text("Renamed.")],
        [Text("Half a\n\n"), Pause(200)],
    )
    terminal = Terminal(Peer(pawl.project, pawl.server), "attach", served.url, "--password", PASSWORD)
    try:
        terminal.see("claude-sonnet-4-5")
        terminal.enter("Hello")  # The UI can miss a diff that comes while it is still loading a new session.
        terminal.see("Ready.")
        served.history(served.get("/session")[0]["id"])  # Answers once the prices are there, as it does for the UI.
        terminal.enter("Rename the fish")
        terminal.see("Permission required")
        terminal.see('+ {"name": "angler-fish"}')
        assert "lantern" in manifest.read_text()
        terminal("send-keys", "Enter")
        terminal.see("Renamed.")
        terminal.see("Modified Files")
        assert "angler" in manifest.read_text()

        terminal.enter("/diff", "diff viewer")
        terminal.see("Renamed.", there=False)
        terminal.see("angler-fish")
        terminal("send-keys", "Escape")
        terminal.see("Renamed.")

        terminal.enter("/undo", "Undo previous message")
        terminal.see("1 message reverted")
        assert "lantern" in manifest.read_text()

        terminal("send-keys", "Enter")  # The undone prompt is back in the editor.
        terminal.see("Half a")
        terminal.see("message reverted", there=False)
        terminal("send-keys", "Escape")
        terminal.see("again to interrupt")
        terminal("send-keys", "Escape")
        terminal.see("· interrupted")
        assert pawl.server.turns[-1].texts("result") == []
    finally:
        terminal("kill-server")


@offline
def test_both_clients_of_the_sdk_work(pawl, serve):
    served = serve(permission={"bash": "ask"})
    pawl.play(*[[shell("echo ran >> log")], [Text("It ran.")], [shell("echo ran >> log")], [Text("It ran.")]])

    output = subprocess.check_output(["node", Path(__file__).with_name("sdk.mjs"), MODULES, served.url, PASSWORD])

    same = {"streamed": "It ran.", "answer": "It ran.", "roles": ["user", "assistant", "assistant"], "deleted": True}
    assert json.loads(output) == {v: {**same, "titles": [v], "withoutPassword": 401} for v in ("v1", "v2")}
    assert (pawl.project / "log").read_text() == "ran\nran\n"


@offline
def test_opencode_run_attaches(pawl, serve):
    """It neither waits for its event stream to open nor reads it to the end, so only what it approves orders it."""
    served = serve(permission={"bash": "ask"})
    pawl.play([shell("touch one")], [Thinking("Hm.", "signed"), Text("One more."), shell("touch two")], [Text("Made.")])

    output = Peer(pawl.project, pawl.server)(
        "run", "--attach", served.url, "--password", PASSWORD, "--auto", "--thinking", "Go"
    )

    assert output.removesuffix("Made.\n") == "Thinking: Hm.\nOne more.\n"
    assert texts(served.history(served.get("/session")[0]["id"])[-1]) == ["Made."]


@offline
def test_pawl_run_attaches_to_opencode(pawl):
    opencode = Peer(pawl.project, pawl.server)
    pawl.play([Text("Looking."), shell("touch made")], [Text("Made it.")])
    with opencode.serving() as url:
        ran = pawl("run", "--attach", url, "--title", "Named", "--auto", "Go")
    assert (ran.stdout, "→ bash touch made" in ran.stderr) == ("Looking.\nMade it.\n", True)


def use_everything(pawl, served):
    model = {"providerID": "anthropic", "modelID": "m"}
    task = {"description": "d", "prompt": "p", "subagent_type": "general"}
    id = served.session(metadata={"a": 1}, permission=[{"permission": "edit", "pattern": "*", "action": "ask"}])
    here, question = f"/session/{id}", {"questions": [{"question": "Which?", "options": [{"label": "A"}]}]}
    Image.new("RGB", (4, 4)).save(pawl.project / "a.png")
    pawl.write("big.txt", "a line of a long file\n" * 1000)
    pawl.play(
        [Text("Void"), Cut()],
        [Thinking("Hm.", "signed"), ServerCall("srv"), *map(read, ("package.json", "a.png", "big.txt", "missing"))],
        [Call("todowrite", {"todos": [{"content": "c"}]}), edit("package.json", "lantern", "angler")],
        [edit("package.json", "angler", "cod"), Call("question", question), Call("question", question)],
        [Call("task", task)],
        [Text("Child")],
        [HttpError(401, "authentication_error", "No")],
        [Text("Half"), Pause(60)],
    )
    served.post(
        f"{here}/prompt_async", {"parts": [{"type": "file", "url": (pawl.project / "a.png").as_uri()}]}, status=204
    )
    asked = served.events.wait("permission.asked")["id"]
    served.get("/permission"), served.get("/session/status"), served.history(id)
    served.post(f"{here}/revert", {"messageID": served.history(id)[0]["info"]["id"]}, status=409)
    served.post(f"/permission/{asked}/reply", {"reply": "once"})
    served.post(f"/permission/{asked}/reply", {"reply": "once"}, status=404)
    served.post(f"{here}/permissions/{served.events.wait('permission.asked', 2)['id']}", {"response": "always"})
    served.events.wait("question.asked")
    served.post(f"/question/{served.get('/question')[0]['id']}/reply", {"answers": [["A"]]})
    served.post(f"/question/{served.events.wait('question.asked', 2)['id']}/reject")
    served.events.wait("session.idle")
    served.prompt(id, "Delegate, and fail")
    served.send(id, "Be aborted")
    served.events.wait("message.part.delta", delta="Half")
    served.post(f"{here}/abort")
    served.post(f"{here}/summarize", model)
    served.post(f"{here}/init", model)
    served.post(f"{here}/command", {"command": "init"})
    last = served.post(f"{here}/shell", {"command": "echo hi > new.txt"})["info"]
    served.post(f"{here}/revert", {"messageID": last["parentID"]})
    served.post(f"{here}/unrevert")
    served("PATCH", here, {"title": "Named", "time": {"archived": 1}})
    served("DELETE", f"/session/{served.post(f'{here}/fork')['id']}")
    served.get("/session/ses_none", status=404)
    served.post("/log", {"service": "s", "level": "info", "message": "m"})
    served.post("/tui/execute-command", {"command": "session_new"})
    served.post("/tui/show-toast", {"message": "m", "variant": "info"})
    for path, methods in served.get("/doc")["paths"].items():
        if "get" in methods and "event" not in path:
            file = {"path": "package.json"} if "content" in path else {}
            served.get(path.format(sessionID=id, messageID=last["id"]), pattern="fish", **file)
    served.post("/instance/dispose")
    served.events.wait("server.instance.disposed")


@offline
def test_every_response_and_event_fits_the_schemas_of_opencode(pawl, serve):
    with Peer(pawl.project, pawl.server).serving() as url:
        theirs = httpx2.get(f"{url}/doc", trust_env=False, timeout=90).json()
    pawl.write(Path.home() / ".config/pawl/skills/fish/SKILL.md", "---\nname: fish\ndescription: Fish.\n---\nBody")
    subprocess.run(["git", "init", "-q", pawl.project], check=True)
    served = serve(mcp={"off": {"command": ["true"], "enabled": False}}, compaction={"prune": True})
    everywhere, faults, checked = Events(served.http, "/global/event"), set(), set()

    def check(what, value, schema):
        if error := best_match(Draft202012Validator({**schema, "components": theirs["components"]}).iter_errors(value)):
            faults.add(f"{what} at {error.json_path}: {error.message[:300]}")

    use_everything(pawl, served)

    for response in served.responses:
        method, path = response.request.method.lower(), response.request.url.path
        if path != "/doc":
            fitting = (each for each in theirs["paths"] if re.fullmatch(re.sub(r"{\w+}", "[^/]+", each), path))
            template = min(fitting, key=lambda each: each.count("{"))
            checked.add((method, re.sub(r"^/tui/.*", "/tui/{action}", template)))
            described = theirs["paths"][template][method]["responses"][str(response.status_code)]
            for content in described.get("content", {}).values():
                check(f"{method} {template}", response.json(), content["schema"])
    for events, name in (served.events, "Event"), (everywhere, "GlobalEvent"):
        for event in list(events):
            type = event.get("payload", event)["type"]
            if type != "server.heartbeat":  # opencode's document omits its own.
                check(type, event, {"$ref": f"#/components/schemas/{name}"})
    assert not faults, "\n".join(faults)
    ours = {(method, path) for path, methods in served.get("/doc")["paths"].items() for method in methods}
    assert ours - checked == {("get", path) for path in ("/doc", "/event", "/global/event")}
