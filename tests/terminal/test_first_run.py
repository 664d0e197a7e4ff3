import json
import socket

from gauntlet.script import HttpError, Text
from tests.terminal.emulator import ENTER, ESC, ctrl, paste

KEY = "sk-dummy-typed-0123456789"
REFUSAL = HttpError(401, "authentication_error", "invalid x-api-key")


def test_a_key_is_checked_stored_and_never_shown(pawl, chat, home):
    pawl.env = {}
    pawl.configure(provider={"anthropic": {"options": {"baseURL": pawl.server.url}}})
    pawl.server.checks_history = False
    pawl.play([REFUSAL], [Text("OK")], [Text("Hello.")])
    stored = home / ".local/share/pawl/auth.json"
    terminal = chat("-m", "claude-one", config=False)
    terminal.press("/login", ENTER)
    terminal.asked("Choose a provider", "❯ anthropic")
    terminal.press(ENTER)
    terminal.see("Paste your key for anthropic")
    terminal.press("wrong")
    terminal.holds("•••••")
    terminal.press(ENTER)
    terminal.see("invalid x-api-key")
    terminal.asked("Paste your key")
    assert not stored.exists()
    terminal.press(paste(f"{KEY}\n"), ENTER)
    terminal.see("answers. The key is in ~/.local/share/pawl/auth.json")
    terminal.idle()
    terminal.send("Hi", "Hello.")
    assert json.loads(stored.read_text()) == {"anthropic": {"type": "api", "key": KEY}}
    assert stored.stat().st_mode & 0o077 == 0 and KEY.encode() not in terminal.raw


def test_with_nothing_set_up_it_leads_to_a_local_server(pawl, chat):
    pawl.env, pawl.server.checks_history = {}, False
    pawl.play([Text("OK")], [Text("Hello.")])
    terminal = chat("--prompt", "Hi", config=False, wait=False)
    terminal.asked("Welcome.", "Choose a provider")
    terminal.press("any server", ENTER)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for address in (f"http://127.0.0.1:{deaf.getsockname()[1]}", pawl.server.url):
            terminal.asked("Where does the server listen?")
            terminal.press(ctrl("u"), address, ENTER)
            terminal.asked("Paste its key")
            terminal.press(ENTER)
            terminal.see("Nothing answers at")
    terminal.asked("Type the name of one")
    terminal.press("tiny", ENTER)
    terminal.see("other/tiny answers.", "Hello.", "build · other/tiny")
    assert pawl("run", "Hi").stdout == "ALL-DONE\n" and pawl.server.turns[-1].body["model"] == "tiny"


def test_leaving_the_first_run_loses_nothing(pawl, chat):
    pawl.env = {}
    terminal = chat("--prompt", "My words", config=False, wait=False)
    terminal.asked("Choose a provider")
    terminal.press(ESC)
    terminal.see("no model: /login adds one", "No provider is set up")
    terminal.holds("My words")


def test_auth_login_list_and_logout(pawl, chat):
    pawl.server.checks_history = False
    pawl.play([REFUSAL], [Text("OK")], [Text("OK")])
    assert "invalid x-api-key" in pawl("auth", "login", "anthropic", input=b"wrong\n", code=1).stderr
    assert "ANTHROPIC_API_KEY holds another key" in pawl("auth", "login", "anthropic", input=KEY.encode()).stdout
    listed = pawl("auth", "list").stdout
    assert listed == "anthropic  ANTHROPIC_API_KEY  (not used: ~/.local/share/pawl/auth.json)\n"
    assert "still has a key in ANTHROPIC_API_KEY" in pawl("auth", "logout", "anthropic").stdout
    assert "has stored no key" in pawl("auth", "logout", "anthropic", code=1).stderr

    terminal = chat("auth", "login", "anthropic", wait=False)
    terminal.asked("Paste your key")
    terminal.press(KEY, ENTER)
    assert terminal.wait() == 0 and "anthropic/claude-one answers." in terminal.text
