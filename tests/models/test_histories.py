"""Any history gives a request that a strict provider accepts."""

import json
import re
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gauntlet import history as strict
from pawl.core.messages import Note, Prompt, Reply, Result, Step
from pawl.core.parts import Attachment, Call, Opaque, ProviderCall, ProviderResult, Reasoning, Text
from pawl.core.rewrite import without_signatures
from pawl.models import turns
from pawl.models.remote import PROTOCOLS
from pawl.models.responses import TIED
from tests.models.support import encode, endpoint, request

IMAGE, PDF = Attachment("image/png", "aW1n"), Attachment("application/pdf", "cGRm", "a.pdf")
ENDPOINTS = {
    "anthropic": endpoint("anthropic"),
    "responses": endpoint("responses"),
    "chat": endpoint("chat"),
    "mistral": endpoint("chat", dialect="mistral"),
    "deepseek": endpoint("chat", dialect="deepseek", reasoning_field="reasoning_content"),
    "openrouter": endpoint("chat", dialect="openrouter", id="anthropic/claude-sonnet-5"),
}
texts = st.sampled_from(["", " \n", "words", "项目 \udcff"])
files = st.sampled_from([(), (), (IMAGE,), (PDF, IMAGE)])
arguments = st.sampled_from(['{"a": 1}', "", '{"cmd": ls"}', "[1]", '{"a": "\\ud800"}'])
kinds = st.sampled_from(["text", "thought", "signed", "call", "call", "search", "found", "opaque"])
sketches = st.lists(
    st.tuples(st.sampled_from([Prompt, Note]), texts, files)
    | st.tuples(
        st.just(Step),
        st.lists(st.tuples(kinds, texts, arguments, files), max_size=4),
        st.tuples(
            st.sampled_from(["p/m", "p/m", "p/m", "other/m"]), st.sampled_from(["done", "paused", "interrupted"])
        ),
    ),
    max_size=8,
)


def history_of(sketches, protocol):
    history, searches = [], []
    for at, (kind, content, extra) in enumerate(sketches):
        if kind is Step:
            history.append(step_of(at, content, *extra, protocol, searches))
        else:
            history.append(Prompt(content, extra) if kind is Prompt else Note(content))
    return history


def step_of(at, sketch, model, finish, protocol, searches):
    parts, results, tie = [], [], {}
    for place, (kind, text, arguments, files) in enumerate(sketch):
        key = f"{at}.{place}"
        item = {"id": f"item_{key}"} if protocol == "responses" else None
        if kind == "text":
            parts.append(Text(text, item))
        elif kind == "thought":
            parts.append(Reasoning(text))
        elif kind == "signed":
            native = {
                "anthropic": {"signature": "seal"},
                "chat": {"reasoning_details": [{"signature": "seal"}]},
                "responses": {"type": "reasoning", "id": f"rs_{key}", "summary": [], "encrypted_content": "seal"},
            }
            parts.append(Reasoning(text, native[protocol], signed=True))
            tie = {TIED: True} if item else {}
        elif kind == "call":
            parts.append(Call(key, f"functions.read:{key}" * (1 + place), text or "read", arguments, item))
            results.append(Result(key, "error" if text else "ok", text, attachments=files))
        elif kind == "search" and protocol != "chat":
            searches.append(key)
            parts.append(ProviderCall(key, "web_search", "{}", {"type": "server_tool_use", "id": key, **tie}))
        elif kind == "found" and searches:
            native = {"type": "web_search_tool_result", "tool_use_id": searches[-1]}
            parts.append(ProviderResult(searches.pop(), "", native=None if item else native))
        elif kind == "opaque" and protocol != "chat":
            parts.append(Opaque({"type": "novelty", "id": key, **tie}))
    finish = "done" if finish == "paused" and protocol != "anthropic" else finish
    return Step(Reply(at, model, protocol, tuple(parts), finish), tuple(results))


def check_anthropic(body, items):
    messages = body["messages"]
    assert all(a["role"] != b["role"] for a, b in pairwise(messages)) and messages[0]["role"] == "user"
    assert all(message["content"][-1]["type"] != "thinking" for message in messages)
    assert all(re.fullmatch(r"[a-zA-Z0-9_-]+", item.id) for item in items if item.kind == "call")
    searching = set()
    for item in items:
        if item.kind == "server_call":
            searching.add(item.id)
        elif item.kind == "server_result":
            searching.remove(item.id)
        assert not (item.kind == "user" and searching)


def check_chat(body, items):
    roles = [message["role"] for message in body["messages"]]
    assert roles[:2] == ["system", "user"] and roles[-1] != "assistant"
    assert all(a != b or a == "tool" for a, b in pairwise(roles))
    assert all(message["content"] or message["tool_calls"] for message in body["messages"])
    assert all(len(item.id) <= 40 for item in items)


def check_responses(body, items):
    for item, after in pairwise([*body["input"], {}]):
        if item["type"] == "reasoning":
            assert item["encrypted_content"] and "id" in after
        assert TIED not in item


def check_mistral(body, items):
    check_chat(body, items)
    assert ("tool", "user") not in pairwise(message["role"] for message in body["messages"])
    assert all(re.fullmatch(r"[a-zA-Z0-9]{9}", item.id) for item in items if item.kind == "call")


def check_deepseek(body, items):
    check_chat(body, items)
    assert all(message["reasoning_content"] for message in body["messages"] if message["role"] == "assistant")


CHECKS = {"anthropic": check_anthropic, "responses": check_responses, "mistral": check_mistral}
CHECKS |= {"chat": check_chat, "openrouter": check_chat, "deepseek": check_deepseek}


@pytest.mark.parametrize("name", ENDPOINTS)
@settings(max_examples=80)
@given(sketches)
def test_every_history_is_valid_and_the_memo_changes_nothing(name, sketches):
    target, memo = ENDPOINTS[name], {}
    history = history_of(sketches, target.protocol) or [Prompt("")]
    for end in range(1, len(history) + 1):
        body = encode(target, request(*history[:end], memo=memo))
        sent = strict.Request(target.protocol, body, 0)
        assert body == encode(target, request(*history[:end]))
        assert sent.violation() is None
        assert all(isinstance(json.loads(arguments), dict) for arguments in sent.texts("call"))
        assert body.count(b"cache_control") <= 4
        CHECKS[name](sent.body, sent.items)


def step(*parts, protocol="anthropic", model="p/m", finish="done"):
    results = tuple(Result(part.key, "ok", "output") for part in parts if isinstance(part, Call))
    return Step(Reply(1, model, protocol, parts, finish), results)


def reads(n, protocol="anthropic"):
    return step(Call(f"{n}.0", f"call_{n}", "read", "{}"), protocol=protocol)


def sent(target, *history):
    return json.loads(encode(target, request(*history)))


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_work_of_a_step_does_not_grow_with_the_history(protocol, monkeypatch):
    history, memo, encoded = [Prompt("Go."), *(reads(n, protocol) for n in range(50))], {}, []
    encode(endpoint(protocol), request(*history, memo=memo))
    monkeypatch.setattr(turns, "result_text", lambda result: encoded.append(result.key) or "output")
    encode(endpoint(protocol), request(*history, reads(50, protocol), memo=memo))
    assert encoded == ["48.0", "49.0", "50.0"]


@pytest.mark.parametrize("name", ["anthropic", "openrouter"])
def test_cache_markers_are_on_the_system_prompt_and_the_ends_of_this_request_and_the_last(name):
    body = sent(ENDPOINTS[name], Prompt("Go."), *map(reads, range(4)))
    messages = [body["system"], *body["messages"]] if name == "anthropic" else body["messages"]
    assert [at for at, message in enumerate(messages) if "cache_control" in str(message)] == [0, 7, 9]


def test_openrouters_markers_are_only_on_text():
    parts = sent(ENDPOINTS["openrouter"], Prompt("See.", (PDF,)))["messages"][1]["content"]
    assert ["cache_control" in part for part in parts] == [True, False]


def test_signed_reasoning_goes_only_to_its_own_model():
    parts = Reasoning("Hm. \n", {"signature": "seal"}, True), Text("Yes.")
    own, other = (sent(endpoint("anthropic"), Prompt("?"), step(*parts, model=model)) for model in ("p/m", "p/n"))
    text = {"type": "text", "text": "Yes."}
    assert own["messages"][1]["content"] == [{"type": "thinking", "thinking": "Hm. \n", "signature": "seal"}, text]
    assert other["messages"][1]["content"] == [text]


def test_a_paused_turn_goes_back_as_it_is_until_the_user_speaks():
    search = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}
    found = {"type": "web_search_tool_result", "tool_use_id": "s", "content": []}
    history = [Prompt("?"), step(Text("Wait."), ProviderCall("s", "web_search", "{}", search), finish="paused")]

    def assistant(*more):
        return [message["content"] for message in sent(endpoint("anthropic"), *history, *more)["messages"][1:]]

    wait = {"type": "text", "text": "Wait."}
    assert assistant() == [[wait, search]]
    assert assistant(step(ProviderResult("s", "", native=found)), Prompt("And?"))[0] == [wait, search, found]
    assert assistant(Prompt("Stop."))[0] == [wait]


def test_item_ids_leave_with_the_reasoning_that_they_are_tied_to():
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "seal"}
    whole = step(
        Reasoning("", reasoning, True),
        ProviderCall("ws_1", "web_search", "{}", {"type": "web_search_call", "id": "ws_1", TIED: True}),
        ProviderResult("ws_1", ""),
        Text("So.", {"id": "msg_1", "phase": "commentary"}),
        Call("1.0", "call_1", "read", "{}", {"id": "fc_1"}),
        protocol="responses",
    )
    before = sent(endpoint("responses"), Prompt("?"), whole)["input"][1:-1]
    after = sent(endpoint("responses"), Prompt("?"), *without_signatures([whole]))["input"][1:-1]
    assert [item["id"] for item in before] == ["rs_1", "ws_1", "msg_1", "fc_1"]
    assert [(item.get("id"), item.get("phase")) for item in after] == [(None, "commentary"), (None, None)]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_attachments_reach_the_model_from_prompts_and_results(protocol):
    result = Result("0.0", "ok", "", attachments=(PDF,))
    body = encode(endpoint(protocol), request(Prompt("", (IMAGE,)), Step(reads(0).reply, (result,))))
    assert (body.count(b"aW1n"), body.count(b"cGRm"), body.count(b"(no output)")) == (1, 1, 1)


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize(("media", "images", "pdfs"), [((), 0, 0), (("image",), 2, 0), (("pdf",), 0, 1)])
def test_what_a_model_cannot_read_becomes_a_line_of_text(protocol, media, images, pdfs):
    result = Result("0.0", "ok", "Read.", attachments=(PDF, IMAGE))
    body = encode(endpoint(protocol, media=media), request(Prompt("", (IMAGE,)), Step(reads(0).reply, (result,))))
    assert (body.count(b"aW1n"), body.count(b"cGRm"), body.count(b"left out")) == (images, pdfs, 3 - images - pdfs)
    assert strict.Request(protocol, body, 0).violation() is None


@pytest.mark.parametrize(
    ("dialect", "kind"), [("openai", "file"), ("google", "image_url"), ("mistral", "document_url")]
)
def test_each_server_gets_a_pdf_in_its_own_form(dialect, kind):
    [part] = sent(endpoint(dialect=dialect), Prompt("", (PDF,)))["messages"][1]["content"]
    assert part["type"] == kind and "data:application/pdf;base64,cGRm" in str(part[kind])


def test_reasoning_goes_back_in_the_field_that_it_came_in():
    def message(native, **settings):
        said = step(Reasoning("Hm.", native), Text("Yes."), protocol="chat")
        return sent(endpoint(**settings), Prompt("?"), said)["messages"][2]

    plain = {"role": "assistant", "content": "Yes."}
    assert message({"field": "reasoning"}) == plain | {"reasoning": "Hm."}
    assert message(None) == plain
    assert message(None, reasoning_field="reasoning_content") == plain | {"reasoning_content": "Hm."}
    assert [part["type"] for part in message({"field": "content"})["content"]] == ["thinking", "text"]
    assert message({"field": "content", "signature": "seal"})["content"][0]["signature"] == "seal"


def test_gemini_gets_a_signature_on_every_turn_of_calls():
    signature = {"extra_content": {"google": {"thought_signature": "seal"}}}
    history = Prompt("?"), reads(0), step(Call("1.0", "c", "read", "{}", signature), protocol="chat")
    calls = [call for m in sent(endpoint(dialect="google"), *history)["messages"] for call in m.get("tool_calls", ())]
    seals = [call["extra_content"]["google"]["thought_signature"] for call in calls]
    assert seals == ["skip_thought_signature_validator", "seal"]


def test_openrouter_searches_only_when_the_model_asks():
    body = sent(endpoint(dialect="openrouter", web_search=True))
    assert (body["tools"][-1], body.get("plugins")) == ({"type": "openrouter:web_search"}, None)


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        (endpoint("anthropic"), {"max_tokens": 8_000, "thinking": None, "temperature": None}),
        (endpoint("anthropic", id="claude-opus-4-6", effort="max"), {"output_config": {"effort": "max"}}),
        (
            endpoint("anthropic", id="claude-sonnet-5-5", effort="low"),
            {"thinking": {"type": "adaptive", "display": "summarized"}},
        ),
        *(
            (endpoint("anthropic", id=id, effort="max"), {"thinking": {"type": "enabled", "budget_tokens": 6_000}})
            for id in (
                "claude-sonnet-4-20250514",
                "claude-haiku-4-5",
                "anthropic/claude-opus-4.5",
                "claude-3-7-sonnet-latest",
            )
        ),
        (endpoint(), {"max_tokens": None, "stream_options": {"include_usage": True}, "prompt_cache_key": None}),
        (endpoint(output=1, effort="low"), {"max_tokens": 8_000, "reasoning_effort": "low"}),
        (endpoint(output=1, dialect="openai"), {"max_completion_tokens": 8_000, "prompt_cache_key": "ses"}),
        (endpoint(dialect="mistral"), {"stream_options": None, "prompt_cache_key": "ses"}),
        (endpoint(base="https://r.invalid/d?api-version=v", dialect="openai"), {"prompt_cache_key": None}),
        (endpoint(dialect="zai", id="glm-5.3", effort="low"), {"tool_stream": True, "reasoning_effort": "low"}),
        (endpoint(dialect="zai", id="glm-5v", effort="none"), {"tool_stream": None, "thinking": {"type": "disabled"}}),
        (endpoint(dialect="openrouter", effort="low"), {"reasoning": {"effort": "low"}, "reasoning_effort": None}),
        (endpoint("responses"), {"store": False, "reasoning": None, "include": ["reasoning.encrypted_content"]}),
        (
            endpoint("responses", effort="low", options={"reasoning": {"summary": None}, "include": None, "seed": 1}),
            {"reasoning": {"effort": "low"}, "include": None, "seed": 1},
        ),
    ],
)
def test_fields(target, expected):
    body = json.loads(encode(target, request(session="ses")))
    assert {key: body.get(key) for key in expected} == expected
    assert None not in body.values()
