"""The strictest provider there could be: it takes a request only if all three protocols would."""

from zlib import crc32

import msgspec

from gauntlet.history import Request
from pawl import Step
from pawl.core.compaction import render
from pawl.core.parts import Reasoning
from pawl.models import anthropic, chat, responses
from pawl.models.endpoint import Endpoint

ENCODERS = {"anthropic": anthropic.Encoder, "chat": chat.Encoder, "responses": responses.Encoder}


def seal(history, model):
    """A signature that binds everything before it, as current Claude models' do."""
    return f"{model} {crc32(render(history).encode())}"


def violation(request, model):
    for protocol, make in ENCODERS.items():
        encoder = make(Endpoint(*model.split("/"), protocol, "http://localhost", id="model"))
        body = encoder.body(request)
        if problem := Request(protocol, body, 0).violation():
            return f"{protocol}: {problem}"
        if body != encoder.body(msgspec.structs.replace(request, memo={})):
            return f"{protocol}: the history changed under a memo that was kept"
    for at, step in enumerate(request.history):
        for part in step.reply.parts if isinstance(step, Step) else ():
            signed = isinstance(part, Reasoning) and part.signed
            if signed and part.native["signature"] != seal(request.history[:at], model):
                return "a signature is bound to a different conversation"
    return None
