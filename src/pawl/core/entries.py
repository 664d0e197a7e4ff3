"""The journal's entries. They are the stored format: a field can be added with a default, and none can be renamed."""

from typing import Literal

from pawl.core.loops import Trail
from pawl.core.messages import Message, Note, Prompt, Reply, Result, Timed
from pawl.core.parts import Failure, ToolSpec, Usage, Value

StopReason = Literal[
    "done",
    "empty",
    "refused",
    "error",
    "too_long",
    "blocked",
    "loop",
    "output_limit",
    "max_steps",
    "max_cost",
    "max_time",
    "interrupted",
]


class Brief(Timed, frozen=True, tag="brief"):
    """The system prompt and the tools. Frozen, so that each request extends the last."""

    system: str
    tools: tuple[ToolSpec, ...] = ()


class Queued(Timed, frozen=True, tag="queued"):
    """A prompt sent during a run. It joins at the next step or, as a follow-up, when the turn is done."""

    prompt: Prompt
    follow_up: bool = False


class Withdrawn(Timed, frozen=True, tag="withdrawn"):
    """A queued prompt will not be sent."""

    prompt: Prompt


class Started(Timed, frozen=True, tag="started"):
    """The intent to start a write. It is on disk before the write starts, so the write is never started again."""

    key: str
    mark: str | None = None  # The snapshot from just before it.


class FileChange(Value, frozen=True):
    """One file's state before and after, as the snapshots name them. None means that there was no file."""

    path: str
    before: str | None
    after: str | None


class Changed(Timed, frozen=True, tag="changed"):
    """The files that one call changed. `skipped` are files or folders that snapshots could not cover."""

    key: str
    files: tuple[FileChange, ...] = ()
    skipped: tuple[str, ...] = ()
    certain: bool = True  # False when found after a crash: the user may have made some of these.


class Settled(Timed, frozen=True, tag="settled"):
    """The step is over, and each of its calls has a result."""

    step: int


class Failed(Timed, frozen=True, tag="failed"):
    """A request gave no reply. `window` is the size that the model was believed to have."""

    failure: Failure
    model: str = ""
    window: int = 0
    started: float = 0.0


class Switched(Timed, frozen=True, tag="switched"):
    """The session goes on with another model."""

    model: str


class Todo(Value, frozen=True):
    content: str
    status: Literal["pending", "in_progress", "completed", "cancelled"] = "pending"
    priority: Literal["high", "medium", "low"] = "medium"


class Planned(Timed, frozen=True, tag="planned"):
    """The whole to-do list."""

    todos: tuple[Todo, ...]


class Run(Value, frozen=True):
    """What has gone wrong since the user last spoke, or the session last stopped."""

    failure: Failure | None = None  # Of the last request, until something is done about it.
    failures: tuple[str, ...] = ()  # The kinds of this step's failures.
    compactions: int = 0  # Since the last reply.
    empty: int = 0
    unfinished: int = 0  # Replies in a row that the provider cut or paused.
    babbling: int = 0  # Replies that repeated themselves.
    halt: StopReason | None = None
    trail: Trail = Trail()


class Facts(Value, frozen=True):
    """Everything that a session knows besides its history."""

    brief: Brief = Brief("")
    model: str = ""
    agent: str = ""
    steps: int = 0
    busy: bool = False
    queue: tuple[Queued, ...] = ()
    todos: tuple[Todo, ...] = ()
    files: tuple[str, ...] = ()
    unscanned: tuple[Started, ...] = ()  # Writes whose changes are not recorded yet.
    summary: str = ""  # The latest one.
    archives: tuple[str, ...] = ()  # Files of the user's oldest messages.
    windows: dict[str, int] = {}  # Real limits, as refusals have named them.
    usage: dict[str, Usage] = {}  # By model.
    run: Run = Run()
    guessed_window: int = 0  # From a refusal that named no limit. It may be wrong, so it ends with the run.


class Compacted(Timed, frozen=True, tag="compacted"):
    """A shorter history. It holds the facts too, so a session opens from here without reading what came before."""

    history: tuple[Message, ...]
    facts: Facts
    tokens_before: int
    tokens: int
    summary: str = ""  # Empty when old output was cleared instead.
    usage: Usage = Usage()
    started: float = 0.0
    reason: str = ""  # The verdict's.


class Stopped(Timed, frozen=True, tag="stopped"):
    """The end of a run. `text` is the answer when the reason is "done", and otherwise says what happened."""

    reason: StopReason
    text: str = ""


class Undone(Timed, frozen=True, tag="undone"):
    """Takes back the newest turn."""


class Redone(Timed, frozen=True, tag="redone"):
    """Brings back the turn that was last taken back."""


Entry = (
    Brief
    | Prompt
    | Queued
    | Withdrawn
    | Note
    | Reply
    | Started
    | Result
    | Changed
    | Settled
    | Failed
    | Switched
    | Planned
    | Compacted
    | Stopped
    | Undone
    | Redone
)
