"""`pawl run --attach` behaves as `pawl run` does."""

import json
import os
import pty
import re

from gauntlet.script import Call, HttpError, Pause, Text, Thinking, read, shell
from tests.opencode.peer import lines_of
from tests.server.served import until

TASK = Call("task", {"description": "Dig", "prompt": "Dig here", "subagent_type": "general"})
BUSY = HttpError(429, "rate_limit_error", "Slow down", {"retry-after-ms": "1"})


def alike(pawl, served, replies, *args, code=0):
    """Runs the same script here and on the server, and gives what both have shown."""
    shown = []
    for place in (), ("--attach", served.url):
        pawl.play(*replies)
        ran = pawl("run", *place, *args, code=code)
        offered = sorted(tool["name"] for tool in pawl.server.turns[0].body["tools"])
        shown.append((ran.stdout, re.sub(r"--attach \S+ |ses_\w+", "", ran.stderr), offered))
    assert shown[1] == shown[0]
    return shown[0][:2]


def test_words_calls_subagents_and_retries_are_shown_alike(pawl, serve):
    served = serve(permission={"bash": "ask"})
    child = [shell("echo deep")], [Text("Dug.")]
    replies = [BUSY], [Thinking("Hm.", "signed"), Text("Looking."), read("gone")], [TASK], *child, [Text("Done.")]

    out, err = alike(pawl, served, replies, "--auto", "--thinking", "Go")

    assert out == "Looking.\nDone.\n"
    assert all(words in err for words in ("Retry 1", "Hm.", "✗ read gone", "  [Dig] → bash echo deep"))


def test_with_nobody_there_a_run_stops_alike_and_the_next_client_is_asked_again(pawl, serve):
    served = serve(permission={"bash": "ask"})

    assert "nobody is here" in alike(pawl, served, [[TASK], [shell("touch made")]], "Go", code=3)[1]
    assert "doom_loop" in alike(pawl, served, [[read("package.json")] for _ in range(9)], "--auto", "Go", code=4)[1]

    pawl.play([shell("touch made")])
    served.send(served.get("/session")[0]["id"], "Again")
    served.events.wait("permission.asked")
    assert not (pawl.project / "made").exists()


def test_hooks_see_and_block_prompts_alike(pawl, serve):
    served = serve(hooks={"UserPromptSubmit": [{"hooks": [{"command": "cat >> seen; echo Not today >&2; exit 2"}]}]})

    for place in (), ("--attach", served.url):
        assert "Not today" in pawl("run", *place, "--auto", "Go", code=3).stderr
    assert (pawl.project / "seen").read_text().count("bypassPermissions") == 2
    session = served.get("/session")[0]
    (told,) = served.history(session["id"])
    assert told["info"]["time"]["created"] >= session["time"]["created"]


def test_an_interrupt_while_a_template_is_filled_in_still_ends_the_lines(pawl, serve):
    served, begun = serve(command={"slow": {"template": "!`touch begun; sleep 60`"}}), pawl.project / "begun"
    for place in (), ("--attach", served.url):
        with pawl.start("run", *place, "--format", "json", "--command", "slow") as running:
            until(begun.exists)
            running.terminate()
            last = json.loads(running.communicate()[0].splitlines()[-1])
        assert (running.returncode, last["type"], last["reason"]) == (130, "stop", "interrupted")
        begun.unlink()


def test_a_server_that_is_killed_leaves_the_way_to_go_on(pawl, serve):
    served = serve()
    pawl.play([Text("Half"), Pause(60)])
    with pawl.start("run", "--attach", served.url, "Wait") as waiting:
        assert waiting.stdout.read(4) == b"Half"
        id = served.get("/session")[0]["id"]
        served.process.kill()
        assert (f"--session {id}" in waiting.communicate()[1].decode(), waiting.returncode) == (True, 1)


def test_a_prompt_that_joins_a_run_answers_its_subagent_and_one_that_is_refused_does_not(pawl, serve):
    served = serve(permission={"bash": "ask"})
    pawl.play([shell("touch first")], [TASK], [shell("touch second")])
    served.send(id := served.session(), "Go")
    asked, attach = served.events.wait("permission.asked"), ("run", "--attach", served.url, "--auto", "-s", id)

    assert "Wait for the present one" in pawl(*attach, code=1).stderr
    served.post(f"/permission/{asked['id']}/reply", {"reply": "once"})
    served.events.wait("permission.asked", 2)
    pawl(*attach, "Go on")
    assert (pawl.project / "second").exists()


def test_a_person_at_the_terminal_is_asked(pawl, serve):
    served = serve(permission={"bash": "ask"})
    pawl.play([shell("touch made")], [Text("Made it.")])
    terminal, device = pty.openpty()

    def take_terminal():
        os.close(os.open(os.ttyname(device), os.O_RDWR))

    options = {"stderr": device, "start_new_session": True, "preexec_fn": take_terminal}
    with pawl.start("run", "--attach", served.url, "Go", **options) as running, open(terminal, "r+b", 0) as screen:
        os.close(device)
        seen = b""
        while b"Allow it?" not in seen:
            seen += screen.read(4096)
        screen.write(b"y\n")
        assert (running.stdout.read(), running.wait()) == (b"Made it.\n", 0)
    assert (b"  touch made" in seen, (pawl.project / "made").exists()) == (True, True)


def test_a_session_goes_on_in_its_own_folder_after_an_interrupt(pawl, serve, tmp_path):
    served = serve(command={"look": {"template": "Look at $ARGUMENTS"}})
    attach = ("run", "--attach", served.url)
    pawl.play([Text("Half"), Pause(60)], [Text("Whole")], [Text("Seen.")])
    with pawl.start(*attach, "--dir", str(tmp_path), "Wait") as waiting:
        assert waiting.stdout.read(4) == b"Half"
        waiting.terminate()
        go_on = waiting.stderr.read().decode().splitlines()[-1].split()[4:]
    assert waiting.returncode == 130

    *_, last = lines = lines_of(pawl(*go_on, "--format", "json").stdout)
    assert [line["type"] for line in lines] == ["step_start", "text", "step_finish", "stop"]
    assert (last["reason"], last["text"], last["tokens"]["input"] > 0) == ("done", "Whole", True)
    assert "nothing to go on with" in pawl(*go_on).stderr

    served.post("/session", directory=tmp_path)  # An idle one is not the latest.
    pawl(
        *attach, "--dir", str(tmp_path), "-c", "--title", "New", "--command", "look", "-f", "package.json", "--", "this"
    )
    assert served.get(f"/session/{go_on[-1]}")["title"] == "New"
    sent = json.dumps(pawl.server.turns[-1].texts("user"))
    assert all(words in sent for words in ("Wait", "Look at this", "lantern-fish"))

    assert "wants its password" in pawl(*attach, "--password", "wrong", "Hi", code=1).stderr
    assert "no agent named" in pawl(*attach, "--agent", "nobody", "Hi", code=1).stderr
