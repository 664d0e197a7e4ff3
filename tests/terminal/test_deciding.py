from gauntlet.script import Call, Text, edit, shell
from tests.terminal.emulator import DOWN, ENTER, ESC, UP, ctrl

ASK = {"permission": {"bash": {"touch *": "ask"}, "edit": {"*.txt": "ask"}}}


def test_once_always_a_message_and_a_rejection(pawl, chat):
    told = shell("touch b")
    pawl.write("a.txt", "old\n")
    pawl.play([shell("touch a")], [told], [shell("touch c")], [shell("touch d")], [edit("a.txt", "old", "new")])
    terminal = chat(config=ASK)
    terminal.press("Go", ENTER)
    terminal.asked("Allow bash?", "$ touch a", "❯ Allow once", "Always allow  touch *", "pawl.json")
    assert terminal.screen.bells == 1
    terminal.press(ENTER)
    terminal.asked("$ touch b")
    terminal.press(UP, ENTER)
    terminal.see("What should the model do instead?")
    terminal.press("Use c.", ENTER)
    terminal.asked("$ touch c")
    terminal.press(DOWN, ENTER)
    terminal.asked("Allow edit?", "1 - old", "1 + new")
    terminal.press(ESC)
    terminal.see("⊘ edit a.txt  rejected", "You rejected this call.")
    terminal.idle()
    assert [name for name in "abcd" if (pawl.project / name).exists()] == ["a", "c", "d"]
    assert (pawl.project / "a.txt").read_text() == "old\n" and len(pawl.server.turns) == 5
    assert "Use c." in pawl.server.turns[2].result(told.id)


def test_what_is_typed_ahead_never_answers(pawl, chat, gate):
    pawl.play([shell(gate.command), shell("touch a")])
    terminal = chat(config=ASK)
    terminal.press("Go", ENTER)
    terminal.see("bash while")
    gate.open()
    terminal.until(lambda: terminal.press(ENTER) or "Allow bash?" in terminal.visible)  # Enter is held down.
    terminal.press(ENTER, DOWN, ENTER, "yes")
    terminal.see("↑↓ to answer")  # The user has paused, with a draft.
    terminal.press(" always", ENTER, ENTER, "draft")
    terminal.holds("draft")
    terminal.see("↑↓ to answer")
    assert not (pawl.project / "a").exists()
    terminal.press(DOWN, ENTER)
    terminal.see("› yes always", "ALL-DONE")
    terminal.holds("draft")
    assert (pawl.project / "a").exists()


def test_a_question_too_long_for_the_screen_is_still_shown_whole(pawl, chat):
    words = [f"word{n}" for n in range(300)]
    content = "".join(f"row {n}\n" for n in range(80))
    pawl.play([shell(f"touch a # {' '.join(words)}")], [Call("write", {"filePath": "b.txt", "content": content})])
    terminal = chat(config=ASK, columns=60, rows=20)
    terminal.press("Go", ENTER)
    terminal.asked("Allow bash?", "all of it is above")
    assert "".join(words) in "".join(terminal.text.split())
    terminal.press(ENTER)
    terminal.asked("Allow write?")
    terminal.press(ENTER)
    terminal.see("ALL-DONE")
    assert all(terminal.text.count(f"+ row {n}\n") == 1 for n in range(80))


def test_the_question_about_a_loop_shows_the_cycle(pawl, chat):
    pawl.play(*([shell(command)] for _ in range(8) for command in ("echo ping", "echo pong")))
    terminal = chat("--auto", "--prompt", "Go")
    terminal.asked("Allow bash again?", "↻ bash", "doom_loop")
    cycle = [row for row in terminal.visible.split("\n") if "↻" in row]
    assert len(cycle) == 2 and "ping" in "".join(cycle) and "pong" in "".join(cycle)
    terminal.press(ESC)
    terminal.see("Stopped (loop)")


def test_two_subagents_ask_at_once_and_both_are_heard(pawl, chat):
    def script():
        tasks = [{"description": f"Make {name}", "prompt": name, "subagent_type": "general"} for name in ("aa", "bb")]
        request = yield [Call("task", task) for task in tasks]
        while True:
            name = request.texts("user")[0][-2:]
            fresh = name in ("aa", "bb") and len(request.items) == 1
            request = yield [shell(f"echo {name}"), shell(f"touch {name}")] if fresh else [Text(f"Done with {name}.")]

    pawl.server.play(script())
    terminal = chat("--prompt", "Go", config=ASK)
    terminal.asked("asked by general: Make", "task Make aa", "│ bash echo aa", "│ bash echo bb")
    second = "bb" if "$ touch aa" in terminal.visible else "aa"
    terminal.press(ENTER)
    terminal.asked(f"$ touch {second}", f"asked by general: Make {second}")
    terminal.press(ENTER)
    terminal.see("✓ task Make aa", "✓ task Make bb", "Done with Go.")
    terminal.see(f"${sum(turn.tokens * 3 + 20 * 15 for turn in pawl.server.turns) / 1e6:.4f}")
    assert (pawl.project / "aa").exists() and (pawl.project / "bb").exists()


def test_the_model_asks_for_a_choice_for_several_and_for_words(pawl, chat):
    options = [{"label": "Red", "description": "Warm"}, {"label": "Green"}, {"label": "Blue"}]
    queries = [
        {"question": "Which colour?", "header": "Colour", "options": options},
        {"question": "Which else?", "options": options, "multiple": True},
        {"question": "What name?"},
    ]
    pawl.play([call := Call("question", {"questions": queries})], [Call("question", {"questions": queries[:1]})])
    terminal = chat("--prompt", "Go")
    terminal.asked("Colour · 1 of 3", "Which colour?", "Red  Warm")
    terminal.press(DOWN, ENTER)
    terminal.asked("Which else?")
    terminal.press(ENTER)
    terminal.asked("[x] Red")
    terminal.press(DOWN, DOWN, ENTER)
    terminal.asked("[x] Blue")
    terminal.press(DOWN, DOWN, ENTER)
    terminal.asked("What name?")
    terminal.press(ENTER)
    terminal.see("Esc cancels")
    terminal.press("Lantern", ENTER)
    terminal.asked("┃ Colour\n")
    result = pawl.server.turns[1].result(call.id)
    assert all(f"answer: {answer}" in result for answer in ("Green", "Red; Blue", "Lantern"))
    terminal.press(ctrl("c"))
    terminal.see("Interrupted.")
    assert "Which colour?\n┃" not in terminal.visible
