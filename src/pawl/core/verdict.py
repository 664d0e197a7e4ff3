"""What comes next, from recorded state alone. So resuming a session is just the ordinary loop."""

from typing import Literal

from pawl.core.compaction import pruning_pays
from pawl.core.entries import Queued, Run, StopReason
from pawl.core.messages import Message, Note, Prompt, Step
from pawl.core.parts import Failure, Value
from pawl.core.retry import MAX_RETRIES, may_retry
from pawl.core.transcript import Transcript, is_empty
from pawl.core.window import RESULT_BYTES, Window

MAX_COMPACTIONS = 3  # With no reply between them.
MAX_CONTINUATIONS = 8

EMPTY = "Your reply was empty. Go on with the task or, if it is finished, give your answer."
CUT_OFF = "Your reply reached the output limit. Go on from exactly where it broke off, and repeat nothing."
BABBLING = "Your reply kept repeating the same words, so it was cut off. Take the next concrete step, or answer."
RESUMED = "Your reply was interrupted. Go on with the task."


class Continue(Value, frozen=True, tag="continue"):
    """Make the next request, once the `note` or the queued `prompts` have joined the history."""

    reason: Literal["ready", "queued", "retry", "paused", "empty", "cut_off", "babbling", "resumed"] = "ready"
    note: str = ""
    prompts: tuple[Prompt, ...] = ()


class Compact(Value, frozen=True, tag="compact"):
    reason: Literal["full", "overflow", "prune", "asked"]


class Stop(Value, frozen=True, tag="stop"):
    """`text` is the answer when the reason is "done", and otherwise says what happened."""

    reason: StopReason
    text: str = ""


Verdict = Continue | Compact | Stop


class Tolerance(Value, frozen=True):
    """How hard a session tries before it stops."""

    max_retries: int = MAX_RETRIES
    compact: bool = True
    prune: bool = False
    result_bytes: int = RESULT_BYTES  # The most that one call's output may take, in a window that has room for it.


def decide(transcript: Transcript, window: Window, tolerance: Tolerance) -> Verdict:
    run, history = transcript.facts.run, transcript.history
    verdict = _after_failure(run.failure, run, tolerance) if run.failure else _after(history, run)
    if transcript.facts.queue and (prompts := _due(transcript.facts.queue, verdict)):
        return Continue("queued", prompts=prompts)
    return (_make_room(transcript, window, tolerance) or verdict) if isinstance(verdict, Continue) else verdict


def _due(queue: tuple[Queued, ...], verdict: Verdict) -> tuple[Prompt, ...]:
    """The queued prompts that may join the history, if `verdict` is what would come without them."""
    steering = tuple(queued.prompt for queued in queue if not queued.follow_up)
    match verdict:
        case Stop(reason="done"):
            return steering or (queue[0].prompt,)
        case Continue(reason=reason) if reason != "retry":
            return steering
        case _:
            return ()


def _after_failure(failure: Failure, run: Run, tolerance: Tolerance) -> Verdict:
    if failure.kind == "overflow":
        if tolerance.compact and run.compactions < MAX_COMPACTIONS:
            return Compact("overflow")
        return too_long(failure.message)
    tries = run.failures.count(failure.kind)
    if may_retry(failure, tries, tolerance.max_retries):
        return Continue("retry")
    if failure.kind == "transient" and failure.retry_after and tries <= tolerance.max_retries:
        return Stop("error", f"{failure.message} The provider asks for a wait of {failure.retry_after / 60:.0f} min.")
    return Stop("error", failure.message if tries < 3 else f"{failure.message} (Tried {tries} times.)")


def _after(history: list[Message], run: Run) -> Verdict:
    if not history:
        return Stop("done")
    if not isinstance(step := history[-1], Step):
        return Continue()
    reply = step.reply
    if run.halt == "refused":
        return Stop("refused", "The model, or its provider's filter, refused to go on. Reword the request.")
    if run.halt:
        halting = next(result for result in step.results if result.outcome in ("rejected", "looped"))
        return Stop(run.halt, halting.output)
    if reply.finish == "repeating":
        again = Stop("loop", "The model kept repeating the same words, also after it was told.")
        return again if run.babbling > 1 else Continue("babbling", BABBLING)
    if run.unfinished > MAX_CONTINUATIONS:
        return Stop("output_limit", f"{run.unfinished} replies in a row were cut short. Ask for less at a time.")
    if step.results:
        return Continue()
    if is_empty(reply):
        return Stop("empty", "The model gave two empty replies.") if run.empty > 1 else Continue("empty", EMPTY)
    match reply.finish:
        case "paused":
            return Continue("paused")
        case "length":
            return Continue("cut_off", CUT_OFF)
        case "interrupted" | "refused":
            return Continue("resumed", RESUMED)
        case _:
            return Stop("done", _answer(history))


def _answer(history: list[Message]) -> str:
    """The last reply's text, with that of the replies which it continues."""
    pieces: list[str] = []
    for message in reversed(history):
        if not isinstance(message, Step):
            if not (isinstance(message, Note) and message.topic == "cut_off"):
                break
        elif pieces and (message.results or message.reply.finish not in ("length", "paused")):
            break
        else:
            pieces.append(message.reply.text)
    return "".join(reversed(pieces))


def _make_room(transcript: Transcript, window: Window, tolerance: Tolerance) -> Compact | Stop | None:
    tokens = transcript.tokens
    if transcript.facts.run.compactions:
        # The estimate is cautious, so unless the request is far too long the provider gets the last word.
        hopeless = tokens * 3 // 4 > window.context
        return too_long(f"It takes about {tokens:,} tokens, of {window.context:,}.") if hopeless else None
    if not tolerance.compact:
        return None
    # Where the last compaction could not get far below the threshold, the next is not worth it at once.
    threshold = max(window.threshold(transcript.brief_tokens), transcript.floor + window.context // 8)
    if tokens > min(threshold, window.ceiling):
        return Compact("full")
    return Compact("prune") if tolerance.prune and pruning_pays(transcript) else None


def too_long(detail: str) -> Stop:
    remedy = "Send a shorter message, put long text in a file for the model to read, or use a larger window."
    return Stop("too_long", f"The request does not fit the model's window. {detail} {remedy}")
