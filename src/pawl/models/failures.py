"""What a provider's error means. Its words are asked first, because statuses mislead."""

import re
import time
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from pawl.core.messages import Step, attachments_in
from pawl.core.parts import Failure, FailureKind, Reasoning
from pawl.core.retry import LONGEST_HINT
from pawl.models.endpoint import Endpoint, header_secrets
from pawl.models.urls import shown
from pawl.ports import Request

MAX_MESSAGE = 600
LARGE_REQUEST = 32_000  # Bytes.
NO_REASON = "No reason was given."

# The first match decides.
SIGNS: tuple[tuple[FailureKind, str], ...] = (
    (
        "quota",
        r"insufficient_quota|credit_balance_exhausted|spend_limit|usage_limit_(exceeded|reached)|billing_error"
        r"|exceeded_current_quota_error|insufficient balance|credit balance is too low|specified api usage limits"
        r"|^code: (1113|130[89]|131[01])$|^quotaid: \S*perday|free-models-per-day",
    ),
    ("overflow", r"request too large.*per min"),  # No wait makes room for it.
    ("transient", r"rate.?limit|too.many.requests|too many tokens, please wait|throttl|tool_use_failed"),
    ("attachment", r"image.{0,60}(exceed|too large)|too many (images|pdf pages)|maximum of \d+ pdf pages"),
    (
        "overflow",
        r"(prompt|input) (is )?too long|request_too_large|context.(length|window|size).exceeded|context.?shift"
        r"|exceed\w*.{0,30}context.(window|size|length|limit)|max(imum)? (context|model|prompt) length|max_model_len"
        r"|input token count.*exceeds|tokens exceeds maximum length|reduce the length of the messages"
        r"|prompt exceeds max length|exceeded model token limit|greater than the context length"
        r"|context (window exceeds|size has been exceeded)",
    ),
    (
        "auth",
        r"authentication_error|invalid.api.key|api key not valid|incorrect api key|invalid x-api-key|api_key_invalid",
    ),
    (
        "transient",
        r"overloaded|^(type|code): (api_error|timeout_error|server_error)$",
    ),
)
LIMITS = (
    r"^n_ctx: (\d+)",
    r"> (\d+) maximum",
    r"context limit: \d+ \+ \d+ > (\d+)",
    r"(?:context|model|prompt) length (?:is |of |is only |of only |\()(\d+)",
    r"with (\d+) maximum context",
    r"(?:tokens allowed|context size|max_model_len) \((\d+)",
    r"(?:model token limit:|configured limit of|\(tpm\): limit) (\d+)",
)
REFUSED_REASONING = r"signature|encrypted.content|thinking.{0,20}block|'reasoning'|item with id"
REFUSED_ATTACHMENT = r"image|\bpdf\b|vision|multimodal|media.type|unsupported_file|file.data|file type|document"
UNKNOWN_MODEL = (
    r"model_not_found|^model: |\bmodels?\b.{0,120}(not (exist|found)|is invalid)|(invalid|unknown|valid) model"
)


def classify(error: Any, status: int | None = None, headers: Mapping[str, str] | None = None) -> Failure:
    """`error` is a body, as text or decoded. With no status, it came inside a stream."""
    facts = list(_facts("message", error))
    words = "\n".join(f"{key}: {value[:2_000]}" for key, value in facts).lower()
    stated = re.search(r"^(?:code|status|status_code): ([45]\d\d)$", words, re.MULTILINE)
    code = status or (int(stated[1]) if stated else 400 if "invalid_request" in words else 500)
    kind = next((kind for kind, sign in SIGNS if re.search(sign, words, re.MULTILINE)), None)
    if kind == "overflow" and code == 429 and "request too large" not in words:
        kind = "transient"
    headers = headers or {}
    kind = "quota" if code == 402 else kind or _by_status(code)
    if kind in ("transient", "fatal") and (advice := headers.get("x-should-retry")) in ("true", "false"):
        kind = "transient" if advice == "true" else "fatal"
    wait = _wait(headers, words)
    if kind == "transient" and wait and wait > LONGEST_HINT:
        kind = "quota"
    return Failure(kind, _message(facts), status, wait, _limit(words) if kind == "overflow" else None)


def explain(failure: Failure, endpoint: Endpoint, url: str, request: Request, size: int) -> Failure:
    """Weighs a failure against the request that met it, and words it for the user, with the remedy."""
    kind, words, attachments = failure.kind, failure.message.lower(), attachments_in(request.history)
    if kind in ("fatal", "attachment") or (kind == "transient" and failure.status == 500):
        if re.search(REFUSED_REASONING, words) and _has_signatures(request):
            kind = "reasoning"
        elif re.search(REFUSED_ATTACHMENT, words) and attachments:
            kind = "attachment"
        elif failure.status == 400 and words in (NO_REASON.lower(), "bad request") and size > LARGE_REQUEST:
            kind = "overflow"  # Some servers say no more than that.
        elif kind == "attachment":
            kind = "fatal"
    elif kind == "overflow" and failure.status == 413 and not failure.limit:
        # A limit on bytes. Attachments are many bytes and few tokens, so a compaction would keep them.
        kind = "attachment" if sum(len(one.data) for one in attachments) > size // 2 else kind
    failure = replace(failure, kind=kind)
    status = f" (HTTP {failure.status})" if failure.status else ""
    cause = failure.message if failure.message.endswith((".", "?", "!")) else f"{failure.message}."
    message = f"{endpoint.name}{status}: {cause} {_remedy(failure, endpoint, url)}"
    return replace(failure, message=redact(message.rstrip(), endpoint))


def is_unknown_model(failure: Failure) -> bool:
    return failure.kind == "fatal" and bool(re.search(UNKNOWN_MODEL, failure.message.lower()))


def redact(text: str, endpoint: Endpoint) -> str:
    """Providers echo keys. A very short one is a placeholder, and to hide it would only garble the text."""
    for secret in header_secrets(endpoint.all_headers):
        if len(secret) >= 8:
            text = text.replace(secret, "[key]")
    return text


def _remedy(failure: Failure, endpoint: Endpoint, url: str) -> str:
    if failure.kind == "auth":
        return f"Check the key in {endpoint.key_source}." if endpoint.key else f"Set a key in {endpoint.key_source}."
    if failure.kind == "quota":
        if failure.retry_after:
            reset = time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(time.time() + failure.retry_after))
            return f"The limit resets at {reset}. Continue then, or choose another model."
        return "Add credit or raise the limit with the provider, or choose another model."
    if failure.kind == "attachment":
        return "The session goes on without its images and PDFs."
    if is_unknown_model(failure):
        return f"Check the model's name: {shown(url)} does not know {endpoint.id!r}."
    if failure.kind == "unreachable" or failure.status in (404, 405, *range(300, 400)):
        running = "that the server is running, and " if endpoint.local else ""
        return f"Check {running}the address in {endpoint.base_source}: the request went to {shown(url)}."
    if failure.kind == "fatal" and re.search(r"max_(completion_|output_)?tokens", failure.message):
        return "Set the model's limit.output in the config."
    return ""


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
    after = headers.get("retry-after", "")
    hint = re.search(r"(?:^retrydelay:|(?:try again|retry) (?:in|after)) ((?:[\d.]+ ?(?:ms|[hms]))+)", words, re.M)
    units = {"ms": 0.001, "s": 1, "m": 60, "h": 3_600}
    waits = (
        _number(headers.get("retry-after-ms", "")) / 1_000,
        _number(after) or _until(after),
        sum(_number(n) * units[unit] for n, unit in re.findall(r"([\d.]+) ?(ms|[hms])", hint[1])) if hint else 0,
        _number(next(iter(re.findall(r"^resets_in_seconds: (\d+)", words, re.MULTILINE)), "")),
    )
    return next((min(wait, 1e8) for wait in waits if wait > 0), None)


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


def _has_signatures(request: Request) -> bool:
    steps = (message for message in request.history if isinstance(message, Step))
    return any(isinstance(part, Reasoning) and part.signed for step in steps for part in step.reply.parts)
