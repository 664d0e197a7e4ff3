import json
import os
import pty
import re
import signal
import socket
import subprocess
import sys
import time

import pytest

from gauntlet.script import HttpError, Pause, Text, read, shell


def until(condition):
    while not condition():
        time.sleep(0.01)


def asked(pawl):
    return pawl.server.turns[-1].texts("user")


def test_continue_session_and_fork(pawl):
    pawl("run", "first")
    pawl("run", "other")
    other, first = (row["id"] for row in json.loads(pawl("session", "list", "--format", "json").stdout))
    pawl("run", "--continue", "more")
    assert asked(pawl) == ["other", "more"]
    pawl("run", "--session", first, "--fork", "aside")
    assert asked(pawl) == ["first", "aside"]
    pawl("run", "-s", first, "back")
    assert asked(pawl) == ["first", "back"]
    pawl("session", "delete", other)
    assert [line.split(maxsplit=3)[3] for line in pawl("session", "list").stdout.splitlines()] == [
        "first",
        "first (fork)",
    ]
    assert "Deleted 2" in pawl("session", "prune", "--days", "0").stdout


def test_a_session_goes_on_in_its_own_folder(pawl, tmp_path):
    pawl("run", "first")
    id = pawl("session", "list").stdout.split()[0]
    pawl.play([read("package.json")])
    pawl("run", "--dir", tmp_path, "-s", id, "again")
    assert "lantern-fish" in pawl.server.turns[-1].texts("result")[0]


def test_the_first_request_has_the_projects_facts_and_instructions(pawl):
    pawl.write("AGENTS.md", "Always use tabs.")
    pawl("run", "Hi")
    system = json.dumps(pawl.server.turns[0].body["system"])
    assert all(fact in system for fact in ("Always use tabs.", str(pawl.project), "package.json"))


def test_a_limit_exits_5_and_the_run_goes_on_with_no_prompt(pawl):
    pawl.play(*([shell(f"echo {n} >> ledger")] for n in range(3)))
    assert "2 steps" in pawl("run", "--max-steps", "2", "Go", code=5).stderr
    assert pawl("run", "-c").stdout == "ALL-DONE\n"
    assert (pawl.project / "ledger").read_text() == "0\n1\n2\n"


@pytest.mark.parametrize(
    ("args", "code", "words"),
    [
        (["run"], 2, "no prompt"),
        (["run", "--fork", "x"], 2, "--continue"),
        (["run", "--max-steps", "0", "x"], 2, "--max-steps"),
        (["sesion", "list"], 2, "pawl session"),
        (["run", "-c", "x"], 1, "no session"),
        (["run", "-s", "ses_nope", "x"], 1, "ses_nope"),
        (["run", "--agent", "nope", "x"], 1, "build"),
        (["undo"], 1, "no session"),
    ],
)
def test_mistakes_get_a_message_and_make_no_request(pawl, args, code, words):
    assert words in pawl(*args, code=code).stderr
    assert pawl.server.turns == []


def test_a_missing_key_names_the_variable_and_leaves_no_session(pawl):
    pawl.env = {}
    assert "ANTHROPIC_API_KEY" in pawl("run", "Hi", code=1).stderr
    assert pawl("session", "list").stdout == ""


def test_an_address_that_never_answered_is_not_retried_at_length(pawl):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        pawl.env["ANTHROPIC_BASE_URL"] = f"http://127.0.0.1:{closed.getsockname()[1]}"
        err = pawl("run", "Hi", code=1).stderr
    assert ("ANTHROPIC_BASE_URL" in err, "Retry 2" in err) == (True, False)


def test_a_broken_config_names_the_file(pawl, home):
    pawl.write(home / ".config/pawl/pawl.json", '{"model": ')
    assert "pawl.json" in pawl("run", "Hi", code=1).stderr


def test_retries_can_be_turned_off(pawl):
    pawl.play([HttpError(503, "api_error", "Down for now")])
    assert "Down for now" in pawl("run", "--max-retries", "0", "Hi", code=1).stderr


def test_a_spent_quota_falls_back_to_another_model_and_protocol(pawl):
    pawl.env |= {"OPENAI_API_KEY": "x", "OPENAI_BASE_URL": f"{pawl.server.url}/v1"}
    pawl.configure(model="anthropic/first", fallback=["openai/second"])
    pawl.play([read("package.json")], [HttpError(402, "billing_error", "No credit")])
    assert "Going on with openai/second" in pawl("run", "Hi").stderr
    assert [turn.protocol for turn in pawl.server.turns] == ["anthropic", "anthropic", "chat"]


def test_control_characters_never_reach_the_terminal(pawl):
    pawl.play([Text("\x1b]0;title\x07\x9b2J\r"), read("\x1b[2J")])
    done = pawl("run", "--trace", "Hi")
    assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f]", done.stdout + done.stderr)


def test_a_reader_that_does_not_read_holds_up_nothing(pawl):
    pawl.play([Text("word", repeat=40_000), read("package.json")])
    process = pawl.start("run", "Hi")
    until(lambda: pawl.server.reached_end)
    assert process.communicate()[0].count(b"word") == 40_000


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_is_no_error_and_keeps_the_text(pawl, how):
    pawl.play([Text("So far so good"), Pause(60)])
    process = pawl.start("run", "Hi")
    assert process.stdout.read(14) == b"So far so good"
    process.send_signal(how)
    assert (process.wait(), b"Error" in process.stderr.read()) == (130, False)
    pawl("run", "-c")
    assert pawl.server.turns[-1].texts("assistant") == ["So far so good"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_piped_input_joins_the_prompt(pawl, encoding):
    pawl("run", "Explain:", input="错误：找不到配置文件，请检查路径是否正确\n".encode(encoding))
    assert asked(pawl) == ["Explain:\n错误：找不到配置文件，请检查路径是否正确"]


def test_input_that_has_begun_is_read_to_its_end_and_a_dash_waits_for_it(pawl):
    begun, dash = (pawl.start("run", prompt, stdin=subprocess.PIPE) for prompt in ("Explain:", "-"))
    begun.stdin.write(b"one ")
    begun.stdin.flush()
    time.sleep(4)
    assert pawl.server.turns == []
    begun.communicate(b"two")
    dash.communicate(b"three")
    assert [turn.texts("user") for turn in pawl.server.turns] == [["Explain:\none two"], ["three"]]


def test_a_silent_pipe_does_not_hold_up_the_run_and_late_input_is_queued(pawl):
    pawl.play([shell("touch begun; until [ -e go ]; do sleep 0.02; done")])
    process = pawl.start("run", "Hi", stdin=subprocess.PIPE)
    until((pawl.project / "begun").exists)
    process.stdin.write(b"Late words")
    process.stdin.close()
    time.sleep(0.5)
    pawl.write("go", "")
    assert process.wait() == 0
    assert b"silent" in process.stderr.read()
    assert asked(pawl) == ["Hi", "Late words"]


@pytest.mark.parametrize(("typed", "code", "ran"), [("y", 0, True), ("n", 3, False), ("Use a comment", 0, False)])
def test_on_a_terminal_the_person_is_asked_and_typing_ahead_answers_nothing(pawl, typed, code, ran):
    pawl.configure(permission={"bash": "ask"})
    pawl.play([shell("touch ran")])
    screen, terminal = pty.openpty()
    os.write(screen, b"y\n")
    process = pawl.start(
        "run", "Hi", stdin=terminal, stderr=terminal, preexec_fn=lambda: (os.setsid(), open(os.ttyname(0)).close())
    )
    shown = b""
    while b"instead" not in shown:
        shown += os.read(screen, 4096)
    assert (b"touch ran" in shown, b"\x1b[33m" in shown) == (True, True)
    os.write(screen, f"{typed}\n".encode())
    assert (process.wait(), (pawl.project / "ran").exists()) == (code, ran)
    assert len(typed) == 1 or typed in pawl.server.turns[-1].texts("result")[0]


def test_one_connection_serves_a_whole_run(pawl):
    accept, connections = pawl.server.get_request, []
    pawl.server.get_request = lambda: connections.append(1) or accept()
    pawl.play(*([shell(f"echo {n}")] for n in range(5)))
    pawl("run", "Go")
    assert (len(pawl.server.turns), len(connections)) == (6, 1)


def test_a_run_imports_nothing_heavy(pawl):
    pawl.env["PYTHONPROFILEIMPORTTIME"] = "1"
    pawl.play([read("package.json")])
    imported = set(re.findall(r"\| +(\w+)[\w.]*$", pawl("run", "Go").stderr, re.MULTILINE))
    interpreters_own = {"sitecustomize", "usercustomize", "_distutils_hack", "_virtualenv", "org"}
    libraries = {"pawl", "click", "msgspec", "typing_extensions", "pycurl"}
    assert imported - sys.stdlib_module_names - interpreters_own == libraries
    heavy = {"_ssl", "ctypes", "difflib", "email", "http", "multiprocessing", "unittest", "xml", "zipfile"}
    assert not imported & heavy


def test_a_fork_keeps_the_output_that_it_points_to_until_it_goes_too(pawl, home):
    pawl.play([shell("seq 100000")])
    pawl("run", "first")
    pawl("run", "-c", "--fork", "second")
    fork, original = (line.split()[0] for line in pawl("session", "list").stdout.splitlines())
    (saved,) = home.glob(".local/state/pawl/output/*/*.txt")
    pawl("session", "delete", original)
    assert saved.exists()
    pawl("session", "delete", fork)
    assert list(home.glob(".local/state/pawl/output/*")) == []
