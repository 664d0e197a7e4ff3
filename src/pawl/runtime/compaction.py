"""Shortens a session's history: with the model's own summary if it gives one, and without if not."""

import asyncio
import random
import re
import time
from collections.abc import Sequence

from pawl.core import retry
from pawl.core.compaction import SUMMARY, Plan, pruned
from pawl.core.entries import Compacted
from pawl.core.events import Retrying
from pawl.core.messages import Message, Note
from pawl.core.parts import Failure, Text, Usage
from pawl.core.verdict import Compact
from pawl.core.window import weigh
from pawl.ports import Model, Request, Shelf
from pawl.runtime.attempt import Attempt
from pawl.runtime.processor import Processor

MAX_RETRIES = 2  # There is a way on without a summary, so an outage is not waited out here.
MAX_SUMMARY_TOKENS = 4_000

ASK = """\
Pause the work, and call no tool. The earlier steps are about to leave your context, so summarize them as notes to \
yourself, in at most {words} words. The user's messages, the to-do list and the names of changed files are kept for you.

Cover what is done and must not be done again, what you learnt (exact paths, names, commands, errors), what you tried \
that failed, decisions and their reasons, and what comes next. Carry over whatever still matters from earlier notes."""
REFUSAL = r"\W*(sorry|I.m sorry|I am sorry|I can.?t|I cannot|I.m (unable|not able)|I am (unable|not able)|I won.t)\b"


async def compact(processor: Processor, model: Model, shelf: Shelf, why: Compact, trace: bool) -> Compacted:
    await processor.changes.flush()  # The list of changed files must be whole.
    transcript, started = processor.recorder.transcript, time.time()
    summary, usage = "", Usage()
    if why.reason == "prune":
        history, facts = pruned(transcript, shelf.keep), transcript.facts
    else:
        plan = Plan(transcript, processor.real_window, shelf.keep, must_shrink=why.reason != "full")
        if plan.worth_a_summary:
            summary, usage = await _summary(processor, model, plan, why, trace)
        history, facts = plan.summarised(summary, transcript.facts) if summary else plan.cleared(transcript.facts)
    tokens = int((transcript.brief_weight + sum(map(weigh, history))) * transcript.density)
    return processor.recorder.record(
        Compacted(tuple(history), facts, transcript.tokens, tokens, summary, usage, started, why.reason)
    )


async def _summary(processor: Processor, model: Model, plan: Plan, why: Compact, trace: bool) -> tuple[str, Usage]:
    recorder, window = processor.recorder, processor.real_window
    transcript, brief = recorder.transcript, recorder.transcript.facts.brief
    length = int(min(max(plan.room * SUMMARY * transcript.density, 300), MAX_SUMMARY_TOKENS))
    ask = Note(ASK.format(words=length // 2), "summary_request")

    def tokens(history: Sequence[Message]) -> int:
        return int((transcript.brief_weight + sum(map(weigh, history)) + weigh(ask)) * transcript.density)

    # Both begin as the last request did, with the same tools, so the provider's cache serves them.
    views = [plan.older] if why.reason == "overflow" else [transcript.history, plan.older]
    seen = next((view for view in views if tokens(view) + length <= window.context), None)
    if seen is None:
        return "", Usage()
    request = Request(
        brief.system, brief.tools, [*seen, ask], window.output_room(tokens(seen)), recorder.session, trace
    )
    tries = 0
    while isinstance(ending := await (attempt := Attempt(recorder)).consume(model.stream(request)), Failure):
        tries += 1
        retries = min(MAX_RETRIES, processor.tolerance.max_retries)
        if ending.kind != "transient" or not retry.may_retry(ending, tries, retries):
            return "", Usage()
        recorder.publish(waiting := Retrying(ending, tries, retry.delay(ending, tries, random.random())))
        await asyncio.sleep(waiting.delay)
    text = "".join(part.text for part in attempt.draft.parts() if isinstance(part, Text)).strip()
    refused = ending.reason in ("refused", "repeating") or (len(text) < 400 and re.match(REFUSAL, text, re.IGNORECASE))
    return "" if refused else text[: int(2 * length / transcript.density)], ending.usage
