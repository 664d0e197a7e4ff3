"""To-dos, questions, skills and nested instructions."""

import pytest

from pawl import Note
from pawl.testing import ScriptedModel, calls, fails, says

QUESTIONS = [
    {"question": "Which store?", "header": "Store", "options": [{"label": "SQLite", "description": "One file"}]},
    {"question": "Which checks?", "multiple": True},
]


def notes(model):
    return [message.text for message in model.requests[-1].history if isinstance(message, Note)]


async def test_the_to_do_list_outlasts_the_process_and_a_dropped_reply_leaves_it(agent):
    todos = [{"content": "Read", "status": "completed"}, {"content": "Fix", "status": "in_progress", "id": "2"}]
    model = ScriptedModel(calls("todowrite", todos=todos), calls("todowrite", todos=[]) + fails(), says("Done"))
    await agent(model, agent="plan").run("Go")
    async with agent(model).session(latest=True) as session:
        assert [todo.content for todo in session.transcript.facts.todos] == ["Read", "Fix"]
    assert (model.results[0].title, model.results[0].details["todos"][1]["priority"]) == ("1/2: Fix", "medium")


async def test_answers_reach_the_model_and_a_dismissal_stops_the_run(agent):
    answers = [[["SQLite"], ["lint", "my own words"]], None]

    async def asker(enquiry):
        assert enquiry.queries[0].options[0].label == "SQLite"
        return answers.pop(0)

    model = ScriptedModel(*[calls("question", questions=QUESTIONS)] * 2)
    assert (await agent(model, asker=asker).run("Go")).reason == "blocked"
    assert model.results[0].output.endswith("Which checks?\nThe user's answer: lint; my own words")


async def test_skills_are_listed_and_loaded_on_demand(agent, write, home):
    skill = write(
        home / ".claude/skills/pdf/SKILL.md", "---\r\ndescription: |\r\n  Fill\r\n  forms\r\n---\r\nUse fill.py."
    )
    write(skill.parent / "scripts/fill.py", "print(1)")
    write(".pawl/skills/secret/SKILL.md", "---\ndescription: Hush\n---\nHidden body")
    loads = calls("skill", name="pdf") + calls("skill", name="secret") + calls("skill", name="nope")
    model = ScriptedModel(loads + calls("read", filePath=str(skill.parent / "scripts/fill.py")), says("Done"))
    await agent(model, permission={"skill": {"secret": "deny"}}).run("Go")
    system = model.requests[0].system
    assert ("- pdf: Fill forms" in system, "Hush" in system, "fill.py" in system) == (True, False, False)
    assert [result.outcome for result in model.results] == ["ok", "denied", "error", "ok"]
    assert model.results[0].output == (
        f"Use fill.py.\n\n[Paths in this skill start from {skill.parent}. It also holds: scripts/fill.py]"
    )
    assert model.results[2].output.endswith("The skills are: pdf.")


async def test_nested_instructions_come_for_each_file_of_a_patch_and_not_for_a_denied_one(agent, write):
    for folder in "abc":
        write(f"{folder}/AGENTS.md", f"Rules of {folder}.")
    files = "".join(f"*** Add File: {name}\n+x\n" for name in ("top.py", "a/x.py", "b/x.py"))
    patch = calls("apply_patch", patchText=f"*** Begin Patch\n{files}*** End Patch")
    model = ScriptedModel(patch + calls("read", filePath="c/x.py"), says("Done"))
    model.name = "openai/gpt-5"
    await agent(model, permission={"read": {"c/*": "deny"}}).run("Go")
    assert [line for line in notes(model)[0].splitlines() if "Rules" in line] == ["Rules of a.", "Rules of b."]


@pytest.mark.parametrize("touch", [calls("read", filePath="a/b/x.py"), calls("write", filePath="a/b/y.py", content="")])
async def test_nested_instructions_come_once_and_again_after_an_undo(agent, write, touch):
    for folder in ("", "a/", "a/b/", "c/"):
        write(f"{folder}AGENTS.md", f"Rules of /{folder}.")
    write("a/b/x.py", "")
    model = ScriptedModel(touch, says("One"), calls("read", filePath="a/b/x.py"), says("Two"), touch, says("Three"))
    await agent(model).run("Go")
    async with agent(model).session(latest=True) as session:
        await session.run("More")
        (note,) = notes(model)
        assert [line for line in note.splitlines() if "Rules" in line] == ["Rules of /a/.", "Rules of /a/b/."]
        await session.undo(), await session.undo()
        await session.run("Again")
    assert notes(model) == [note]
