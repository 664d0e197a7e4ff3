"""What holds for the event reader and for every decoder, whatever the bytes."""

import json
from itertools import pairwise

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gauntlet.script import Text, Thinking
from gauntlet.wire import WRITERS
from pawl.core import stream as s
from pawl.core.parts import Failure
from pawl.models import sse as framing
from pawl.models.remote import PROTOCOLS
from tests.models.support import answer, decode, endpoint, only, sse, text_of

every_protocol = pytest.mark.parametrize("protocol", PROTOCOLS)
words = st.text('ab \n\r"\\\u2028项🐟:', min_size=1, max_size=8)
blocks = st.lists(st.tuples(st.sampled_from(["text", "thinking", "call"]), words), max_size=4)
cuts = st.lists(st.integers(0, 4_000), max_size=12)
junk = st.sampled_from([None, True, -1, 2**70, 1.5, "", "x", [], [None], [{}], {}, {"type": []}, {"text": 1}])


def reply(protocol, blocks):
    writer = WRITERS[protocol](100, 1)
    events = writer.start()
    for at, (kind, text) in enumerate(blocks):
        if kind == "text":
            events += writer.text(Text(text, repeat=3))
        elif kind == "thinking":
            events += writer.thinking(Thinking(text, "seal"))
        else:
            events += writer.call(f"call_{at}", "read", json.dumps({"filePath": text}))
    return events + writer.end("done")


def split(data, cuts):
    return [data[a:b] for a, b in pairwise([0, *sorted(cut % (len(data) + 1) for cut in cuts), len(data)])]


def payloads(*pieces):
    reader = framing.EventReader()
    return [payload for piece in pieces for payload in reader.feed(piece)] + reader.close()


def assert_well_typed(events, outcome):
    for event in events:
        assert msgspec.json.decode(msgspec.json.encode(event), type=s.StreamEvent) == event
    assert outcome is None or msgspec.json.decode(msgspec.json.encode(outcome), type=type(outcome)) == outcome


@pytest.mark.parametrize(
    ("stream", "expected"),
    [
        (b"data: a\n\ndata:b\r\n\r\ndata:  c\r\r", [b"a", b"b", b" c"]),
        (b"\xef\xbb\xbfdata: a\n\n", [b"a"]),
        (b"event: x\ndata: a\ndata: b\nid: 1\n\n", [b"a\nb"]),
        (b": data: a\n\n: ping\ndata: b\n\n\n\nevent: x\n\ndata:\n\n", [b"b"]),
        (b'data:{"text":"data: a"}\n\n', [b'{"text":"data: a"}']),
        ("data: a\u2028b".encode(), ["a\u2028b".encode()]),
        (b"event: error\ndata: no\n\nerror: no\n\n", [b'{"type":"error","error":"no"}'] * 2),
    ],
)
def test_framing(stream, expected):
    assert payloads(stream) == expected


@given(st.lists(st.sampled_from([b"data: ", b"data:", b"event: ", b"error", b":", b"\n", b"\n\n", b"\r", b"x"])), cuts)
def test_any_split_of_any_bytes_gives_the_same_payloads(tokens, cuts):
    data = b"".join(tokens)
    assert payloads(*split(data, cuts)) == payloads(data) == payloads(*split(data, range(len(data))))


def test_an_endless_line_is_refused(monkeypatch):
    monkeypatch.setattr(framing, "MAX_EVENT", 1_000)
    with pytest.raises(framing.EventTooLong):
        payloads(b"data: ", *[b"x" * 100] * 11)


@every_protocol
@settings(max_examples=60)
@given(blocks, cuts, st.sampled_from([b"\n", b"\r\n", b"\r"]))
def test_any_split_gives_the_same_events(protocol, blocks, cuts, newline):
    data = b"".join(reply(protocol, blocks))
    events, outcome = decode(endpoint(protocol), *split(data.replace(b"\n", newline), cuts))

    assert (events, outcome) == decode(endpoint(protocol), data)
    assert (outcome.reason, outcome.usage.context, outcome.usage.output) == ("done", 100, 20)
    assert text_of(events) == "".join("".join(Text(text, 3).deltas) for kind, text in blocks if kind == "text")
    assert text_of(events, s.ReasoningDelta) == "".join(text for kind, text in blocks if kind == "thinking")
    calls = only(events, s.ToolCall)
    assert [json.loads(call.arguments)["filePath"] for call in calls] == [t for kind, t in blocks if kind == "call"]
    assert [call.index for call in calls] == [start.index for start in only(events, s.ToolInputStart)]
    starts = [event.index for event in only(events, s.TextStart | s.ReasoningStart | s.ToolInputStart)]
    assert starts == sorted(set(starts))


@every_protocol
@settings(max_examples=80)
@given(blocks, st.integers(0, 4_000), st.integers(0, 40), st.binary(max_size=4))
def test_damaged_bytes_never_crash(protocol, blocks, at, lost, inserted):
    data = b"".join(reply(protocol, blocks))
    at %= len(data)
    assert_well_typed(*decode(endpoint(protocol), data[:at] + inserted + data[at + lost :]))


def spoilt(value, junk):
    """The value with each of its parts in turn replaced, or taken out."""
    yield junk
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        for inner in spoilt(value[key], junk):
            copy = value.copy()
            copy[key] = inner
            yield copy
        copy = value.copy()
        del copy[key]
        yield copy


@every_protocol
@settings(max_examples=6)
@given(junk)
def test_a_field_of_the_wrong_type_never_crashes(protocol, junk):
    whole = payloads(*reply(protocol, [("thinking", "a"), ("text", "b"), ("call", "c")]))
    for at, payload in enumerate(whole):
        for bad in spoilt(json.loads(payload), junk) if payload != b"[DONE]" else ():
            assert_well_typed(*decode(endpoint(protocol), sse(*whole[:at], bad, *whole[at + 1 :])))


@every_protocol
def test_a_stream_that_is_cut_anywhere_is_no_answer(protocol):
    events = reply(protocol, [("text", "a"), ("call", "b")])
    data = b"".join(events[: -2 if protocol == "chat" else None]).rstrip()
    for end in range(0, len(data), 7):
        assert not isinstance(decode(endpoint(protocol), data[:end])[1], s.StepFinish)


@every_protocol
def test_an_event_that_cannot_be_read_fails_the_reply(protocol):
    outcome = decode(endpoint(protocol), answer(protocol).replace(b'Hi."', b"Hi.", 1))[1]
    assert (outcome.kind, outcome.message[:22]) == ("transient", "The stream was damaged")


@every_protocol
def test_an_error_inside_the_stream_ends_it(protocol):
    writer = WRITERS[protocol](1, 1)
    events, outcome = decode(endpoint(protocol), *writer.start(), *writer.error(), answer(protocol))
    assert (events, outcome) == ([], Failure("transient", "Overloaded"))


@every_protocol
def test_unknown_events_are_passed_over(protocol):
    events, outcome = decode(endpoint(protocol), sse({"type": "novelty", "delta": {"a": 1}}), answer(protocol))
    assert (text_of(events), outcome.reason) == ("Hi.", "done")


@every_protocol
def test_a_call_cut_by_the_output_limit_arrives_as_it_is(protocol):
    writer = WRITERS[protocol](1, 1)
    events, outcome = decode(endpoint(protocol), *writer.call("c", "read", '{"filePath": "a'), *writer.end("length"))
    assert ([call.arguments for call in only(events, s.ToolCall)], outcome.reason) == (['{"filePath": "a'], "length")


@every_protocol
def test_a_call_is_given_before_the_reply_ends(protocol):
    writer = WRITERS[protocol](1, 1)
    events, outcome = decode(endpoint(protocol), *writer.call("a", "read", "{}"), writer.call("b", "read", "{}")[0])
    assert ([call.id for call in only(events, s.ToolCall)], outcome) == (["a"], None)
