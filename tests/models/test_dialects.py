"""What particular servers send. The streams are made up, after the providers' documentation."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pawl.core import stream as s
from pawl.core.parts import Usage
from tests.models.support import decode, endpoint, only, sse, text_of


def chat(*deltas, finish="stop", last=(), **settings):
    chunks = [{"choices": [{"delta": delta}]} for delta in deltas]
    return decode(endpoint(**settings), sse(*chunks, {"choices": [{"finish_reason": finish}]}, *last))


def piece(arguments, index=None, id=None, name=None, **extra):
    return {"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}, **extra}]}


def calls_of(events):
    return [(call.name, call.arguments) for call in sorted(only(events, s.ToolCall), key=lambda call: call.index)]


TWO_CALLS = {
    "interleaved": [piece('{"a"', 0, "x", "f"), piece("{", 1, "y", "g"), piece(":1}", 0), piece("}", 1)],
    "no index": [piece('{"a"', None, "x", "f"), piece(":1}"), piece("", None, "y", "g")],
    "all at index 0": [piece('{"a":1}', 0, "x", "f"), piece("{}", 0, "y", "g")],
    "no ids at index 0": [piece('{"a":1}', 0, "", "f"), piece("{}", 0, "", "g")],
    "one id for all": [piece('{"a":1}', 0, "x", "f"), piece("{}", 1, "x", "g")],
    "all repeated": [piece('{"a"', 0, "x", "f"), piece(":1}", 0, "x", "f"), piece("", 1, "y", "g")],
    "a new id each time": [piece('{"a"', 0, "x", "f"), piece(":1}", 0, "z"), piece(None, 1, "y", "g")],
    "objects": [piece({"a": 1}, 0, "x", "f"), piece({}, 1, "y", "g")],
    "a late name": [piece("", 0, "x"), piece('{"a":1}', 0, None, "f"), piece("", 1, "y", "g"), piece("", 2)],
}


@pytest.mark.parametrize("name", TWO_CALLS)
def test_fragments_find_their_calls(name):
    assert calls_of(chat(*TWO_CALLS[name])[0]) == [("f", '{"a":1}'), ("g", "{}")]


def test_a_signature_in_a_delta_of_its_own_stays_with_its_call():
    extra = {"google": {"thought_signature": "seal"}}
    events, _ = chat(piece("{}", None, "x", "f"), piece(None, extra_content=extra))
    assert only(events, s.ToolCall) == [s.ToolCall("x", "f", "{}", native={"extra_content": extra})]


def test_reasoning_details_are_joined_and_signed():
    def detail(**fields):
        return {
            "reasoning": fields.get("text"),
            "reasoning_details": [{"type": "reasoning.text", "index": 0, **fields}],
        }

    events, _ = chat(detail(text="a"), detail(text="b"), {"content": "Hi."}, detail(signature="seal"))
    details = [{"type": "reasoning.text", "index": 0, "text": "ab", "signature": "seal"}]
    assert only(events, s.ReasoningEnd) == [s.ReasoningEnd(0, native={"reasoning_details": details}, signed=True)]
    assert text_of(events, s.ReasoningDelta) == "ab"


def test_content_as_a_list():
    events, _ = chat(
        {"content": [{"type": "thinking", "thinking": [{"text": "Hm."}]}, {"text": "A"}]}, {"content": "B"}
    )
    assert (text_of(events, s.ReasoningDelta), text_of(events)) == ("Hm.", "AB")


def test_thinking_in_a_list_keeps_its_signature():
    events, _ = chat({"content": [{"type": "thinking", "thinking": [{"text": "Hm."}], "signature": "seal"}]})
    assert events[-1] == s.ReasoningEnd(0, native={"field": "content", "signature": "seal"}, signed=True)


@pytest.mark.parametrize(
    ("whole", "reasoning", "text"),
    [
        ("\n<think>a < b</think>\n\nYes <think>.", "a < b", "Yes <think>."),
        ("<think>cut </thi", "cut </thi", ""),
        ("<thing>", "", "<thing>"),
        ("<thi", "", "<thi"),
        ("Write <think>x</think>", "", "Write <think>x</think>"),
    ],
)
@given(size=st.integers(1, 12))
def test_think_tags_count_only_at_the_start(whole, reasoning, text, size):
    events, _ = chat(*({"content": whole[at : at + size]} for at in range(0, len(whole), size)))
    assert (text_of(events, s.ReasoningDelta), text_of(events)) == (reasoning, text)


HERMES = '<tool_call>\n{"name": "read", "arguments": {"filePath": "12", "limit": 5}}\n</tool_call>'
QWEN = "<function=read>\n<parameter=filePath>\n12\n</parameter>\n<parameter=limit>\n5\n</parameter>\n</function>"


@pytest.mark.parametrize("call", [HERMES, QWEN, f"<tool_call>\n{QWEN}\n</tool_call>", f"{QWEN}\n</tool_call>"])
def test_calls_written_as_text_are_parsed(call):
    events, _ = chat({"content": f"Looking.\n{call}\n{call}\n"})
    assert calls_of(events) == [("read", '{"filePath":"12","limit":5}')] * 2
    assert only(events, s.TextEnd) == [s.TextEnd(0, "Looking.")]


@pytest.mark.parametrize("call", [HERMES[:50], f"<tool_call>{QWEN[:45]}", QWEN[:45]])
def test_a_written_call_that_is_cut_stays_broken(call):
    [(name, arguments)] = calls_of(chat({"content": call})[0])
    assert name == "read"
    with pytest.raises(json.JSONDecodeError):
        json.loads(arguments)


@pytest.mark.parametrize("text", [f"Like so: {HERMES}", f"```\n{HERMES}", f"{HERMES}\nis the format."])
def test_a_quoted_call_is_only_text(text):
    events, _ = chat({"content": text})
    assert (calls_of(events), only(events, s.TextEnd)) == ([], [s.TextEnd(0)])


def test_a_makers_own_server_is_trusted_to_parse_calls():
    assert calls_of(chat({"content": HERMES}, dialect="openai")[0]) == []


def test_how_chat_replies_end():
    assert decode(endpoint(), sse({"choices": [{"delta": {"content": "a"}}]}, b"[DONE]"))[1].reason == "done"
    assert chat(finish="model_length", last=[{"choices": [{"finish_reason": "stop"}]}])[1].reason == "length"
    assert chat(finish="content_filter")[1].reason == chat({"refusal": "No."})[1].reason == "refused"
    assert chat(finish="insufficient_system_resource")[1].kind == "transient"
    assert chat(last=[{"error": {"code": 402, "message": "Pay."}}])[1].kind == "quota"


def test_geminis_and_groqs_own_endings():
    assert chat(finish="content_filter: PROHIBITED_CONTENT")[1].reason == "refused"
    assert chat(finish="function_call_filter: MALFORMED_FUNCTION_CALL")[1].kind == "transient"
    assert chat(last=[{"x_groq": {"error": "over_capacity"}}])[1].kind == "transient"


@pytest.mark.parametrize(("dialect", "output", "reasoning"), [("xai", 103, 94), ("google", 103, 94), ("", 9, 0)])
def test_reasoning_that_is_only_in_the_total_is_output(dialect, output, reasoning):
    counts = {"prompt_tokens": 32, "completion_tokens": 9, "total_tokens": 135}
    assert chat(last=[{"usage": counts}], dialect=dialect)[1].usage == Usage(32, output, reasoning, context=32)


@pytest.mark.parametrize(
    ("counts", "cost"),
    [
        ({"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 5}}, 5.25),
        ({"cost": 5, "is_byok": False, "cost_details": {"upstream_inference_cost": 5}}, 5),
        ({"cost_in_usd_ticks": 5_000_000_000}, 0.5),
        ({"cost": "free"}, None),
    ],
)
def test_a_cost_that_the_provider_reports(counts, cost):
    assert chat(last=[{"usage": counts}])[1].usage.cost == cost


def test_chat_usage_wherever_it_is():
    counts = {"prompt_tokens": 100, "completion_tokens": 9, "cost": 0.5}
    counts |= {"prompt_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 10}}
    for chunk in {"usage": counts}, {"x_groq": {"usage": counts}}, {"choices": [{"usage": counts}]}:
        assert chat(last=[chunk, {"usage": None}])[1].usage == Usage(30, 9, 0, 60, 10, 100, 0.5)


def anthropic(*blocks, stop="end_turn", usage=None, **ending):
    events = [{"type": "message_start", "message": {"usage": {"input_tokens": 5, "cache_read_input_tokens": 90}}}]
    for index, (start, *deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index, "incomplete": start.get("id") == "cut"})
    events.append({"type": "message_delta", "delta": {"stop_reason": stop, **ending}, "usage": usage})
    return decode(endpoint("anthropic"), sse(*events, {"type": "message_stop"}))


def test_anthropic_blocks_keep_what_the_neutral_form_cannot():
    redacted, novelty = {"type": "redacted_thinking", "data": "x"}, {"type": "novelty", "a": 1}
    events, outcome = anthropic(
        [{"type": "thinking", "thinking": ""}, {"type": "signature_delta", "signature": "seal"}],
        [redacted],
        [{"type": "text", "text": "A", "citations": []}, {"type": "citations_delta", "citation": {"url": "u"}}],
        [novelty],
        [{"type": "tool_use", "id": "c", "name": "f"}, {"type": "input_json_delta", "partial_json": ""}],
        [{"type": "tool_use", "id": "cut", "name": "f"}],
        usage={"input_tokens": None, "output_tokens": 7},
    )
    assert only(events, s.ReasoningEnd | s.TextEnd | s.UnknownBlock | s.ToolCall) == [
        s.ReasoningEnd(0, native={"signature": "seal"}, signed=True),
        s.ReasoningEnd(1, native=redacted, signed=True),
        s.TextEnd(2, native={"citations": [{"url": "u"}]}),
        s.UnknownBlock(novelty, 3),
        s.ToolCall("c", "f", "{}", 4),
    ]
    assert outcome.usage == Usage(5, 7, cache_read=90, context=95)


def test_a_refusal_gives_its_reason():
    events, outcome = anthropic(stop="refusal", stop_details={"type": "refusal", "explanation": "Not that."})
    assert (events, outcome.reason) == ([s.Notice("Not that.")], "refused")


def test_counts_that_add_up_several_rounds_are_not_the_requests_size():
    search = [{"type": "server_tool_use", "id": "s", "name": "web_search"}, {"partial_json": '{"query":"q"}'}]
    refusal = [{"type": "web_search_tool_result", "tool_use_id": "s", "content": {"error_code": "unavailable"}}]
    events, outcome = anthropic(search, refusal, stop="pause_turn")
    assert [type(event) for event in events] == [s.ToolCall, s.ToolError]
    assert (events[0].by_provider, events[0].native["input"], events[1].output) == (True, {"query": "q"}, "unavailable")
    assert (outcome.reason, outcome.usage.context) == ("paused", 0)
    rounds = [{"type": "message", "input_tokens": 40}, {"type": "message", "input_tokens": 55}]
    assert anthropic(search, usage={"iterations": rounds})[1].usage.context == 55


def responses(*events, **response):
    named = [{**fields, "type": f"response.{name}"} for name, fields in events]
    return decode(endpoint("responses"), sse(*named, {"type": "response.completed", "response": response}))


CALL = {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"}
MESSAGE = {"type": "message", "id": "m", "content": [{"type": "output_text", "text": "Hi."}]}


def test_responses_with_no_output_index():
    events, _ = responses(
        ("output_item.added", {"item": MESSAGE}),
        ("output_item.added", {"item": CALL}),
        ("function_call_arguments.delta", {"item_id": "c", "delta": "{}"}),
        ("output_item.done", {"item": CALL}),
        ("output_item.done", {"item": MESSAGE}),
        output=[MESSAGE, CALL],
    )
    assert (text_of(events), text_of(events, s.ToolInputDelta)) == ("Hi.", "{}")
    assert only(events, s.ToolCall) == [s.ToolCall("c", "f", "{}", 2)]


def test_the_final_response_fills_in_what_was_not_streamed_and_repeats_nothing():
    events, _ = responses(output=[MESSAGE, CALL])
    assert (text_of(events), calls_of(events)) == ("Hi.", [("f", "{}")])
    done = "output_item.done", {"output_index": 0, "item": CALL | {"id": "first"}}
    assert calls_of(responses(done, output=[MESSAGE, CALL | {"id": "renamed"}])[0]) == [("f", "{}")]


def test_an_unfinished_call_is_never_given():
    events, outcome = responses(output=[CALL | {"status": "incomplete"}], status="incomplete")
    assert (calls_of(events), outcome.reason) == ([], "length")
    events, outcome = responses(("output_item.added", {"item": CALL}))
    assert (calls_of(events), outcome.kind) == ([], "transient")


def test_a_search_that_the_provider_ran_has_its_result_beside_it():
    search = {"type": "web_search_call", "id": "ws", "action": {"query": "q"}}
    events, outcome = responses(output=[search], usage={"input_tokens": 900})
    assert events == [s.ToolCall("ws", "web_search", '{"query":"q"}', 0, True, search), s.ToolResult("ws", "", 1)]
    assert outcome.usage == Usage(900)
