"""Servers, folders and shells that behave badly, through the installed command."""

import base64
import json
import os
import subprocess
import time

import pytest

from gauntlet import wire
from gauntlet.script import Call, Cut, HttpError, Pause, Recorded, Stop, Text, Thinking, edit, read, shell

PACKAGES = {"anthropic": "@ai-sdk/anthropic", "chat": "@ai-sdk/openai-compatible", "responses": "@ai-sdk/openai"}
PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


def serve(pawl, **windows):
    """Sets up a provider for each protocol that is named, with the model `m`."""
    options = {"baseURL": f"{pawl.server.url}/v1", "apiKey": "k"}

    def provider(protocol, context):
        model = {"limit": {"context": context, "output": 32_000}, "cost": {"input": 1_000, "output": 1_000}}
        return {"npm": PACKAGES[protocol], "options": options, "models": {"m": model}}

    providers = {f"my-{protocol}": provider(protocol, context) for protocol, context in windows.items()}
    pawl.configure(model=f"{next(iter(providers))}/m", provider=providers)


def miscount(monkeypatch, protocol, count):
    writer = wire.WRITERS[protocol]
    monkeypatch.setitem(wire.WRITERS, protocol, lambda tokens, serial: writer(count(tokens), serial))


@pytest.mark.parametrize(
    ("protocol", "count"),
    [("anthropic", lambda n: 0), ("chat", lambda n: n // 2), ("responses", lambda n: n * 10)],
    ids=["none", "half", "tenfold"],
)
def test_a_server_that_miscounts_still_gets_to_see_every_result(pawl, monkeypatch, protocol, count):
    serve(pawl, **{protocol: 16_000})
    pawl.server.window = 16_000
    miscount(monkeypatch, protocol, count)
    for n in range(12):
        pawl.write(f"{n}.txt", f"第{n}个文件：找不到配置文件，请检查路径。\n" * 100)
    pawl.play(*([read(f"{n}.txt")] for n in range(12)))
    pawl("run", "读所有文件")
    assert all(f"第{n}个" in turn.texts("result")[-1] for n, turn in enumerate(pawl.server.turns[1:]))
    assert 0 < len(pawl.server.summaries) < 6


def test_a_cost_limit_holds_on_a_server_that_counts_nothing(pawl, monkeypatch):
    serve(pawl, chat=128_000)
    miscount(monkeypatch, "chat", lambda n: 0)
    pawl.play([read("package.json")])
    assert "max_cost" in pawl("run", "--max-cost", "1", "Go", code=5).stderr


def test_a_refusal_of_the_room_for_the_answer_asks_for_less(pawl):
    serve(pawl, chat=128_000)
    words = "This model's maximum context length is 16384 tokens. However, you requested 33600 tokens."
    pawl.play([HttpError(400, "invalid_request_error", words)])
    pawl("run", "Hi")
    assert pawl.server.turns[1].tokens + pawl.server.turns[1].body["max_tokens"] < 16_384


def test_an_image_that_is_too_large_for_a_proxy_goes_and_the_window_stays(pawl):
    pawl.write("a.png", PNG + bytes(200_000))
    pawl.write("long.txt", "some words here\n" * 2_000)
    pawl.play([Recorded(b"<title>413 Request Entity Too Large</title>", 413, {})], [read("long.txt")])
    assert "without its images" in pawl("run", "-f", "a.png", "Look").stderr
    assert len(pawl.server.turns[-1].texts("result")[0]) > 30_000


def test_a_session_moves_between_protocols_and_windows(pawl):
    windows = {"anthropic": 2_000_000, "responses": 32_000, "chat": 8_000}
    serve(pawl, **windows)
    pawl.write("min.js", "".join(f"var a{n}=function(b){{return b*{n}}};" for n in range(2_000)))
    pawl("run", "Begin.")
    for protocol in (*windows, "anthropic"):
        pawl.server.window = windows[protocol]
        steps = (shell(f"echo {protocol} {n}; cat min.js", id="functions.bash:0") for n in range(3))
        pawl.play(*([Thinking("Hm.", "signed"), step] for step in steps))
        pawl("run", "-c", "-m", f"my-{protocol}/m", f"Now on {protocol}.")
        assert (pawl.server.overflows, pawl.server.turns[0].texts("thinking")) == (0, [])
    said = "".join(pawl.server.turns[-1].texts("user"))
    assert all(words in said for words in ("Begin.", *(f"Now on {protocol}." for protocol in windows)))


def test_an_answer_that_was_continued_is_printed_as_one(pawl):
    pawl.play([Text("Lost"), Cut()], [Text('{"name": "lan'), Stop()], [Text('tern"}')])
    assert pawl("run", "Hi").stdout.removeprefix("Lost\n") == '{"name": "lantern"}\n'


def test_slow_but_steady_output_is_left_alone(pawl):
    pawl.configure(provider={"anthropic": {"options": {"chunkTimeout": 2_000}}})
    pawl.play([action for n in range(12) for action in (Text(f"{n}"), Pause(0.2))])
    assert (pawl("run", "Hi").stdout.split()[-1], len(pawl.server.turns)) == ("11", 1)


def test_a_wrong_address_names_the_likeliest_url(pawl):
    pawl.env["ANTHROPIC_BASE_URL"] += "/api"
    assert "/api/v1/messages" in pawl("run", "Hi", code=1).stderr


def test_under_nohup_standard_input_cannot_be_read(pawl):
    with open(os.devnull, "w") as unreadable:
        assert pawl.start("run", "Hi", stdin=unreadable).communicate()[0] == b"ALL-DONE\n"


def test_an_answer_that_a_full_disk_cannot_take_is_a_failure(pawl):
    with open("/dev/full", "w") as full:
        process = pawl.start("run", "Hi", stdout=full)
    assert (b"No space left" in process.communicate()[1], process.returncode) == (True, 1)


def test_late_input_that_is_no_text_gets_a_message(pawl):
    pawl.play([shell("touch begun; until [ -e go ]; do sleep 0.02; done")])
    process = pawl.start("run", "Hi", stdin=subprocess.PIPE)
    while not (pawl.project / "begun").exists():
        time.sleep(0.01)
    process.stdin.write(PNG + bytes(range(256)))
    process.stdin.close()
    next(line for line in process.stderr if b"Late input was left out" in line)
    pawl.write("go", "")
    assert process.wait() == 0


def test_arguments_that_are_not_utf8(pawl):
    pawl("run", "--title", b"caf\xe9", b"caf\xe9")
    assert json.loads(pawl("session", "list", "--format", "json").stdout)[0]["title"].startswith("caf")


def test_every_tool_works_in_a_folder_with_an_odd_name(pawl):
    pawl.project /= "my app é"
    pawl.write("a b.txt", "one\n")
    pawl.play(
        [read("a b.txt"), edit("a b.txt", "one", "two"), Call("write", {"filePath": "é/c.txt", "content": "two"})],
        [Call("grep", {"pattern": "two"}), Call("glob", {"pattern": "**/*.txt"}), shell("grep -rl two .")],
    )
    assert "✗" not in pawl("run", "Go").stderr
    assert all("a b.txt" in found and "é/c.txt" in found for found in pawl.server.turns[-1].texts("result")[-3:])


def test_the_diff_of_a_session_that_is_at_work_can_be_seen(pawl):
    pawl.play([shell("echo new > a.txt")], [shell("touch begun; sleep 60")])
    process = pawl.start("run", "Go")
    while not (pawl.project / "begun").exists():
        time.sleep(0.01)
    assert "+new" in pawl("diff").stdout
    assert "another pawl" in pawl("undo", code=1).stderr
    process.terminate()
    assert process.wait() == 130
