"""Sessions cross between pawl and the real opencode, in both directions."""

import json

from gauntlet.history import SUMMARY
from gauntlet.script import Text, Thinking, edit, read, shell
from tests.opencode.peer import Peer, lines_of, offline

WORK = [
    [Thinking("The name is in the manifest.", "signed"), Text("Looking."), read("package.json")],
    [shell("echo hello"), edit("package.json", "no such text", "x")],
    [Text("It is lantern-fish.")],
]


@offline
def test_pawl_goes_on_with_a_session_of_opencode(pawl, server):
    opencode = Peer(pawl.project, server)
    pawl.play(*WORK)
    id = lines_of(opencode("run", "--format", "json", "--title", "Names", "Name?"))[0]["sessionID"]

    assert pawl("import", "-", input=opencode("export", id).encode()).stdout == f"Imported session: {id}\n"
    pawl.play([Text("Still lantern-fish.")])

    assert pawl("run", "-c", "And now?").stdout == "Still lantern-fish.\n"
    (request,) = server.turns
    assert request.texts("assistant") == ["Looking.", "It is lantern-fish."]
    assert [text.splitlines()[-1] for text in request.texts("user")] == ["Name?", "And now?"]
    assert "lantern-fish" in request.texts("result")[0]
    assert request.texts("result")[1] == "hello\n"


@offline
def test_opencode_goes_on_with_a_session_of_pawl(pawl, server):
    opencode = Peer(pawl.project, server)
    pawl.play(*WORK)
    pawl("run", "--auto", "Name?")
    exported = json.loads(pawl.write("../session.json", pawl("export").stdout).read_text())
    id = exported["info"]["id"]

    assert opencode("import", "../session.json").split()[-1] == id
    assert json.loads(opencode("export", id))["messages"] == exported["messages"]

    pawl.play([Text("Still lantern-fish.")])
    assert opencode("run", "-s", id, "-m", "local/scripted", "Again?").strip() == "Still lantern-fish."
    assert server.violations == []
    assert "It is lantern-fish." in server.turns[0].texts("assistant")
    assert len(server.turns[0].texts("result")) == 3


@offline
def test_a_compacted_session_crosses_both_ways(pawl, server):
    opencode = Peer(pawl.project, server)
    pawl.write("big.txt", "".join(f"line {n} of a long file that fills the window\n" for n in range(500)))
    pawl.configure(provider={"anthropic": {"models": {"m": {"limit": {"context": 30_000, "output": 2000}}}}})
    pawl.play(*([read("big.txt"), shell(f"echo step {n}")] for n in range(6)))
    pawl("run", "--auto", "Remember the word heron.")
    assert server.summaries
    id = json.loads(pawl.write("../session.json", pawl("export").stdout).read_text())["info"]["id"]

    opencode("import", "../session.json")
    pawl.play([Text("Heron.")])
    opencode("run", "-s", id, "-m", "local/scripted", "Which?")
    seen = server.turns[0].raw.decode()
    assert (server.violations, "the word heron" in seen, json.dumps(SUMMARY)[1:30] in seen) == ([], True, True)

    pawl("session", "delete", id)
    pawl("import", "-", input=opencode("export", id).encode())
    pawl.play([Text("Heron again.")])
    pawl("run", "-c", "Sure?")
    seen = server.turns[0].raw.decode()
    assert ("the word heron" in seen, json.dumps(SUMMARY)[1:30] in seen, "Heron." in seen) == (True, True, True)


@offline
def test_json_lines_are_those_of_opencode_and_a_closing_one(pawl, server):
    def outline(lines):
        return sorted((line["type"], line["part"].get("text", ""), line["part"].get("callID", "")) for line in lines)

    pawl.play(*WORK)
    theirs = lines_of(Peer(pawl.project, server)("run", "--format", "json", "--thinking", "--title", "t", "Name?"))
    pawl.play(*WORK)
    *ours, last = lines_of(pawl("run", "--auto", "--format", "json", "--thinking", "Name?").stdout)

    assert outline(ours) == outline(theirs)
    assert (last["type"], last["reason"]) == ("stop", "done")
    for kind in {line["type"] for line in theirs}:
        their, our = (next(line for line in lines if line["type"] == kind) for lines in (theirs, ours))
        assert our.keys() == their.keys()
        assert their["part"].keys() - our["part"].keys() <= {"snapshot", "metadata"}
