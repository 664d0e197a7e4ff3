"""Single records in opencode's shapes. Its times are milliseconds since the epoch."""

import time
import zlib
from base64 import b64decode
from typing import Any
from urllib.parse import unquote_to_bytes

import msgspec

from pawl import __version__
from pawl.core.entries import Stopped
from pawl.core.messages import Reply, Result
from pawl.core.parts import Attachment, Failure, Usage
from pawl.ports import SessionInfo

Json = dict[str, Any]

UNTITLED = "New session - %Y-%m-%dT%H:%M:%S.000Z"  # Clients know a session with no title by this form.
FINISHES = {"length": "length", "refused": "content-filter", "paused": "unknown", "repeating": "unknown"}
NAMED_ERRORS = {
    "interrupted": "MessageAbortedError",
    "too_long": "ContextOverflowError",
    "refused": "ContentFilterError",
}


def given(**fields: object) -> Json:
    """opencode leaves out a field that has no value, and its schemas allow no null there."""
    return {name: value for name, value in fields.items() if value is not None}


def millis(seconds: float) -> int:
    return round(seconds * 1_000_000) // 1000


def digest(text: str) -> str:
    return f"{zlib.crc32(text.encode(errors='replace')):08x}"


def session(info: SessionInfo) -> Json:
    return {
        "id": info.id,
        "slug": info.id[-8:].lower(),
        "projectID": digest(info.directory),
        "directory": info.directory,
        **given(parentID=info.parent),
        "title": info.title or time.strftime(UNTITLED, time.gmtime(info.created)),
        "version": __version__,
        "time": {"created": millis(info.created), "updated": millis(info.updated)},
    }


def model(name: str) -> Json:
    provider, _, id = name.partition("/")
    return {"providerID": provider, "modelID": id}


def tokens(usage: Usage) -> Json:
    """opencode counts reasoning apart from the output."""
    output, cache = max(usage.output - usage.reasoning, 0), {"read": usage.cache_read, "write": usage.cache_write}
    return {"input": usage.input, "output": output, "reasoning": usage.reasoning, "cache": cache}


def step_tokens(usage: Usage) -> Json:
    return {"total": usage.input + usage.output + usage.cache_read + usage.cache_write, **tokens(usage)}


def finish(reply: Reply) -> str:
    return FINISHES.get(reply.finish) or ("tool-calls" if reply.calls else "stop")


def file(attachment: Attachment) -> Json:
    url = f"data:{attachment.mime};base64,{attachment.data}"
    return given(type="file", mime=attachment.mime, filename=attachment.name or None, url=url)


def content_of(url: str) -> bytes:
    """Of a file's `data:` URL. Raises `ValueError`."""
    head, _, body = url.partition(",")
    if not head.startswith("data:"):
        raise ValueError("it is only a link")
    return b64decode(body) if head.endswith(";base64") else unquote_to_bytes(body)


def arguments(text: str) -> Json:
    """Broken ones are shown as none: the call's result says what was wrong with them."""
    try:
        return msgspec.json.decode(text, type=Json)
    except (ValueError, RecursionError):
        return {}


def ended(tool: str, input: Json, result: Result) -> Json:
    """The last state of a call."""
    times = {"start": millis(result.started or result.time), "end": millis(result.time)}
    metadata = result.details
    if result.outcome != "ok":
        metadata = {**metadata, "outcome": result.outcome, "title": result.title}  # opencode has no field for these.
        if result.outcome == "interrupted":
            metadata["interrupted"] = True
        return {"status": "error", "input": input, "error": result.output, "metadata": metadata, "time": times}
    if tool == "bash":  # Clients show this copy of the output, and the details hold only its end.
        metadata = {**metadata, "output": result.output.removesuffix("[Exit code 0.]")}
    shown = {"output": result.output, "title": result.title, "metadata": metadata}
    return {"status": "completed", "input": input, **shown, "time": times}


def error(stopped: Stopped, failure: Failure | None) -> Json:
    """A stop that opencode has no name for carries pawl's own as its `ref`."""
    data: Json = {"message": stopped.text or "Interrupted."}
    if stopped.reason in NAMED_ERRORS:
        return {"name": NAMED_ERRORS[stopped.reason], "data": data}
    if stopped.reason == "error" and failure:
        about = given(statusCode=failure.status or None, isRetryable=failure.kind == "transient")
        return {"name": "APIError", "data": data | about}
    return {"name": "UnknownError", "data": {**data, "ref": stopped.reason}}
