import base64
import json
import re

from gauntlet.script import Call, Text, edit, shell
from tests.terminal.emulator import ENTER, ESC, TAB, ctrl


def test_diff_undo_and_redo(pawl, chat):
    file = pawl.write("a.txt", "old\n")
    pawl.play([edit("a.txt", "old", "new"), shell(r"echo made > b.txt; printf '\0' > c")])
    terminal = chat()
    terminal.send("Change it", "ALL-DONE")
    terminal.send(
        "/diff", "\na.txt  +1 −1\n  1 - old\n  1 + new", "b.txt  +1 −0\n  1 + made", "c  +0 −0\n  A binary file.\n"
    )
    terminal.press("/undo 2", ENTER)
    terminal.see("one turn at a time")
    terminal.holds("/undo 2")
    terminal.press(ctrl("c"), "/undo", ENTER)
    terminal.see('Undid "Change it"', "restored a.txt", "removed b.txt")
    terminal.holds("Change it")
    assert file.read_text() == "old\n"
    terminal.press(ctrl("c"))
    terminal.send("/redo", 'Redid "Change it"')
    assert file.read_text() == "new\n"


def test_new_rename_fork_sessions_and_continue(pawl, chat):
    pawl.play([Text("About **cats**."), shell("echo purr")], [Text("Done.")], [Text("About dogs.")], [Text("Forked.")])
    terminal = chat()
    terminal.send("Tell of cats", "Done.")
    terminal.send("/rename Felines", 'now "Felines"')
    terminal.send("/new", "New session")
    terminal.send("Tell of dogs", "About dogs.")
    assert "cats" not in pawl.server.turns[-1].raw.decode()
    terminal.press("/sessions", ENTER)
    terminal.asked("Open a session", "Felines")
    terminal.press("zebra")
    terminal.see("Nothing matches.")
    terminal.press(ctrl("u"), "feli", ENTER)
    terminal.see("── Felines ──\n\n› Tell of cats\n\nAbout cats.")
    terminal.send("/fork", "a copy of the session")
    terminal.send("And more", "Forked.")
    terminal.press("/exit", ENTER)
    assert terminal.wait() == 0
    id = re.search(r"To go on: pawl -s (\S+)$", terminal.text)[1]
    listed = json.loads(pawl("session", "list", "--format", "json").stdout)
    assert (listed[0]["title"], listed[0]["id"], len(listed)) == ("Felines (fork)", id, 3)

    again = chat("-c")
    again.see("── Felines (fork) ──", "About cats.", "✓ bash echo purr", "│ purr", "› And more\n\nForked.", " · $0.0")


def test_models_context_compact_jobs_copy_and_export(pawl, chat):
    pawl.play([Call("bash", {"command": "sleep 600", "background": True}), shell("seq 9000")], [Text("The *answer*.")])
    terminal = chat(rows=50)
    terminal.press("/mod", ENTER)
    terminal.asked("Choose a model", "❯ anthropic/claude-one")
    terminal.send("two", "Using anthropic/claude-two.")
    terminal.send("Go", "The answer.")
    assert pawl.server.turns[0].body["model"] == "claude-two"
    terminal.send("/context", "of 100.0k tokens", "█░", "Results of calls", "Free")
    terminal.send("/jobs", " 1  running  sleep 600")
    terminal.send("/jobs stop 1", " 1  stopped  sleep 600")
    terminal.send("/copy", "to the clipboard")
    assert b"\x1b]52;c;%b\a" % base64.b64encode(b"The *answer*.") in terminal.raw
    terminal.send("/export talk.md", "Saved talk.md.")
    terminal.send("/export talk.json", "Saved talk.json.")
    assert "## You\n\nGo" in (pawl.project / "talk.md").read_text()
    assert len(json.loads((pawl.project / "talk.json").read_text())["messages"]) == 3
    terminal.send("/compact", "from about")
    terminal.press("/export package.json", ENTER)
    terminal.see("File exists")
    assert "lantern-fish" in (pawl.project / "package.json").read_text()


def test_help_init_custom_commands_skills_and_mistakes(pawl, chat):
    pawl.write(".pawl/commands/greet.md", "---\ndescription: Say hello\n---\nGreet $ARGUMENTS warmly.")
    pawl.write(".pawl/skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidy things up\n---\nSweep.")
    terminal = chat(columns=60)
    terminal.send("/help", "/sessions", "/greet", "Say hello", "/tidy", "Ctrl+G", "[NAME [EFFORT]]  Choose")
    terminal.press("/gre", TAB)
    for typed, sent in (
        ("Ada", "Greet Ada warmly."),
        ("/init", "AGENTS.md"),
        ("/tidy", 'skill "tidy"'),
        ("/etc/hosts?", "/etc"),
    ):
        asked = len(pawl.server.turns)
        terminal.press(typed, ENTER)
        terminal.until(lambda: terminal.text.count("ALL-DONE") > asked)  # noqa: B023
        terminal.idle()
        assert sent in pawl.server.turns[-1].texts("user")[-1]
    assert "› /greet Ada\n" in terminal.text and "warmly" not in terminal.text
    terminal.press("/sesions", ENTER)
    terminal.see("Did you mean /sessions?")
    terminal.holds("/sesions")
    terminal.press(ctrl("c"), "/rename", ENTER)
    terminal.see("Name this session")
    terminal.press(ESC)
    terminal.lose("Name this session")


def test_an_untrusted_config_is_named_and_can_be_trusted_in_place(pawl, chat):
    pawl.write("pawl.json", json.dumps({"permission": {"bash": {"git push *": "allow"}}}))
    pawl.play([shell("git push nowhere")])
    terminal = chat()
    terminal.see("Left out until you trust", "/trust")
    terminal.press("/trust", ENTER)
    terminal.see("Trust all of this?")
    terminal.press(ctrl("c"), ENTER)  # Python heeds a signal that comes just before a read only after it.
    terminal.until(lambda: terminal.text.count("Left out until") == 2)
    terminal.press("/trust", ENTER)
    terminal.until(lambda: terminal.text.count("Trust all of this?") == 2)
    terminal.press("y", ENTER)
    terminal.see("Trusted.")
    terminal.idle()
    terminal.send("Go", "✗ bash git push nowhere", "ALL-DONE")
    assert terminal.text.count("Left out until") == 2
