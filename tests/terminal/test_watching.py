from gauntlet.script import Call, Cut, HttpError, Pause, Text, Thinking, edit, read, shell
from tests.terminal.emulator import ENTER, ESC, ctrl


def todos(*states):
    return Call("todowrite", {"todos": [{"content": f"Step {n}", "status": state} for n, state in enumerate(states)]})


def test_markdown_shows_while_it_streams_and_an_interrupt_keeps_it(pawl, chat):
    pawl.play([Text("# Plan\n\nUse **care**:\n\n```python\ndef fix(): return 'a'\n```\n- first and unfini"), Pause(60)])
    terminal = chat()
    terminal.press("Go", ENTER)
    terminal.see("Use care:", "def fix(): return 'a'")
    assert terminal.cell("care").bold and not terminal.cell("Use").bold
    assert len({terminal.cell(token).fg for token in ("def", "fix", "'a'", "():")}) == 4
    terminal.press(ESC)
    terminal.see("• first and unfini\n\nInterrupted.")
    terminal.send("Go on", "ALL-DONE")
    assert "first and unfini" in pawl.server.turns[-1].raw.decode()


def test_calls_show_their_state_output_and_diffs_and_the_status_line_adds_up(pawl, chat, gate):
    pawl.write("a.py", "one = 1\ntwo = 2\n")
    pawl.play(
        [todos("in_progress", "pending"), read("a.py"), shell(f"seq 101 120; {gate.command}; exit 3")],
        [todos("completed", "completed"), edit("a.py", "two = 2", "two = 22"), read("missing")],
    )
    terminal = chat()
    terminal.press("Go", ENTER)
    terminal.see("✓ read a.py", "bash seq 101 120", "│ 117\n  │ 118\n  │ 119\n  │ 120", "● Step 0", "○ Step 1")
    assert "│ 116" not in terminal.text
    gate.open()
    terminal.see("✗ bash", "exit 3 · ", "… 16 more lines", "✓ edit a.py  +1 −1", "2 - two = 2\n", "2 + two = 22")
    terminal.see("✗ read missing", "does not exist", "2 of 2 done", "ALL-DONE")
    terminal.idle()
    sent = sum(turn.tokens for turn in pawl.server.turns)
    terminal.see(f"% context · ${(sent * 3 + 60 * 15) / 1e6:.4f} · 0% cached", "build · anthropic/claude-one")
    terminal.send("!seq 201 210", "│ 201", "│ 210")
    terminal.press(ctrl("o"))
    terminal.until(lambda: terminal.text.count("│ 201") == 2)
    assert len(pawl.server.turns) == 3


def test_a_new_file_is_shown_and_ctrl_o_goes_back_through_what_was_cut(pawl, chat):
    write = Call("write", {"filePath": "new.py", "content": "".join(f"x = {n}\n" for n in range(1, 41))})
    pawl.play([write, shell("true\nseq 101 120")], [read("package.json")])
    terminal = chat()
    terminal.send("Go", "✓ write new.py  +40 −0", "30 + x = 30", "✓ bash true ↵ seq 101 120", "ALL-DONE")
    assert "x = 40" not in terminal.text and "│ 101" not in terminal.text
    for shown in ("│ 101", "40 + x = 40", "lantern-fish"):
        terminal.press(ctrl("o"))
        terminal.see(shown)


def test_reasoning_is_hidden_until_it_is_asked_for(pawl, chat):
    pawl.play([Thinking("First thought", "s1"), Text("One.")], [Thinking("Second thought", "s2"), Text("Two.")])
    terminal = chat()
    terminal.send("Go", "One.")
    terminal.send("/thinking", "Reasoning is shown.")
    terminal.send("Again", "Two.")
    assert "First thought" not in terminal.text and terminal.cell("Second thought").italics


def test_a_retry_counts_down_and_a_dropped_reply_is_named(pawl, chat):
    slow_down = HttpError(429, "rate_limit_error", "Slow down.", {"retry-after": "30"})
    pawl.play([Text("Half an answer\n"), Pause(0.05), Cut(clean=True)], [slow_down])
    terminal = chat()
    terminal.press("Go", ENTER)
    terminal.see("Half an answer\n\nThe reply above broke off", "Slow down.", "Retry 2 in")
    first = terminal.visible.partition("Retry 2 in")[2][:5]
    terminal.until(lambda: terminal.visible.partition("Retry 2 in")[2][:5] < first, "the countdown")
    terminal.press(ESC)
    terminal.see("Interrupted.")
    assert "Retry 2" not in terminal.text


def test_controls_in_any_text_reach_the_terminal_only_as_signs(pawl, chat):
    evil = "\x1b]0;owned\x07\x1b[2J\x9b31m\u202e"
    pawl.write("a.txt", "old\n")
    pawl.write("evil.txt", evil)
    pawl.play(
        [Text(f"say{evil} &#27; [x](http://a/{evil})\n```c\n{evil}\n```\n|{evil}|\n|-|\n"), edit("a.txt", "old", evil)],
        [shell("cat evil.txt; sleep 0.3"), Call("todowrite", {"todos": [{"content": evil}]}), read(evil)],
        [shell(f"git push # {evil}")],
    )
    terminal = chat(rows=60)
    terminal.press("Go", ENTER)
    terminal.asked("git push # ^[]0;owned^G")
    terminal.see("say^[]0;owned^G^[[2J", "│ ^[]0;owned")
    assert not any(control.encode() in terminal.raw for control in ("\x1b]0", "\x1b[2J", "\x9b", "\u202e"))


def test_finished_output_is_written_once(pawl, chat):
    pawl.play([action for n in range(60) for action in (Text(f"Row number{n}.\n"), Pause(0.002))])
    terminal = chat(rows=12)
    terminal.send("Go", "Row number59.")
    assert [line for line in terminal.text.split("\n") if "Row" in line] == [f"Row number{n}." for n in range(60)]
    assert (
        terminal.raw.count(b"Row number0.") == 1 and b"\x1b[2J" not in terminal.raw and b"\x1b[3J" not in terminal.raw
    )
