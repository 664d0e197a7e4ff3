"""A failure beside the request that met it: what is to blame, and what the user can do."""

import re
import time

from msgspec.structs import replace

from pawl.core.messages import Step, attachments_in
from pawl.core.parts import Failure, FailureKind, Reasoning
from pawl.models.endpoint import Endpoint
from pawl.models.failures import NO_REASON
from pawl.models.urls import shown
from pawl.ports import Request

LARGE_REQUEST = 32_000  # Bytes.
REFUSED_REASONING = r"signature|encrypted.content|thinking.{0,20}block|'reasoning'|item with id"
REFUSED_ATTACHMENT = (
    r"image|\bpdf\b|vision|multimodal|media.type|\bfile\b|_file|file_data|document"
    r"|content.?part|content\[|content\W* (must|should) be a string|invalid message format"
)
UNKNOWN_MODEL = (
    r"model_not_found|^model: |\bmodels?\b.{0,120}(not (exist|found)|is invalid)|(invalid|unknown|valid) model"
)


def explain(failure: Failure, endpoint: Endpoint, url: str, request: Request, size: int) -> Failure:
    """The failure as the user is told it. `size` is that of the request's body."""
    failure = replace(failure, kind=_blame(failure, request, size))
    status = f" (HTTP {failure.status})" if failure.status else ""
    cause = endpoint.mask(failure.message if failure.message.endswith((".", "?", "!")) else f"{failure.message}.")
    return replace(failure, message=f"{endpoint.name}{status}: {cause} {_remedy(failure, endpoint, url)}".rstrip())


def is_unknown_model(failure: Failure) -> bool:
    return failure.kind == "fatal" and bool(re.search(UNKNOWN_MODEL, failure.message.lower()))


def _blame(failure: Failure, request: Request, size: int) -> FailureKind:
    """Only what the history holds can be at fault."""
    kind, words, attachments = failure.kind, failure.message.lower(), attachments_in(request.history)
    if kind == "overflow" and failure.status == 413 and not failure.limit:
        # A limit on bytes. Attachments are many bytes and few tokens, so a compaction would keep them.
        return "attachment" if sum(len(one.data) for one in attachments) > size // 2 else kind
    if kind not in ("fatal", "attachment") and (kind, failure.status) != ("transient", 500):
        return kind
    if re.search(REFUSED_REASONING, words) and _has_signatures(request):
        return "reasoning"
    if attachments and (kind == "attachment" or re.search(REFUSED_ATTACHMENT, words)):
        return "attachment"
    if failure.status == 400 and words in (NO_REASON.lower(), "bad request") and size > LARGE_REQUEST:
        return "overflow"  # Some servers say no more than that.
    return "fatal" if kind == "attachment" else kind


def _has_signatures(request: Request) -> bool:
    steps = (message for message in request.history if isinstance(message, Step))
    return any(isinstance(part, Reasoning) and part.signed for step in steps for part in step.reply.parts)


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
