"""Where a provider's key may not turn up, through the installed command."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from gauntlet.script import Call, HttpError, read, shell
from pawl import Agent
from pawl.core.permissions import Answer
from pawl.testing import ScriptedModel, calls


def test_a_key_reaches_no_child_request_output_or_stored_file(pawl, home):
    key = pawl.env["ANTHROPIC_API_KEY"]
    pawl.env |= {"COPY": f"Bearer {key}", "OPENAI_API_KEY": "ollama", "GROQ_API_KEY": "passed"}
    pawl.configure(sandbox={"env": ["GROQ_API_KEY"]})
    pawl.write("settings.txt", f"ollama {key}\n")
    lines = ("env", "cat settings.txt; seq 50000", "echo more >> settings.txt")
    pawl.play(*([shell(line)] for line in lines), [HttpError(401, "authentication_error", f"bad key {key}")])
    runs = [pawl("run", "--trace", f"Use {key}.", code=1), pawl("diff"), pawl("export"), pawl("config")]

    environment, printed, _ = pawl.server.turns[-1].texts("result")
    assert [name in environment for name in ("ANTHROPIC_API", "COPY=", "OPENAI_API", "GROQ_API")] == [0, 0, 0, 1]
    assert "ollama [key hidden]" in printed and "ollama [key hidden]" in runs[1].stdout
    assert not any(key.encode() in turn.raw for turn in pawl.server.turns)
    assert key not in "".join(run.stdout + run.stderr for run in runs)
    stored = [*(home / ".local/share/pawl").glob("**/*"), *(home / ".local/state/pawl").glob("**/*")]
    assert [path for path in stored if path.stat().st_mode & 0o077] == []
    # A snapshot must hold the file's own bytes.
    assert not any(key.encode() in path.read_bytes() for path in stored if path.is_file() and "blobs" not in path.parts)


def test_a_masked_key_is_not_written_back_over_the_real_one(pawl):
    settings = pawl.write("settings.txt", f"{pawl.env['ANTHROPIC_API_KEY']}\n")
    pawl.play([read("settings.txt")], [Call("write", {"filePath": "settings.txt", "content": "[key hidden]\nmore\n"})])
    pawl("run", "Go.")
    assert "stands for a key" in pawl.server.turns[-1].texts("result")[1]
    assert settings.read_text().startswith("sk-dummy")


def test_a_key_does_not_follow_a_redirect(pawl):
    class Redirect(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(307)
            self.send_header("Location", pawl.server.url + self.path)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Redirect) as first:
        threading.Thread(target=first.serve_forever, args=(0.02,), daemon=True).start()
        pawl.env["ANTHROPIC_BASE_URL"] = f"http://127.0.0.1:{first.server_port}"
        assert "redirect" in pawl("run", "Go.", code=1).stderr
        first.shutdown()
    assert pawl.server.turns == []


async def test_a_key_is_masked_all_through_a_question(tmp_path):
    key, questions = "sk-dummy-0123456789abcdef", []

    async def approver(question):
        questions.append(question)
        return Answer("reject")

    model = ScriptedModel(calls("bash", command=f"git {key}"))
    env = {"ANTHROPIC_API_KEY": key}
    await Agent(model, directory=tmp_path, permission={"bash": "ask"}, approver=approver, env=env).run("Go.")
    assert "`git [key hidden]` needs approval" in questions[0].ruling.reason
    assert key not in repr(questions)
