"""/context: what fills the model's window."""

from itertools import accumulate, pairwise
from math import ceil

from pawl.core.messages import Step
from pawl.core.transcript import Transcript
from pawl.core.window import size, weigh
from pawl.faces.formatting import count, percent
from pawl.faces.terminal.conversation import Conversation
from pawl.faces.terminal.styled_lines import Line, wrap

STYLES = {
    "Instructions": "special",
    "Tools": "literal",
    "Your messages": "accent",
    "Replies": "good",
    "Results of calls": "warning",
    "Free": "muted",
}


async def show(talk: Conversation, _: str) -> None:
    screen, transcript = talk.screen, talk.session.transcript
    window = transcript.fit(await talk.session.model.window())
    if not transcript.history:
        screen.say(f"Nothing has been sent yet. The window holds {count(window.context)} tokens.")
        return
    title = f"  {count(transcript.tokens)} of {count(window.context)} tokens"
    if talk.session.rig.tolerance.compact:
        title += f" · compacts near {count(window.threshold(transcript.brief_tokens))}"
    parts = _tokens(transcript) | {"Free": max(window.context - transcript.tokens, 0)}
    legend = (
        [(STYLES[name], "  ■ "), ("", f"{name:<17}{count(n):>7}"), ("muted", f"{percent(n, sum(parts.values())):>6}")]
        for name, n in parts.items()
    )
    bar = [("", "  "), *_bar(parts, min(screen.width - 2, 60))]
    screen.block([*wrap([("bold", "Context"), ("muted", title)], screen.width), bar, *legend])


def _tokens(transcript: Transcript) -> dict[str, int]:
    """The provider counts only the whole, so that is shared out by size."""
    steps = [message for message in transcript.history if isinstance(message, Step)]
    instructions = size(transcript.facts.brief.system)
    weights = {
        "Instructions": instructions,
        "Tools": transcript.brief_weight - instructions,
        "Your messages": sum(weigh(message) for message in transcript.history if not isinstance(message, Step)),
        "Replies": sum(weigh(step.reply) for step in steps),
        "Results of calls": sum(weigh(result) for step in steps for result in step.results),
    }
    return {name: weight * transcript.tokens // transcript.weight for name, weight in weights.items()}


def _bar(parts: dict[str, int], width: int) -> Line:
    whole = sum(parts.values())
    edges = [0, *(ceil(so_far * width / whole) for so_far in accumulate(parts.values()))]
    return [
        (STYLES[name], ("░" if name == "Free" else "█") * (end - start))
        for name, (start, end) in zip(parts, pairwise(edges), strict=True)
    ]
