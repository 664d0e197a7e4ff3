import os
import time

import pytest

from tests.terminal.emulator import ENTER, Terminal

PRICED = {"cost": {"input": 3, "output": 15}, "limit": {"context": 100_000}}
MODELS = {
    "model": "anthropic/claude-one",
    "provider": {"anthropic": {"models": {"claude-one": PRICED, "claude-two": PRICED}}},
}


class Chat(Terminal):
    def send(self, text, *then):
        """Types a line, waits for the texts that follow it, and then for the run's end."""
        self.press(text, ENTER)
        self.see(*then)
        self.idle()

    def idle(self):
        self.until(lambda: "Say what to do ·" in self.input, "an idle prompt")

    def asked(self, *texts):
        self.until(lambda: all(text in self.visible for text in (*texts, "Enter confirms")), repr(texts))

    def holds(self, draft):
        self.until(lambda: self.input == f"› {draft}", f"the draft {draft!r}")


@pytest.fixture
def chat(pawl):
    """Opens `pawl` in a terminal. Afterwards, nothing may have crashed or been invalid."""
    terminals = []

    def open_(*args, env=None, config=None, wait=True, **options):
        if config is not False:
            pawl.configure(**MODELS | (config or {}))
        env = {"HOME": os.environ["HOME"], "PATH": os.environ["PATH"], **pawl.env, **(env or {})}
        terminals.append(terminal := Chat([os.environ["PAWL"], *args], cwd=pawl.project, env=env, **options))
        if wait:
            terminal.see("claude-")
        return terminal

    yield open_
    for terminal in terminals:
        terminal.close()
        assert "Traceback" not in terminal.text and "Error(" not in terminal.text, terminal.text
    assert pawl.server.violations == []


@pytest.fixture
def gate(pawl):
    """A command that runs until the test lets it end."""

    class Gate:
        command = "while [ ! -e open ]; do sleep 0.05; done"

        def open(self):
            pawl.write("open", str(time.time()))

    return Gate()
