"""What an import reads of opencode's export. Fields and kinds of part that are not named here are passed over."""

import json
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta, Struct, field

from pawl.core.entries import Stopped, StopReason
from pawl.core.errors import PawlError
from pawl.core.parts import Usage
from pawl.faces.opencode.shapes import NAMED_ERRORS

Millis = Annotated[float, Meta(ge=0, lt=10**13)]
Count = Annotated[float, Meta(gt=-(10**12), lt=10**12)]  # Some providers' sums come out below zero.


class Times(Struct):
    created: Millis = 0
    completed: Millis = 0
    start: Millis = 0
    end: Millis = 0
    compacted: Millis = 0


class Cache(Struct):
    read: Count = 0
    write: Count = 0


class Tokens(Struct):
    input: Count = 0
    output: Count = 0
    reasoning: Count = 0
    cache: Cache = field(default_factory=Cache)


class File(Struct):
    url: str = ""
    mime: str = ""
    filename: str = ""


class State(Struct):
    status: str = "pending"
    input: Any = None
    output: str = ""
    error: str = ""
    title: str = ""
    metadata: dict[str, Any] | None = None
    attachments: list[File] = []
    time: Times = field(default_factory=Times)


class Spending(Struct, kw_only=True):
    cost: Count = 0
    tokens: Tokens = field(default_factory=Tokens)

    @property
    def usage(self) -> Usage:
        tokens, cache = self.tokens, self.tokens.cache
        counts = (tokens.input, tokens.output + tokens.reasoning, tokens.reasoning, cache.read, cache.write)
        input, output, reasoning, read, write = (max(int(count), 0) for count in counts)
        return Usage(input, output, reasoning, read, write, cost=self.cost if self.cost > 0 else None)


class Part(Spending, kw_only=True, rename={"call_id": "callID"}):
    type: str
    id: str = ""
    text: str = ""
    prompt: str = ""
    synthetic: bool = False
    ignored: bool = False
    call_id: str = ""
    tool: str = ""
    state: State = field(default_factory=State)
    metadata: dict[str, Any] | None = None
    url: str = ""
    mime: str = ""
    filename: str = ""


class Error(Struct):
    name: str = ""
    data: dict[str, Any] = {}

    @property
    def stop(self) -> Stopped:
        names = (self.name, self.data.get("ref"))
        reasons = (reason for reason in get_args(StopReason) if NAMED_ERRORS.get(reason, reason) in names)
        return Stopped(next(reasons, "error"), str(self.data.get("message", self.name)))


class Info(Spending, rename={"provider": "providerID", "model_id": "modelID"}):
    role: Literal["user", "assistant"]
    id: str = ""
    agent: str = ""
    provider: str = ""
    model_id: str = ""
    summary: Any = None  # True marks an assistant's message as a compaction's. A user's has other uses for it.
    finish: str | None = None
    error: Error | None = None
    time: Times = field(default_factory=Times)


class Message(Struct):
    info: Info
    parts: list[Part] = []


class Revert(Struct):
    message: str = field(name="messageID")


class Session(Struct, rename={"parent": "parentID"}):
    id: Annotated[str, Meta(pattern=r"\Ases_[A-Za-z0-9_-]{1,100}\Z")]  # It names files.
    title: str = ""
    parent: str | None = None
    revert: Revert | None = None


class Document(Struct):
    info: Session
    messages: list[Message]


def parse(data: bytes, name: str) -> Document:
    remedy = "Make one with `pawl export > FILE` or `opencode export ID > FILE`."
    try:
        # By way of `json`, which takes a BOM, UTF-16 and the halves of characters that JavaScript leaves at a cut.
        clean = json.dumps(json.loads(data), ensure_ascii=False).encode(errors="replace")
        return msgspec.json.decode(clean, type=Document)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise PawlError(f"{name} is not whole JSON ({error.msg}: {place}). {remedy}") from None
    except (ValueError, RecursionError) as error:
        raise PawlError(f"{name} is not an exported session: {error}. {remedy}") from None
