import os
import shutil
import signal
import subprocess
import termios
import time

import pytest

from gauntlet.script import Pause, Text, edit, shell
from tests.terminal.conftest import MODELS
from tests.terminal.emulator import ctrl

WORDS = [f"word{n}" for n in range(60)]


def is_restored(terminal):
    paste_is_off = terminal.raw.rfind(b"\x1b[?2004l") > terminal.raw.rfind(b"\x1b[?2004h")
    return termios.tcgetattr(terminal.tty) == terminal.modes and paste_is_off and not terminal.screen.cursor.hidden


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


@pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")
def test_twenty_resizes_in_tmux_leave_one_copy_of_everything(pawl, tmp_path):
    pawl.configure(**MODELS)
    pawl.play([Text(" ".join(WORDS)), shell(f"echo {'long' * 20}; sleep 600")], [Pause(60)])
    env = {"HOME": os.environ["HOME"], "PATH": os.environ["PATH"], "LANG": "C.UTF-8", **pawl.env}

    def tmux(*args):
        command = ["tmux", "-S", "socket", "-f", os.devnull, *args]
        return subprocess.run(command, cwd=tmp_path, env=env, check=True, capture_output=True, text=True).stdout

    def until(holds):
        deadline = time.monotonic() + 30
        while not holds(text := tmux("capture-pane", "-p", "-J", "-S", "-")):
            assert time.monotonic() < deadline, text
            time.sleep(0.05)
        return text

    tmux("new-session", "-d", "-x", "120", "-y", "24", "-c", str(pawl.project), os.environ["PAWL"], "--prompt", "Go")
    try:
        until(lambda text: "│ longlong" in text)
        tmux("send-keys", "a draft that is long enough to wrap on the narrowest of the screens")
        for columns in (60, 110, 45, 90) * 5:
            tmux("resize-window", "-x", str(columns), "-y", str(20 + columns % 7))
            row = f"│ {'long' * 20}"  # How much of it is shown tells which width pawl has drawn for.
            row = row if columns > 85 else row[: columns - 4] + "…"
            text = until(lambda text: f"{row}\n" in text.replace(" \n", "\n"))  # noqa: B023
        assert [word for word in text.split() if word.startswith("word")] == WORDS, text
        assert [text.count(part) for part in ("› Go", "bash echo", "│ long", "Esc int", "a draft", "build")] == [
            1
        ] * 6, text
    finally:
        tmux("kill-server")
