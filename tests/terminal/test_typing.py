import base64
import io
import subprocess
from pathlib import Path

from PIL import Image

from gauntlet.script import Pause, Text, shell
from tests.terminal.emulator import DOWN, ENTER, ESC, TAB, UP, ctrl, paste


def said(pawl):
    """What the user said last, in the newest request."""
    return pawl.server.turns[-1].texts("user")[-1]


def test_nothing_typed_before_the_prompt_is_lost(pawl, chat):
    terminal = chat(typed="Before the startt", wait=False)
    terminal.press("\x7f, and 日本語", ENTER, "next")
    terminal.see("ALL-DONE")
    terminal.holds("next")
    assert said(pawl) == "Before the start, and 日本語"


def test_lines_pastes_and_wide_characters(pawl, chat):
    terminal = chat(columns=60)
    terminal.send(f"one{ctrl('j')}two\\{ENTER}three\x1b[13;2ufour{ESC}{ENTER}five", "ALL-DONE")
    assert said(pawl) == "one\ntwo\nthree\nfour\nfive"

    lines = [f"line {n}" for n in range(200)]
    terminal.press(paste("\r".join(lines) + "\r"), UP, "edited ")
    terminal.see("edited line 199")
    assert len(pawl.server.turns) == 1
    terminal.send("", "… 188 more lines")
    terminal.until(lambda: len(pawl.server.turns) == 2)
    assert said(pawl) == "\n".join([*lines[:-1], "edited line 199"])

    terminal.press("你好世界", ctrl("b"), "x")
    terminal.holds("你好世x界")
    assert terminal.screen.cursor.x == 2 + 7
    terminal.press(ctrl("e"), f"こんにちは{ENTER}")
    terminal.until(lambda: len(pawl.server.turns) == 3)
    assert said(pawl) == "你好世x界こんにちは"


def test_history_outlasts_the_process_can_be_searched_and_holds_no_key(pawl, chat, home):
    first = chat()
    key = pawl.env["ANTHROPIC_API_KEY"]
    for text in ("about apples", f"my key is {key}", "/jobs"):
        first.press(text, ENTER)
    first.see("There are no background jobs.")
    stored = home / ".local/share/pawl/typed.jsonl"
    assert key not in stored.read_text() and stored.stat().st_mode & 0o077 == 0

    terminal = chat()
    terminal.press(UP)
    terminal.holds("/jobs")
    terminal.press(UP, UP)
    terminal.holds("about apples")
    terminal.press(ctrl("c"), ctrl("r"))
    terminal.see("Search what you have typed")
    terminal.press("APP", ENTER)
    terminal.holds("about apples")


def test_emacs_keys_vi_keys_and_the_editor(pawl, chat, tmp_path):
    editor = tmp_path / "editor"
    script = f'stty -a > {tmp_path}/modes; text=$(sed s/beta/gamma/ "$1"); echo "${{text:-empty}}" > "$1"'
    editor.write_text(f"#!/bin/sh\n{script}\n")
    editor.chmod(0o755)
    terminal = chat(env={"EDITOR": str(editor)})
    terminal.press("alpha beta junk", ctrl("w"), f"{ESC}b", "and ", ctrl("a"), "say ")
    terminal.holds("say alpha and beta")
    terminal.press(ctrl("x"), ctrl("e"))
    terminal.holds("say alpha and gamma")
    assert (terminal.raw.count(b"[>5u"), terminal.raw.count(b"[<u")) == (2, 1)  # The editor got classic keys.
    assert {"icanon", "echo"} <= set((tmp_path / "modes").read_text().split())
    terminal.press(ctrl("c"), "/editor", ENTER)
    terminal.holds("empty")

    terminal.press(ctrl("c"))
    terminal.send("/vi", "Editing with vi keys.")
    terminal.press("one two three", ESC, "0dwA!")
    terminal.holds("two three!")
    assert '"vi": true' in (Path.home() / ".local/share/pawl/terminal.json").read_text()


def test_at_completes_and_attaches_files_and_images(pawl, chat):
    picture = io.BytesIO()
    Image.new("RGB", (4, 4), "red").save(picture, "PNG")
    pawl.write("src/deep/lantern.py", "WICK = 7\n")
    pawl.write("shots/my screen.png", picture.getvalue())
    pawl.write("ignored/lantern.log", "")
    pawl.write(".gitignore", "ignored\n")
    subprocess.run(["git", "init", "-q"], cwd=pawl.project, check=True)
    terminal = chat()
    terminal.press("See @lntrn")
    terminal.see("❯ src/deep/lantern.py")
    assert "lantern.log" not in terminal.text
    terminal.press(TAB, "and @screen", ENTER)
    terminal.holds('See @src/deep/lantern.py and @"shots/my screen.png"')
    terminal.send("", "Attached: src/deep/lantern.py, shots/my screen.png", "ALL-DONE")
    request = pawl.server.turns[0].raw.decode()
    assert "WICK = 7" in request and base64.b64encode(picture.getvalue()).decode() in request


def test_enter_steers_a_follow_up_waits_and_up_takes_them_back(pawl, chat, gate):
    pawl.play([shell(gate.command)], [Text("Steered.")], [Text("Followed.")])
    terminal = chat()
    terminal.press("Go", ENTER)
    terminal.see("bash while")
    terminal.press("a mistake", ENTER)
    terminal.see("at the next step: a mistake")
    terminal.press(UP)
    terminal.holds("a mistake")
    terminal.press(ctrl("u"), "later", ESC, ENTER, "now", ENTER)
    terminal.see("when this is done: later", "at the next step: now")
    gate.open()
    terminal.see("› now\n\nSteered.\n\n› later\n\nFollowed.")
    assert [turn.texts("user")[-1] for turn in pawl.server.turns] == ["Go", "now", "later"]


def test_escape_ends_a_command_keeps_its_work_and_gives_queued_words_back(pawl, chat):
    pawl.play([shell("touch made; echo begun; sleep 600")], [Pause(60)])
    terminal = chat()
    terminal.press("Go", ENTER)
    terminal.see("│ begun")
    terminal.press("/undo", ENTER)
    terminal.see("That has to wait")
    terminal.holds("/undo")
    terminal.press(ctrl("c"), "unsent", ENTER)
    terminal.see("at the next step: unsent")
    terminal.press(ESC)
    terminal.see("⊘ bash", "│ begun\n\nInterrupted.")
    terminal.holds("unsent")
    assert (pawl.project / "made").exists() and len(pawl.server.turns) == 1


def test_only_the_esc_key_itself_interrupts(pawl, chat):
    pawl.play([shell("echo begun; sleep 600")])
    terminal = chat("--prompt", "Go")
    terminal.see("│ begun")
    terminal.press(f"{ESC}z", ctrl("u"), f"{ESC}[I", f"{ESC}[57439u", "steer", ENTER)  # Alt+Z, a focus, Volume Up.
    terminal.see("at the next step: steer")
    assert "Interrupted." not in terminal.text
    terminal.press(f"{ESC}[27u")
    terminal.see("Interrupted.")


def test_tab_switches_to_plan_which_changes_nothing(pawl, chat):
    pawl.play([shell("touch made")])
    terminal = chat()
    terminal.press(TAB)
    terminal.see("plan · ")
    terminal.send("Go", "ALL-DONE")
    assert not (pawl.project / "made").exists()
    terminal.press("/agents", ENTER)
    terminal.asked("❯ plan", "Does the work")
    terminal.press(DOWN, ENTER)
    terminal.see("build · ")
