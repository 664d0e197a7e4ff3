import pytest

from pawl import Note, PawlError
from pawl.app.structured import json_answers
from pawl.testing import ScriptedModel, calls, says

NUMBERS = {"type": "array", "items": {"$ref": "#/$defs/n"}, "$defs": {"n": {"type": "number"}}}


@pytest.mark.parametrize("wrong", ["Sure!", "[NaN]", "[1e999]", '["1"]', "[" * 3000, "```\n[1]\n```\n```\n[2]\n```"])
async def test_a_wrong_answer_is_sent_back(agent, wrong):
    model = ScriptedModel(says(wrong), says(" [1, 2.5]\n"))
    async with agent(model).session() as session:
        with json_answers(session, NUMBERS):
            assert (await session.run("Count")).text == "[1,2.5]"
    assert "not accepted" in model.requests[1].history[-1].text


async def test_the_schema_is_said_once_and_binds_neither_children_nor_later_runs(agent, cast):
    task = calls("task", description="a", prompt="a", subagent_type="general")
    model = cast(main=[task, says('"é\\u009b"'), says("Plain words")])
    async with agent(model).session() as session:
        with json_answers(session, {"type": "string"}, retries=0):
            assert (await session.run("main")).text == '"\\u00e9\\u009b"'
        assert (await session.run("More")).text == "Plain words"
    told = [sum(isinstance(message, Note) for message in model.of(name)[-1].history) for name in ("main", "a")]
    assert told == [1, 0]


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ({"type": "text"}, "no valid JSON Schema"),
        ({"$schema": 1}, "no valid JSON Schema"),
        ({"pattern": "("}, "no valid JSON Schema"),
        ({"items": {"$ref": "#/$defs/none"}}, "refers to"),
        ({"properties": {"a": {"$ref": "other.json"}}}, "other.json"),
    ],
)
async def test_a_wrong_schema_is_refused_before_any_work(agent, cast, schema, words):
    async with agent(cast()).session() as session:
        with pytest.raises(PawlError, match=words), json_answers(session, schema):
            pass
