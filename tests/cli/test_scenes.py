"""Four whole tasks through the installed command, with no config file."""

import itertools
import re
import subprocess

import pytest

from gauntlet.script import Call, Text, read, shell


@pytest.fixture(params=["ANTHROPIC", "OPENAI"], autouse=True)
def variables(request, pawl):
    base = pawl.server.url + "/v1" * (request.param == "OPENAI")
    pawl.env = {f"{request.param}_API_KEY": "sk-dummy-0123456789abcdef", f"{request.param}_BASE_URL": base}
    pawl.env["OPENCODE_PROVIDER"] = request.param.lower()


def test_it_reads_a_file_and_answers(pawl):
    def script():
        request = yield [read("package.json")]
        yield [Text(f"项目名是 {re.search('lantern-[a-z]+', request.texts('result')[-1])[0]}")]

    pawl.server.play(script())
    done = pawl("--model", "some-model", "读一下 package.json 然后告诉我项目名")
    assert done.stdout == "项目名是 lantern-fish\n"
    assert "read package.json" in done.stderr
    assert "\x1b" not in done.stderr
    assert pawl.server.turns[0].texts("user") == ["读一下 package.json 然后告诉我项目名"]


def test_a_trace_shows_the_whole_flow(pawl):
    pawl.write("README.md", "".join(f"line {n}\n" for n in range(1, 50)))
    pawl.play([Text("Looking."), shell("ls"), Call("read", {"path": "README.md"})])
    pawl.server.translate = lambda call, own=pawl.server.translate: (
        ("read", {"filePath": "README.md", "limit": 20}) if call.kind == "read" else own(call)
    )
    trace = pawl("run", "-m", "some-model", "--trace", "List the folder and read 20 lines of README.md").stderr
    flow = ["step_start", "wire +> POST", "text_start", "text_delta", "tool_input_start", "bash → pending"]
    flow += ["tool_input_delta", "tool_input_end", "tool_call", "step_finish", "finish", "bash → running"]
    flow += ["bash → completed", "read → running", "read → settled", "verdict continue", "verdict stop"]
    assert re.search(".*?".join(flow), trace, re.DOTALL)
    assert "0123456789abcdef" not in trace
    listing, readme = pawl.server.turns[-1].texts("result")
    assert ("package.json" in listing, "line 20" in readme, "line 21" in readme) == (True, True, False)


def test_reading_for_ever_meets_doom_loop(pawl):
    pawl.server.play([read("package.json")] for _ in itertools.count())
    assert "doom_loop" in pawl("run", "-m", "some-model", "Check package.json", code=4).stderr
    assert len(pawl.server.turns) == 4


@pytest.mark.parametrize("window", [16_000, 50_000])
def test_a_huge_ignored_file_is_read_whole_in_a_small_window(pawl, window):
    subprocess.run(["git", "init", "-q"], cwd=pawl.project, check=True)
    pawl.write(".gitignore", "node_modules\n")
    bundle = pawl.write("node_modules/glow/glow.min.js", "".join(f"f({n});" for n in range(60_000)))
    pawl.server.window, pieces = window, []
    pawl.server.translate = lambda call: (call.kind, call.args)

    def script():
        request = yield [Call("glob", {"pattern": "node_modules/**/*.min.js"})]
        place = {"filePath": request.texts("result")[-1].splitlines()[0]}
        while True:
            request = yield [Call("read", place)]
            text, _, footer = request.texts("result")[-1].partition("\n")
            if not text.startswith("1|"):  # Cleared before it was seen, when the window proved smaller than thought.
                continue
            pieces.append(text.removeprefix("1|"))
            if not (column := re.search(r"column=(\d+)", footer)):
                return
            place = {**place, "offset": 1, "column": int(column[1])}

    pawl.server.play(script())
    done = pawl("run", "-m", "some-model", "Find the minified file and read all of it")
    assert "".join(pieces) == bundle.read_text()
    assert ("Summarised" in done.stderr, done.stdout) == (True, "ALL-DONE\n")
