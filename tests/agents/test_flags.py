"""`pawl run`'s flags, through the installed command."""

import json
import os
import pty
import re
import signal
import subprocess
import time

import pytest

from gauntlet.script import Call, Text, shell

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


def lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_a_script_for_opencode_works_and_the_first_request_is_small(pawl):
    pawl.configure(permission={"bash": "ask"})
    pawl.write("sub/a.txt", "alpha")
    pawl.write("sub/b.txt", "beta")
    pawl.play([shell("touch ran")])
    done = pawl("run", "--dir", "sub", "-f", "a.txt", "-f", "b.txt", "--yolo", "--pure", "--share", "--port", "1", "Hi")
    assert re.search("(?s)alpha.*beta.*Hi", pawl.server.turns[0].texts("user")[0])
    assert ((pawl.project / "sub/ran").exists(), done.stderr.count("is ignored")) == (True, 2)
    assert len(pawl.server.turns[0].raw) < 11_000
    assert "nothing to go on with" in pawl("run", "--dir", "sub", "-c").stderr


def test_a_command_takes_the_prompt_as_arguments_and_has_its_own_model(pawl):
    pawl.configure(command={"greet": {"template": "Greet $1.", "model": "anthropic/small"}})
    pawl("run", "--command", "greet", "Ada")
    assert (pawl.server.turns[0].texts("user"), pawl.server.turns[0].body["model"]) == (["Greet Ada."], "small")


def test_a_signal_stops_a_templates_shell_command(pawl):
    pawl.configure(command={"slow": {"template": "!`touch begun; sleep 600`"}})
    process = pawl.start("run", "--command", "slow")
    while not (pawl.project / "begun").exists():
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    assert (process.communicate()[1], process.returncode, pawl.server.turns) == (b"Interrupted.\n", 130, [])


@pytest.mark.parametrize("form", ["default", "json"])
def test_a_subagent_has_its_own_model_and_its_words_stay_off_standard_output(pawl, form):
    pawl.configure(agent={"general": {"model": "anthropic/small"}})
    task = Call("task", {"description": "Make it", "prompt": "Touch", "subagent_type": "general"})
    pawl.play([task], [shell("touch made")], [Text("Child's words")], [Text("Parent's words")])
    done = pawl("run", "--format", form, "Hi")
    assert [turn.body["model"] == "small" for turn in pawl.server.turns] == [False, True, True, False]
    if form == "default":
        assert (done.stdout, "  [Make it] → bash touch made\n" in done.stderr) == ("Parent's words\n", True)
    else:
        kinds = [line["type"] for line in lines(done) if "step" not in line["type"]]
        assert (kinds, done.stderr) == (["tool_use", "text", "stop"], "")


def test_a_subagents_question_names_its_task_on_a_terminal(pawl):
    pawl.configure(permission={"bash": "ask"})
    pawl.play(
        [Call("task", {"description": "Tidy", "prompt": "Touch", "subagent_type": "general"})], [shell("touch a")]
    )
    screen, terminal = pty.openpty()
    process = pawl.start(
        "run", "Hi", stdin=terminal, stderr=terminal, preexec_fn=lambda: (os.setsid(), open(os.ttyname(0)).close())
    )
    shown = b""
    while b"instead" not in shown:
        shown += os.read(screen, 4096)
    os.write(screen, b"n\n")
    assert (b"[Tidy] bash needs" in shown, process.wait(), (pawl.project / "a").exists()) == (True, 3, False)


@pytest.mark.parametrize(
    ("args", "code", "words"),
    [
        (["-f", "none.txt", "Hi"], 1, "none.txt"),
        (["--command", "nope"], 1, "init"),
        (["--schema", "none.json", "Hi"], 1, "none.json"),
        (["--attach", "unused", "--trace", "Hi"], 2, "--trace"),
        ([], 2, "no prompt"),
    ],
)
def test_an_error_before_the_run_is_a_json_line_too(pawl, args, code, words):
    error, stop = lines(pawl("run", "--format", "json", *args, code=code))
    assert (words in error["error"]["data"]["message"], stop["reason"], pawl.server.turns) == (True, "error", [])


def test_schema_prints_only_the_valid_answer(pawl):
    pawl.write("schema.json", json.dumps(SCHEMA).encode("utf-8-sig"))
    pawl.play([Text("Looking."), shell("true")], [Text('{"n": "one"}')], [Text('Here:\n```json\n{"n": 1}\n```')])
    assert pawl("run", "--schema", "schema.json", "Count").stdout == '{"n":1}\n'
    assert "At $.n: 'one' is not of type 'integer'" in pawl.server.turns[-1].texts("user")[-1]


def test_schema_gives_up(pawl):
    pawl.write("schema.json", json.dumps(SCHEMA))
    done = pawl("run", "--schema", "schema.json", "Count", code=1)
    assert (done.stdout, "in 4 tries" in done.stderr, len(pawl.server.turns)) == ("", True, 4)


def test_bash_completes_commands_without_importing_them(pawl):
    pawl.write(".pawl/agents/planner.md", "Plan.")
    script = pawl("completion", "bash").stdout

    def complete(*words):
        ask = f'COMP_WORDS=(pawl "$@"); COMP_CWORD=$#; _pawl_completion {os.environ["PAWL"]}; echo "${{COMPREPLY[*]}}"'
        env = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
        return subprocess.run(
            ["bash", "-c", f"{script}\n{ask}", "", *words], env=env, cwd=pawl.project, capture_output=True, text=True
        )

    commands = complete("r")
    assert (commands.stdout, "pawl.app" in commands.stderr) == ("run redo\n", False)
    assert complete("run", "--agent", "pl").stdout == "plan planner\n"
