"""All that a listener can hear: a reply's own events, each journal entry as it is written, and the runtime's news."""

from pawl.core.calls import CallMoved
from pawl.core.entries import Entry
from pawl.core.parts import Failure, Value
from pawl.core.stream import StreamEvent
from pawl.core.verdict import Verdict


class CallProgress(Value, frozen=True, tag="call_progress"):
    """The end of a running call's output so far."""

    key: str
    text: str


class Retrying(Value, frozen=True, tag="retrying"):
    """The last request will be made again in `delay` seconds. Whatever it had streamed is void."""

    failure: Failure
    attempt: int
    delay: float


Event = StreamEvent | Entry | CallMoved | CallProgress | Retrying | Verdict
