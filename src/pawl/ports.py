"""The protocols through which the runtime meets models, tools, storage, rules and people."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Sequence
from typing import Any, Literal, Protocol

from msgspec import Struct

from pawl.core.calls import Effect
from pawl.core.enquiry import Enquiry
from pawl.core.entries import Changed, Entry, FileChange
from pawl.core.messages import Message
from pawl.core.parts import Attachment, ToolSpec, Usage, Value
from pawl.core.permissions import Answer, Need, Question, Ruling
from pawl.core.stream import StreamEvent
from pawl.core.transcript import Transcript
from pawl.core.verdict import Stop
from pawl.core.window import RESULT_BYTES, Window


class Request(Struct, frozen=True):
    system: str
    tools: Sequence[ToolSpec]
    history: Sequence[Message]
    max_output: int
    session: str = ""
    trace: bool = False
    # A model's scratch space, for encoding each message only once. For as long as the same dict is passed, each
    # history extends the one before.
    memo: dict[str, Any] = {}


class Model(Protocol):
    name: str  # "provider/model"

    async def window(self) -> Window:
        """Called before every request, so an answer that takes I/O is kept."""

    def stream(self, request: Request) -> AsyncGenerator[StreamEvent, None]:
        """Makes one attempt. A failure is a `StreamError`, and closing the generator ends the request."""

    def price(self, usage: Usage) -> float | None:
        """Dollars, if known. It may be slow the first time."""


class Output(Value, frozen=True):
    """What a tool gives back. `text` and `attachments` are for the model, and `details` (JSON) for people."""

    text: str
    details: dict[str, Any] = {}
    attachments: tuple[Attachment, ...] = ()
    failed: bool = False
    halt: Literal["rejected", "looped"] | None = None  # The run stops after this step, with `text` as the reason.
    unique: str = ""  # Something in `text` that is new each time, such as an id. The loop guard looks past it.


class Shelf(Protocol):
    """One session's files of text that is too long for its history. The model can read them."""

    def path(self, name: str) -> str: ...

    def keep(self, text: str) -> str:
        """Returns the path, which depends on the text alone: equal results must look equal to the loop guard."""


class Context(Struct, frozen=True):
    """What the runtime lends to one running call."""

    session: str = ""
    key: str = ""
    limit: int = RESULT_BYTES  # Bytes of output that the window has room for. The runtime cuts what is longer.
    unconfined: bool = False
    progress: Callable[[str], None] = lambda text: None  # Shows the output so far. An interrupt keeps the last one.
    record: Callable[[Entry], object] = lambda entry: None


class Intent(Value, frozen=True):
    """What a call would do, known before it starts."""

    effect: Effect
    title: str = ""
    needs: tuple[Need, ...] = ()
    paths: tuple[str, ...] | None = None  # The files that a write changes. None: it could change any.
    timeout: float | None = 600.0  # None only where the tool has a deadline of its own, or a person behind it.
    preview: Callable[[], str] | None = None  # The whole command or diff, for a person who is asked.
    # Gives the intent that holds, from the call's key, and keeps the effect. It runs before the rules are asked and,
    # since it may have side effects, only once the reply is committed.
    revise: Callable[[str], Awaitable["Intent"]] | None = None
    opinion: Ruling | None = None  # A hook's. It outranks all that the rules say, except a deny.


class Tool(Protocol):
    @property
    def spec(self) -> ToolSpec: ...

    def parse(self, arguments: dict[str, Any]) -> Any:
        """Checks the model's arguments, and gives what `intent` and `run` take. Raises `ToolFailure`."""

    def intent(self, args: Any) -> Intent:
        """Touches nothing: earlier calls of the same reply may not have run yet."""

    async def run(self, args: Any, context: Context) -> Output: ...


class Policy(Protocol):
    async def decide(self, needs: Sequence[Need]) -> Ruling:
        """Called just before a call starts. A loop is `Need("doom_loop", TOOL)`."""

    def remember(self, ruling: Ruling) -> None:
        """A person answered "always"."""


Approver = Callable[[Question], Awaitable[Answer]]

Asker = Callable[[Enquiry], Awaitable[list[list[str]] | None]]
"""Gives the labels chosen, or the words typed, for each query. None if the person dismisses the enquiry."""


class FileDiff(Value, frozen=True):
    path: str
    patch: str
    additions: int
    deletions: int


class Restored(Value, frozen=True):
    """Files that were put back, and files that were left alone, each with the reason."""

    files: tuple[str, ...] = ()
    left: dict[str, str] = {}


class Snapshots(Protocol):
    """Paths are absolute. A snapshot that cannot be taken never fails a call: it shows in `Changed.skipped`."""

    async def mark(self, paths: Sequence[str] | None) -> str:
        """Keeps the state of these files, or of the whole project. The mark is good in a later process too."""

    async def changes(self, key: str, mark: str) -> Changed:
        """What differs from a mark now. Both states of each file are kept."""

    async def restore(self, changes: Sequence[FileChange]) -> Restored:
        """Takes each file from its `after` to its `before`, in the order given. Safe to repeat after a crash."""

    async def diff(self, changes: Sequence[FileChange]) -> list[FileDiff]:
        """The net effect of changes that are given oldest first."""


class Advisor(Protocol):
    """Has a word with the model between steps. Each method gives the text of a note, a `Stop`, or None."""

    async def before_step(self, transcript: Transcript) -> str | Stop | None: ...

    async def before_stop(self, transcript: Transcript) -> str | Stop | None:
        """A note sends the model back to work."""


class SessionInfo(Value, frozen=True):
    id: str
    directory: str
    title: str
    created: float
    updated: float
    parent: str | None = None


class Journal(Protocol):
    """One session's entries, held by one owner."""

    id: str

    def append(self, entry: Entry, *, durable: bool = False) -> None:
        """Survives the process's death. With `durable`, it and all before it survive the machine's too."""

    def entries(self) -> list[Entry]: ...

    def recent(self) -> list[Entry]:
        """The entries that the present state follows from: see `pawl.core.turns.replay`."""

    def close(self) -> None: ...


class Store(Protocol):
    def create(
        self, directory: str, *, title: str = "", parent: str | None = None, entries: Iterable[Entry] = (), id: str = ""
    ) -> Journal: ...

    def open(self, id: str) -> Journal:
        """Raises `SessionNotFound` or `SessionBusy`."""

    def info(self, id: str) -> SessionInfo: ...

    def entries(self, id: str) -> list[Entry]:
        """Reads a session without owning it."""

    def sessions(
        self, directory: str | None = None, *, parent: str | None = None, limit: int | None = None
    ) -> list[SessionInfo]:
        """Newest first: the children of `parent`, or the sessions that have none."""

    def rename(self, id: str, title: str) -> None: ...

    def delete(self, id: str) -> None:
        """With its children. Raises `SessionBusy`."""

    def discard_if_empty(self, id: str) -> None:
        """Forgets a session that never began, so that it does not become the folder's latest."""

    def close(self) -> None: ...
