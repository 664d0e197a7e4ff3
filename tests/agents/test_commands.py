"""Commands, and files in a prompt."""

import io

import pytest
from PIL import Image

from pawl import PawlError, Stopped
from pawl.app.attach import mentions, prompt_with
from pawl.app.commands import run_command
from pawl.testing import ScriptedModel, calls, results, says


def png():
    Image.new("RGB", (4, 4)).save(picture := io.BytesIO(), "PNG")
    return picture.getvalue()


async def test_a_template_gets_arguments_output_and_files(agent, write, tmp_path):
    write("notes.md", "lantern")
    template = "Fix $1 after !`echo ran $2` and !`exit 3`, as @notes.md and @nobody say."
    model = ScriptedModel(says("Done"))
    async with agent(model, {"command": {"fix": {"template": template}}}).session() as session:
        await run_command(session, "/fix", "'the bug' $(touch${IFS}made)")
    (prompt,) = model.requests[0].history
    assert prompt.text == "Fix the bug after ran $(touch${IFS}made) and [Exit code 3.], as @notes.md and @nobody say."
    assert (prompt.context.endswith("1|lantern"), (tmp_path / "made").exists()) == (True, False)


async def test_a_commands_agent_holds_for_its_turn_only(agent):
    touch = calls("write", filePath="a", content="x")
    model = ScriptedModel(touch, says("No"), touch, says("Yes"))
    async with agent(model, {"command": {"look": {"template": "Look", "agent": "plan"}}}).session() as session:
        await run_command(session, "look")
        await session.run("Now write")
    assert [result.outcome == "ok" for result in model.results] == [False, True]


async def test_no_command_takes_a_session_out_of_plan_mode(agent, cast, write):
    write(".opencode/commands/review.md", "---\nagent: build\n---\nChange things.")
    async with agent(cast(), agent="plan").session() as session:
        with pytest.raises(PawlError, match="Leave `plan` first"):
            await run_command(session, "review")


@pytest.mark.parametrize("how", [{"agent": "explore"}, {"subtask": True}])
async def test_a_subtask_runs_in_a_child_within_one_turn(agent, cast, write, how):
    write("shot.png", png())
    model, events = cast(), []
    async with agent(model, {"command": {"look": {"template": "Study $1", **how}}}).session() as session:
        session.listen(events.append)
        await run_command(session, "look", "this", ["shot.png"])
    child, parent = model.requests
    assert (child.history[0].text.endswith("Study this"), len(child.history[0].attachments)) == (True, 1)
    assert (parent.history[0].text, "Study this is done" in results(parent)[0].output) == ("/look this", True)
    assert [type(event) for event in events].count(Stopped) == 1


async def test_with_no_subagents_a_subtask_runs_in_the_session_itself(agent, cast):
    model, settings = cast(), {"command": {"look": {"template": "Study", "agent": "explore"}}, "subagent_depth": 0}
    async with agent(model, settings).session() as session:
        assert (await run_command(session, "look")).text == "Study is done"
        assert session.agent.name == "build"


async def test_a_mistyped_command_gets_a_suggestion(agent, cast):
    async with agent(cast()).session() as session:
        with pytest.raises(PawlError, match="Did you mean `review`"):
            await run_command(session, "reveiw")


async def test_each_kind_of_file_is_attached_once(agent, cast, write):
    write("a é.txt", "één\r\ntwo\r\n".encode("utf-16"))
    write("big.log", "line\n" * 50_000)
    write("docs/shot.jpg", png())
    write("paper.pdf", b"%PDF-1.4\n")
    async with agent(cast()).session() as session:
        prompt = await prompt_with(
            session, "Hi", ["a é.txt", "./a é.txt", "big.log", "docs", "docs/shot.jpg", "paper.pdf"]
        )
    assert [attachment.mime for attachment in prompt.attachments] == ["image/png", "application/pdf"]
    assert (prompt.context.count("1|één\n2|two"), "Go on with offset=" in prompt.context) == (1, True)


@pytest.mark.parametrize(("name", "words"), [("none", "no such file"), ("a.bin", "binary"), ("a.png", "damaged")])
async def test_a_file_that_cannot_be_attached_is_named(agent, cast, write, name, words):
    write("a.bin", bytes(range(256)) * 8)
    write("a.png", png()[:30])
    async with agent(cast()).session() as session:
        with pytest.raises(PawlError, match=f"{name}.*{words}"):
            await prompt_with(session, "Hi", [name])


def test_only_what_exists_is_a_mention(write, tmp_path):
    files = [write("src/a.py", ""), write("b.md", "")]
    text = f"See @src/a.py, (@b.md) and @b.md. Not me@b.md, `@src`, @property or @{'x' * 5000}"
    assert mentions(text, tmp_path) == files
