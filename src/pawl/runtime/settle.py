"""Closes a step, however it ended. It is safe to repeat, and also runs when a killed session is next opened."""

from pawl.core.entries import Settled
from pawl.core.messages import Result
from pawl.runtime.recorder import Recorder

NEVER_STARTED = "Interrupted: this call never started, or had only begun to read. It changed nothing."
OUTCOME_UNKNOWN = (
    "Interrupted: this call had started, and its outcome is unknown. It may have taken effect in whole or in part. "
    "Check before you do it again."
)


def settle(recorder: Recorder) -> None:
    transcript = recorder.transcript
    if (reply := transcript.reply) is None:
        return
    for call in reply.calls:
        if call.key in transcript.results:
            continue
        if started := transcript.started.get(call.key):
            recorder.record(Result(call.key, "interrupted", OUTCOME_UNKNOWN, started=started.time))
        else:
            recorder.record(Result(call.key, "interrupted", NEVER_STARTED))
    recorder.record(Settled(reply.step))
