"""Why the loop did what it did, in a sentence."""

from pawl.app.account import Line, Verdict

CONTINUED = {
    "ready": "The work was not finished, so the model was asked for its next step.",
    "retry": "The request was made again. It had changed nothing.",
    "fallback": "The model kept failing, so the next in `fallback` took over.",
    "queued": "A prompt had been queued, and joined the history.",
    "paused": "The provider paused the reply, and was asked to go on.",
    "empty": "The reply was empty, so the model was asked again.",
    "cut_off": "The reply reached the output limit, so the model was asked to go on.",
    "babbling": "The reply kept repeating itself, so it was cut off and the model was told.",
    "resumed": "The reply had been interrupted, so the model was asked to go on.",
    "objection": "The model had finished, but a check sent it back to work.",
}
COMPACTED = {
    "full": "The next request would have filled too much of the window.",
    "overflow": "The provider refused the request as too long.",
    "prune": "Old output had come to cost more than clearing it would.",
    "asked": "The user asked for it.",
}
STOPPED = {"done": "The model answered, and made no further call.", "interrupted": "The run was interrupted."}


def why(verdict: Verdict, following: Line | None) -> str:
    known = {"continue": CONTINUED, "compact": COMPACTED, "stop": STOPPED}[verdict.action]
    return known.get(verdict.reason) or getattr(following and following.entry, "text", "")
