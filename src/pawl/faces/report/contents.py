"""What a report on one session holds, for the terminal and for the page. Times are readings of its `Clock`."""

from typing import Literal

from pawl.core.parts import Value
from pawl.faces.report.clock import Span, Use
from pawl.ports import FileDiff

Kind = Literal["prompt", "note", "step", "failure", "compaction", "switch", "stop", "undo"]
REQUESTS: tuple[Kind, ...] = ("step", "failure", "compaction")
Mark = Literal["retry", "loop", "compaction", "interrupt"]


class Section(Value, frozen=True):
    """Text that is shown in whole, on request."""

    heading: str
    text: str


class CallRow(Value, frozen=True):
    name: str
    title: str
    outcome: str  # A result's, or "unfinished".
    remark: str  # Why it failed, in a line.
    spans: list[Span]
    sections: list[Section]
    files: list[FileDiff]
    more_files: int = 0  # Changed too, and not compared.


class Tokens(Value, frozen=True):
    """`input` is all that was sent, of which `cached` was read from the cache."""

    input: int
    cached: int
    output: int


class Row(Value, frozen=True, kw_only=True):
    kind: Kind
    label: str
    title: str
    time: float  # Since the epoch.
    at: float
    depth: int = 0
    session: str = ""  # A subagent's.
    undone: bool = False
    mark: Mark | None = None
    model: str = ""
    tokens: Tokens | None = None
    cost: float | None = None
    context: int = 0
    window: int = 0
    verdict: str = ""
    why: str = ""  # The verdict's reason, in a sentence.
    spans: list[Span] = []
    calls: list[CallRow] = []
    sections: list[Section] = []

    @property
    def all_spans(self) -> list[Span]:
        return [*self.spans, *(span for call in self.calls for span in call.spans)]


class Report(Value, frozen=True, kw_only=True):
    id: str
    title: str
    directory: str
    started: float
    ending: str
    models: list[str]
    rows: list[Row]
    seconds: float
    shares: dict[Use, float]
    tokens: Tokens
    cost: float | None
    unpriced: list[str]  # Models whose replies `cost` leaves out.
