import json

from gauntlet.script import Cut, HttpError, Text, Thinking, read
from tests.opencode.peer import lines_of

RATES = {"anthropic": {"models": {"m": {"cost": {"input": 1000, "output": 1000}}}}}


def test_the_lines_are_the_parts_that_are_stored_and_then_the_stop(pawl):
    pawl.configure(provider=RATES)
    pawl.play([Text("Void"), Cut()], [Thinking("Hm.", "signed"), read("package.json")], [Text("Whole")])

    *lines, last = lines_of(pawl("run", "--format", "json", "--thinking", "Go").stdout)

    exported = json.loads(pawl("export").stdout)
    assert [line["part"] for line in lines] == [part for each in exported["messages"][1:] for part in each["parts"]]
    assert [line["type"] for line in lines[:4]] == ["step_start", "reasoning", "tool_use", "step_finish"]
    assert (last["type"], last["reason"], last["text"]) == ("stop", "done", "Whole")
    assert (last["cost"], last["tokens"]) == (exported["info"]["cost"], exported["info"]["tokens"])
    assert last["cost"] > 0

    pawl.play([HttpError(401, "authentication_error", "No")])
    *_, error, last = lines_of(pawl("run", "-c", "--format", "json", "Again", code=1).stdout)
    assert (error["error"]["data"]["statusCode"], last["reason"], last["tokens"]["input"]) == (401, "error", 0)
