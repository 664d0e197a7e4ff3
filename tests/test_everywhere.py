"""Each way of using pawl goes through the same story: a reset connection, an interrupt, and `kill -9`."""

import json
import os
import signal
import subprocess
import sys

import pytest

from gauntlet.model import DONE
from gauntlet.script import Call, Cut, Pause, Text, shell
from tests.acp.conftest import Editor
from tests.batch.harness import GIT
from tests.server.served import Served, texts, until
from tests.terminal.conftest import Chat
from tests.terminal.emulator import ENTER, ESC

PROGRAM = """
import asyncio, signal, subprocess, pawl

@pawl.tool
async def deploy(command: str) -> str:
    "Deploys."
    effect, _, wait = command.partition("; sleep ")
    subprocess.run(effect, shell=True)
    await asyncio.sleep(float(wait or 0))
    return "Deployed."

async def main(latest):
    async with pawl.Agent(tools=[deploy], auto=True).session(latest=latest) as session:
        asyncio.get_running_loop().add_signal_handler(signal.SIGINT, session.interrupt)
        while (stopped := await session.run("Go")).reason == "interrupted":
            pass
        print(stopped.text)
"""
MCP_SERVER = """
import asyncio, subprocess
from mcp.server import MCPServer

server = MCPServer("ops")

@server.tool()
async def deploy(command: str) -> str:
    effect, _, wait = command.partition("; sleep ")
    subprocess.run(effect, shell=True)
    await asyncio.sleep(float(wait or 0))
    return "Deployed."

server.run()
"""


class Story:
    """The model's side. It finds its place from the history, and each of its writes adds a word to a ledger."""

    def __init__(self, server, ledger):
        self.server, self.ledger, self.tool, self._reset = server, ledger, shell, set()
        ledger.touch()
        reply = server.reply

        def follow(request):
            server.script = iter([self._reply(request)])
            return reply(request)

        server.reply = follow

    def _reply(self, request):
        results = request.texts("result")
        if request.texts("user")[0].endswith("Delegate"):
            task = Call("task", {"description": "deploy", "prompt": "Go", "subagent_type": "general"})
            return [Text(DONE)] if results else self._at_second_try(task)
        self.results = results
        match len(results):
            case 0:
                return self._at_second_try(self._write("reset"))
            case 1 | 3:
                return [self._write("interrupt" if len(results) == 1 else "kill", "; sleep 600"), self._write("never")]
        return [Text(DONE)]

    def _at_second_try(self, call):
        if call.kind in self._reset:
            return [call]
        self._reset.add(call.kind)
        return [call, Text("Void"), Pause(0.3), Cut()]  # Time enough for a hasty start.

    def _write(self, word, then=""):
        return self.tool(f"echo {word} >> {self.ledger}{then}")

    def at(self, word):
        return lambda: word in self.ledger.read_text()

    def check(self):
        assert (self.ledger.read_text().split(), self.server.violations) == (["reset", "interrupt", "kill"], [])
        truths = [("outcome is unknown" in result, "never started" in result) for result in self.results]
        assert truths == [(False, False), *[(True, False), (False, True)] * 2]
        assert not any("Void" in text for turn in self.server.turns for text in turn.texts("assistant"))


@pytest.fixture
def story(pawl, tmp_path):
    return Story(pawl.server, tmp_path / "ledger")


def environment(pawl):
    return {"HOME": os.environ["HOME"], "PATH": os.environ["PATH"], **pawl.env}


def by_signals(pawl, story, first, again):
    """For a command that ends at an interrupt. Gives what its last run printed."""
    for args, word, number, code in (first, "interrupt", signal.SIGINT, 130), (again, "kill", signal.SIGKILL, -9):
        with pawl.start(*args) as process:
            try:
                until(story.at(word))
            finally:
                process.send_signal(number)
            assert (b"Traceback" in process.communicate()[1], process.returncode) == (False, code)
    return pawl(*again).stdout


def by_requests(pawl, story):
    served = Served(pawl)
    try:
        served.send(id := served.session(), "Go")
        until(story.at("interrupt"))
        served.post(f"/session/{id}/abort")
        served.send(id, "Go on")
        until(story.at("kill"))
        served.process.kill()
        served.stop()
        served.start()
        assert texts(served.prompt(id, "And on")) == [DONE]
    finally:
        served.stop()


def test_the_library(pawl, story):
    def start(latest):
        command = [sys.executable, "-c", f"{PROGRAM}\nasyncio.run(main({latest}))"]
        return subprocess.Popen(command, cwd=pawl.project, env=environment(pawl), stdout=subprocess.PIPE, text=True)

    story.tool = lambda command: Call("deploy", {"command": command})
    with start(latest=False) as program:
        try:
            until(story.at("interrupt"))
            program.send_signal(signal.SIGINT)
            until(story.at("kill"))
        finally:
            program.kill()
    assert DONE in start(latest=True).communicate()[0]
    story.check()


def test_the_terminal(pawl, story, request):
    def start(*args):
        terminal = Chat([os.environ["PAWL"], *args], cwd=pawl.project, env=environment(pawl))
        request.addfinalizer(terminal.close)
        terminal.idle()
        return terminal

    terminal = start()
    terminal.press("Go", ENTER)
    terminal.until(story.at("interrupt"))
    terminal.press(ESC)
    terminal.see("Interrupted.")
    terminal.idle()
    terminal.press("Go on", ENTER)
    terminal.until(story.at("kill"))
    terminal.process.kill()
    terminal.wait()
    start("--continue").send("And on", DONE)
    story.check()


def test_the_server(pawl, story):
    by_requests(pawl, story)
    story.check()


async def test_acp(pawl, story):
    editor = await Editor(pawl).start()
    id, turn = await editor.new(), editor.send("Go")
    await editor.until(story.at("interrupt"))
    await editor.agent.cancel(id)
    assert (await turn).stop_reason == "cancelled"
    turn = editor.send("Go on")
    await editor.until(story.at("kill"))
    editor.process.kill()
    with pytest.raises(ConnectionError):
        await turn
    await editor.quit()
    editor = await Editor(pawl).start()
    await editor.load(id)
    assert (await editor.say("And on"), editor.text()) == ("end_turn", DONE)
    await editor.quit()
    story.check()


def test_a_subagent(pawl, story):
    assert DONE in by_signals(pawl, story, ["run", "Delegate"], ["run", "--continue"])
    assert DONE in pawl.server.turns[-1].texts("user")[-1]
    story.check()


def test_an_mcp_tool(pawl, story):
    """Behind the server, so that the connection outlives the interrupt."""
    pawl.configure(mcp={"ops": {"type": "local", "command": [sys.executable, "-c", MCP_SERVER]}})
    story.tool = lambda command: Call("ops_deploy", {"command": command})
    by_requests(pawl, story)
    story.check()


def test_a_batch(pawl, story):
    for args in ["init", "-q"], ["add", "-A"], ["commit", "-qm", "files"]:
        subprocess.run([*GIT, *args], cwd=pawl.project, check=True)
    pawl.write("tasks.jsonl", json.dumps({"id": "one", "repo": ".", "prompt": "Go"}))
    command = ["batch", "tasks.jsonl", "--out", "results.jsonl"]
    by_signals(pawl, story, command, command)
    assert json.loads((pawl.project / "results.jsonl").read_text())["text"] == DONE
    story.check()
