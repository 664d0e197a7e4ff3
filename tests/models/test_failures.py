import json
import time
from email.utils import formatdate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pawl.core.messages import Prompt, Reply, Step
from pawl.core.parts import Attachment, Reasoning
from pawl.models.failures import classify
from pawl.models.remedies import explain
from tests.models.support import KEY, endpoint, request


def error(message, **fields):
    return json.dumps({"error": {"message": message, **fields}})


@pytest.mark.parametrize(
    ("status", "body", "kind", "limit"),
    [
        (400, error("prompt is too long: 210000 tokens > 200000 maximum"), "overflow", 200_000),
        (
            400,
            error("input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000"),
            "overflow",
            200_000,
        ),
        (400, error("This model's maximum context length is 65,536 tokens."), "overflow", 65_536),
        (400, error("too big", type="exceed_context_size_error", n_ctx=8192), "overflow", 8_192),
        (
            400,
            error("Prompt contains 9 tokens, too large for model with 32768 maximum context length"),
            "overflow",
            32_768,
        ),
        (
            400,
            "[" + error("The input token count (9) exceeds the maximum number of tokens allowed (4096).") + "]",
            "overflow",
            4_096,
        ),
        (
            400,
            error("Provider returned error", metadata={"raw": error("exceeded model token limit: 9000")}),
            "overflow",
            9_000,
        ),
        (
            429,
            error("Request too large for m on tokens per min (TPM): Limit 6000", code="rate_limit_exceeded"),
            "overflow",
            6_000,
        ),
        (500, "context shift is disabled", "overflow", None),
        (413, "<html><title>Entity Too Large</title></html>", "overflow", None),
        (None, error("Too long.", code="context_length_exceeded"), "overflow", None),
        (400, '{"message": "Too many tokens, please wait before trying again."}', "transient", None),
        (429, error("You exceeded your current quota, please check your plan."), "transient", None),
        (429, error("You exceeded your current quota.", type="insufficient_quota"), "quota", None),
        (
            429,
            error("Limit.", type="rate_limit_error", details={"error_code": "enforced_spend_limit_reached"}),
            "quota",
            None,
        ),
        (429, error("Limit.", details=[{"violations": [{"quotaId": "RequestsPerDayPerProject"}]}]), "quota", None),
        (429, error("余额不足", code="1113"), "quota", None),
        (400, error("Your credit balance is too low."), "quota", None),
        (402, "", "quota", None),
        (400, error("API key not valid."), "auth", None),
        (403, "Forbidden", "auth", None),
        (400, error("Bad call.", code="tool_use_failed", failed_generation="prompt is too long"), "transient", None),
        (529, error("Overloaded", type="overloaded_error"), "transient", None),
        (502, "", "transient", None),
        (422, '{"detail": [{"msg": "Extra inputs", "input": "the rate limit"}]}', "fatal", None),
        (None, error("Something new."), "transient", None),
        (None, error("Bad.", type="invalid_request_error"), "fatal", None),
        *(
            (None, error("No.", code=code), "fatal", None)
            for code in ("invalid_prompt", "bio_policy", "misalignment_policy_violation", "data_residency_mismatch")
        ),
        (None, error("No.", type="permission_error"), "fatal", None),
        (None, error("No.", code="image_file_too_large"), "attachment", None),
        (None, error("No.", code="vector_store_timeout"), "transient", None),
        (429, error("Your account is not active.", code="billing_not_active"), "quota", None),
        (400, error("Slow.", details={"error_code": "request_body_timeout"}), "transient", None),
        (None, error("greater than the context length (n_keep: 5746 >= n_ctx: 4096)."), "overflow", 4_096),
        (400, error("The model is loaded with context length of only 4096 tokens."), "overflow", 4_096),
        (400, error("max_tokens=32000 cannot be greater than max_model_len=8192."), "overflow", 8_192),
        (400, error("prompt token count of 130000 exceeds the limit of 128000"), "overflow", 128_000),
    ],
)
def test_kinds(status, body, kind, limit):
    failure = classify(body, status)
    assert (failure.kind, failure.limit) == (kind, limit)


@pytest.mark.parametrize(
    ("headers", "body", "seconds"),
    [
        ({"retry-after-ms": "1500", "retry-after": "9"}, "", 1.5),
        ({"retry-after-ms": "0", "retry-after": "0.5"}, "", 0.5),
        ({"retry-after": "soon"}, "", None),
        ({"retry-after": "nan"}, "", None),
        ({"retry-after": "Mon, 01 Jan 2001 00:00:00 GMT"}, "", None),
        ({}, error("Slow down.", details=[{"retryDelay": "48s"}]), 48),
        ({}, error("Please try again in 1m2.5s."), 62.5),
        ({}, error("Please try again in 20ms."), 0.02),
    ],
)
def test_waits(headers, body, seconds):
    assert classify(body, 429, headers).retry_after == seconds


def explained(body, status=400, *history, headers=None, size=100):
    return explain(classify(body, status, headers), endpoint(), "http://u:pw@host/v1?key=x", request(*history), size)


def test_a_limit_that_lifts_tomorrow_is_a_spent_quota_with_its_time():
    failure = explained("", 429, headers={"retry-after": formatdate(time.time() + 86_400, usegmt=True)})
    assert (failure.kind, round(failure.retry_after / 3_600)) == ("quota", 24)
    assert "The limit resets at 2" in failure.message


def test_the_server_can_overrule_the_status():
    assert classify("", 500, {"x-should-retry": "false"}).kind == "fatal"
    assert classify("", 400, {"x-should-retry": "true"}).kind == "transient"


def test_only_what_the_history_holds_can_be_blamed():
    signed = Step(Reply(1, "p/m", "chat", (Reasoning("", {}, True),)))
    pictured = Prompt("", (Attachment("image/png", ""),))
    signature, image = error("Invalid `signature` in `thinking` block"), error("image exceeds 5 MB maximum")
    assert [explained(signature, 400, message).kind for message in (signed, pictured)] == ["reasoning", "fatal"]
    assert [explained(image, 400, message).kind for message in (signed, pictured)] == ["fatal", "attachment"]


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (400, error("invalid message format")),
        (400, error("unsupported content[].type")),
        (400, error("Invalid content part type: file")),
        (400, error("messages[1].content must be a string")),
        (400, error("Invalid value: file. Supported values are: 'text'")),
        (400, error("Corrupt.", details={"error_code": "media_processing_failed"})),
        (404, error("No endpoints found that support image input")),
        (500, error("image input is not supported")),
        (None, error("Invalid image.", code="invalid_image")),
    ],
)
def test_the_ways_in_which_servers_refuse_an_attachment(status, body):
    assert explained(body, status, Prompt("", (Attachment("application/pdf", ""),))).kind == "attachment"


def test_a_large_request_that_is_refused_for_no_reason_is_too_long():
    assert [explained("", size=size).kind for size in (2_000, 200_000)] == ["fatal", "overflow"]


def test_messages_name_the_remedy_and_no_secret():
    assert explained(error(f"Bad key: {KEY}\x1b[2J"), 401).message == (
        "p/m (HTTP 401): Bad key: [key hidden] [2J. Check the key in the provider's apiKey."
    )
    assert explained(error("model: m"), 404).message.endswith(
        "Check the model's name: http://host/v1 does not know 'm'."
    )
    assert explained("<html><title>Gone</title><p>Long", 404).message == (
        "p/m (HTTP 404): Gone. Check the address in the provider's baseURL: the request went to http://host/v1."
    )


@pytest.mark.parametrize(
    ("key", "said", "shown"),
    [
        ("sk-1234", "Received API Key = sk-1234, unknown", "Received API Key = [key hidden], unknown"),
        ("swordfish", "Bad header 'Bearer swordfish'", "Bad header 'Bearer [key hidden]'"),
        ("m", "No model is named so", "No model is named so"),
        ("none", "tool_choice must be none", "tool_choice must be none"),
        ("ollama", "Try `ollama pull`", "Try `ollama pull`"),
    ],
)
def test_a_short_key_is_masked_in_a_servers_words_and_a_stand_in_is_not(key, said, shown):
    failure = explain(classify(error(said), 400), endpoint(key=key), "http://host", request(), 100)
    assert failure.message == f"p/m (HTTP 400): {shown}."


@given(st.text(), st.none() | st.integers(300, 599), st.text())
def test_any_body_is_classified(body, status, wait):
    assert explained(body, status, headers={"retry-after": wait}).message
