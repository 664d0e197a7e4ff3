"""What a provider's error means. Its words are asked first, because statuses mislead."""

import re
import time
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from pawl.core.parts import Failure, FailureKind
from pawl.core.retry import LONGEST_HINT

MAX_MESSAGE = 600
NO_REASON = "No reason was given."
SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3_600}

# The first match decides.
SIGNS: tuple[tuple[FailureKind, str], ...] = (
    (
        "quota",
        r"insufficient_quota|credit_balance_exhausted|spend_limit|usage_limit_(exceeded|reached)"
        r"|billing_(error|not_active)|exceeded_current_quota_error|insufficient balance|credit balance is too low"
        r"|specified api usage limits|^code: (1113|130[89]|131[01])$|^quotaid: \S*perday|free-models-per-day",
    ),
    ("overflow", r"request too large.*per min"),  # No wait makes room for it.
    ("transient", r"rate.?limit|too.many.requests|too many tokens, please wait|throttl|tool_use_failed"),
    (
        "attachment",
        r"image.{0,60}(exceed|too.large)|too many (images|pdf pages)|maximum of \d+ pdf pages|media_processing_failed",
    ),
    (
        "overflow",
        r"(prompt|input) (is )?too long|request_too_large|context.(length|window|size).exceeded|context.?shift"
        r"|exceed\w*.{0,30}context.(window|size|length|limit)|max(imum)? (context|model|prompt) length|max_model_len"
        r"|input token count.*exceeds|tokens exceeds maximum length|reduce the length of the messages"
        r"|prompt exceeds max length|exceeded model token limit|greater than the context length"
        r"|context (window exceeds|size has been exceeded|length of only)|prompt token count of \d+ exceeds",
    ),
    (
        "auth",
        r"authentication_error|invalid.api.key|api key not valid|incorrect api key|invalid x-api-key|api_key_invalid",
    ),
    ("transient", r"overloaded|request_body_timeout|^(type|code): (api_error|timeout_error|server_error)$"),
)
LIMITS = (  # Where an overflow names the window.
    r"\bn_ctx: (\d+)",
    r"> (\d+) maximum",
    r"context limit: \d+ \+ \d+ > (\d+)",
    r"(?:context|model|prompt) length (?:is |of |is only |of only |\()(\d+)",
    r"with (\d+) maximum context",
    r"(?:tokens allowed|context size|max_model_len)(?: \(|=)(\d+)",
    r"(?:model token limit:|(?:configured|exceeds the) limit of|\(tpm\): limit) (\d+)",
)
# Inside a stream there is no status. An error is then taken for the server's fault, unless its code blames the request.
REFUSAL = (
    r"invalid_request|^(type|code): (invalid_|unsupported_|image_|empty_image|data_residency|\w*policy"
    r"|permission_error|not_found_error)"
)


def classify(error: Any, status: int | None = None, headers: Mapping[str, str] | None = None) -> Failure:
    """`error` is a body, as text or decoded. With no status, it came inside a stream."""
    facts, headers = list(_facts("message", error)), headers or {}
    words = "\n".join(f"{key}: {value[:2_000]}" for key, value in facts).lower()
    kind, wait = _kind(words, status or _stated_status(words)), _wait(headers, words)
    if kind in ("transient", "fatal") and (advice := headers.get("x-should-retry")) in ("true", "false"):
        kind = "transient" if advice == "true" else "fatal"
    if kind == "transient" and wait and wait > LONGEST_HINT:
        kind = "quota"
    return Failure(kind, _message(facts), status, wait, _limit(words) if kind == "overflow" else None)


def _stated_status(words: str) -> int:
    if stated := re.search(r"^(?:code|status|status_code): ([45]\d\d)$", words, re.MULTILINE):
        return int(stated[1])
    return 400 if re.search(REFUSAL, words, re.MULTILINE) else 500


def _kind(words: str, status: int) -> FailureKind:
    if status == 402:
        return "quota"
    kind = next((kind for kind, sign in SIGNS if re.search(sign, words, re.MULTILINE)), None)
    if kind == "overflow" and status == 429 and "request too large" not in words:
        return "transient"
    return kind or _by_status(status)


def _by_status(status: int) -> FailureKind:
    if status in (401, 403):
        return "auth"
    if status == 413:
        return "overflow"
    return "transient" if status in (408, 409, 425, 429) or status >= 500 else "fatal"


def _facts(key: str, value: Any, depth: int = 0) -> Iterator[tuple[str, str]]:
    """Every scalar with its key. Gateways nest an error in lists, objects and JSON strings."""
    if depth > 12 or key in ("failed_generation", "input"):  # These hold the model's words or ours.
        return
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            value = msgspec.json.decode(value)
        except (ValueError, RecursionError):
            yield key, value
            return
    if isinstance(value, dict):
        for name, inner in list(value.items())[:50]:
            yield from _facts(name, inner, depth + 1)
    elif isinstance(value, list):
        for inner in value[:10]:
            yield from _facts(key, inner, depth + 1)
    elif value is not None:
        yield key, str(value)


def _message(facts: list[tuple[str, str]]) -> str:
    said = [value for key, value in facts if key.lower() in ("message", "error", "detail", "msg", "raw")]
    text = ": ".join(dict.fromkeys(said or [value for key, value in facts if key in ("type", "code")]))[:20_000]
    if text.lstrip().startswith("<"):
        title = re.search(r"<title>([^<]*)", text, re.IGNORECASE)
        text = title[1] if title else re.sub(r"<[^<>]*>", " ", text)
    words = "".join(char if char.isprintable() else " " for char in text).split()
    text = " ".join(words)
    # Cut between words, so that no half of a key escapes redaction.
    return (text if len(text) <= MAX_MESSAGE else text[:MAX_MESSAGE].rpartition(" ")[0] + " ...") or NO_REASON


def _limit(words: str) -> int | None:
    plain = re.sub(r"(?<=\d),(?=\d{3})", "", words)
    found = (re.search(pattern, plain, re.MULTILINE) for pattern in LIMITS)
    return next((int(match[1]) for match in found if match and 256 <= int(match[1]) < 10**9), None)


def _wait(headers: Mapping[str, str], words: str) -> float | None:
    """Seconds, from the first place that gives more than none."""
    after = headers.get("retry-after", "")
    waits = (_number(headers.get("retry-after-ms", "")) / 1_000, _number(after), _until(after), _worded_wait(words))
    return next((min(wait, 1e8) for wait in waits if wait > 0), None)


def _worded_wait(words: str) -> float:
    if hint := re.search(r"(?:^retrydelay:|(?:try again|retry) (?:in|after)) ((?:[\d.]+ ?(?:ms|[hms]))+)", words, re.M):
        return sum(_number(amount) * SECONDS[unit] for amount, unit in re.findall(r"([\d.]+) ?(ms|[hms])", hint[1]))
    reset = re.search(r"^resets_in_seconds: (\d+)", words, re.MULTILINE)
    return _number(reset[1]) if reset else 0.0


def _number(text: str) -> float:
    return float(text) if re.fullmatch(r"\d{1,12}(\.\d+)?", text, re.ASCII) else 0.0


def _until(date: str) -> float:
    if not date:
        return 0.0
    from email.utils import mktime_tz, parsedate_tz

    try:
        return mktime_tz(parsed) - time.time() if (parsed := parsedate_tz(date)) else 0.0
    except (ValueError, OverflowError):
        return 0.0
