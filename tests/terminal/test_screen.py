import os
import shutil
import signal
import subprocess
import termios
import time

import pytest
from prompt_toolkit.application import Application

from gauntlet.script import Pause, Text, edit, shell
from tests.terminal.conftest import MODELS
from tests.terminal.emulator import ctrl

WORDS = [f"word{n}" for n in range(60)]


def is_restored(terminal):
    modes = ((b"[?2004h", b"[?2004l"), (b"[>5u", b"[<u"), (b"[>4;1m", b"[>4m"))
    all_off = all(terminal.raw.rfind(off) > terminal.raw.rfind(on) for on, off in modes)
    return termios.tcgetattr(terminal.tty) == terminal.modes and all_off and not terminal.screen.cursor.hidden


@pytest.mark.parametrize(
    ("shade", "env", "added"),
    [
        ("dark", {"COLORTERM": "truecolor"}, "1c3626"),
        ("light", {}, "d7ffd7"),
        (None, {}, "default"),
        ("dark", {"NO_COLOR": "1"}, "default"),
    ],
)
def test_colours_suit_the_terminal_and_sixty_columns_are_enough(pawl, chat, shade, env, added):
    pawl.write("a.py", "x = 1\n")
    pawl.play([Text(" ".join(WORDS)), edit("a.py", "x = 1", "x = 2")])
    terminal = chat(shade=shade, env=env, columns=60, typed="\x1b]11;rgb:ffff/ffff/ffff\a" * (shade == "light"))
    terminal.send("Go", "ALL-DONE", "% cached")
    assert terminal.cell("x = 2").bg == added and "rgb:" not in terminal.text
    assert [word for word in terminal.text.split() if word.startswith("word")] == WORDS
    inks = {(cell.fg, cell.bg) for row in terminal.screen.buffer.values() for cell in row.values()}
    assert (inks == {("default", "default")}) == ("NO_COLOR" in env)


@pytest.mark.parametrize(("number", "code"), [(None, 0), (signal.SIGTERM, 143), (signal.SIGHUP, 129)])
def test_any_exit_ends_the_run_and_restores_the_terminal(pawl, chat, number, code):
    pawl.play([shell("echo begun; sleep 600")])
    terminal = chat("--prompt", "Go")
    terminal.see("│ begun")
    if number:
        terminal.process.send_signal(number)
    else:
        terminal.press(ctrl("c"))
        terminal.see("Interrupted.")
        terminal.idle()
        terminal.press(ctrl("c"))
        terminal.see("Press Ctrl+C again")
        terminal.press(ctrl("c"))
    assert terminal.wait() == code and is_restored(terminal)
    assert "Interrupted.\n\nTo go on: pawl -s" in terminal.text and "build ·" not in terminal.text


def test_a_start_that_fails_says_why_and_restores_the_terminal(pawl, chat):
    terminal = chat("-s", "ses_missing", wait=False)
    assert terminal.wait() == 1 and is_restored(terminal) and "ses_missing" in terminal.text
    assert "needs a terminal" in pawl("chat", code=1).stderr


def test_the_private_method_that_is_overridden_for_resizes_still_exists():
    assert "_on_resize" in vars(Application)


@pytest.fixture
def tmux(pawl, tmp_path_factory):
    """A server of the test's own, with tmux's default settings, and pawl at work in it."""
    if not shutil.which("tmux"):
        pytest.skip("tmux is not installed")
    pawl.configure(**MODELS)
    env = {"HOME": os.environ["HOME"], "PATH": os.environ["PATH"], "LANG": "C.UTF-8", **pawl.env}

    socket = tmp_path_factory.mktemp("t") / "s"  # Its path must be short.

    class Tmux:
        def __call__(self, *args):
            command = ["tmux", "-S", socket, "-f", os.devnull, *args]
            return subprocess.run(command, env=env, check=True, capture_output=True, text=True).stdout

        def start(self):
            self("new-session", "-d", "-x120", "-y24", "-c", str(pawl.project), os.environ["PAWL"], "--prompt", "Go")

        def see(self, wanted):
            deadline = time.monotonic() + 30
            while wanted not in (text := self("capture-pane", "-p", "-J", "-S", "-").replace(" \n", "\n")):
                assert time.monotonic() < deadline, text
                time.sleep(0.05)
            return text

    yield (tmux := Tmux())
    tmux("kill-server")


def test_twenty_resizes_in_tmux_leave_one_copy_of_everything(pawl, tmux):
    pawl.play([Text(" ".join(WORDS)), shell(f"echo {'long' * 20}; sleep 600")], [Pause(60)])
    tmux.start()
    tmux.see("│ longlong")
    tmux("send-keys", "a draft that is long enough to wrap on the narrowest of the screens")
    tmux.see("of the screens")
    for columns in (60, 110, 45, 90) * 5:
        tmux("resize-window", "-x", str(columns), "-y", str(20 + columns % 7))
        row = f"│ {'long' * 20}"  # How much of it is shown tells which width pawl has drawn for.
        text = tmux.see(f"{row}\n" if columns > 85 else f"{row[: columns - 4]}…\n")
    assert [word for word in text.split() if word.startswith("word")] == WORDS, text
    assert {text.count(part) for part in ("› Go", "bash echo", "│ long", "Esc int", "a draft", "build")} == {1}, text


def test_copy_works_in_tmux_which_ignores_the_terminals_sequence_for_it(pawl, tmux):
    pawl.play([Text("The *answer*.")])
    tmux.start()
    tmux.see("% cached")
    tmux("send-keys", "/copy", "Enter")
    tmux.see("to the clipboard")
    assert tmux("show-buffer") == "The *answer*."


def test_a_ctrl_c_that_was_meant_for_another_program_does_not_end_the_conversation(pawl, chat):
    terminal = chat()
    terminal.idle()
    terminal.process.send_signal(signal.SIGINT)
    terminal.send("Go", "ALL-DONE")
    assert terminal.process.poll() is None
