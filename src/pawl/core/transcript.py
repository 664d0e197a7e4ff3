"""A session's present state: the fold of its entries."""

from collections.abc import Iterable
from typing import Any, assert_never

from msgspec.structs import replace

from pawl.core import entries as e
from pawl.core.messages import Message, Note, Prompt, Reply, Result, Step
from pawl.core.parts import Usage
from pawl.core.rewrite import without_attachments, without_signatures
from pawl.core.window import BYTES_PER_TOKEN, Window, weigh

SMALLEST_WINDOW = 4_000
HALTS: dict[str, e.StopReason] = {"rejected": "blocked", "looped": "loop"}


class Transcript:
    def __init__(self, entries: Iterable[e.Entry] = ()) -> None:
        self.facts = e.Facts()
        self.reply: Reply | None = None  # Committed, and not settled yet.
        self.started: dict[str, e.Started] = {}
        self.results: dict[str, Result] = {}
        self._counted = (0, 0)  # Tokens as a provider counted them, and the weight that they stood for.
        self._rewrite([])
        for entry in entries:
            self.apply(entry)

    @property
    def tokens(self) -> int:
        """The next request's size: what the provider last counted, and a cautious guess at what came since."""
        tokens, weight = self._counted
        return tokens + (self.weight - weight) // BYTES_PER_TOKEN

    @property
    def density(self) -> float:
        """Tokens to a byte, in this history."""
        return min(max(self.tokens / self.weight, 1 / 6), 1.0)

    @property
    def brief_tokens(self) -> int:
        return int(self.brief_weight * self.density)

    def fit(self, window: Window) -> Window:
        """The window, cut down to what this model's refusals have shown."""
        context = self.facts.windows.get(f"{self.facts.model} {window.context}", window.context)
        return Window(min(context, self.facts.guessed_window or context), window.output)

    def room(self, window: Window) -> float:
        """The bytes of history that fit beside the brief."""
        return max(window.ceiling / self.density - self.brief_weight, 0)

    def apply(self, entry: e.Entry) -> None:
        match entry:
            case Reply():
                self._commit(entry)
            case Result():
                self.results[entry.key] = entry
            case e.Settled():
                self._settle()
            case e.Started():
                self.started[entry.key] = entry
                if entry.mark is not None:
                    self._know(unscanned=(*self.facts.unscanned, entry))
            case e.Changed():
                self._know(unscanned=tuple(write for write in self.facts.unscanned if write.key != entry.key))
                if paths := [*(change.path for change in entry.files), *entry.skipped]:
                    self._know(files=tuple(dict.fromkeys([*self.facts.files, *paths])))
            case Prompt():
                self._add(entry)
                self._know(queue=_without(self.facts.queue, entry), agent=entry.agent, run=e.Run(), busy=True)
            case Note():
                self._add(entry)
            case e.Queued():
                self._know(queue=(*self.facts.queue, entry))
            case e.Withdrawn():
                self._know(queue=_without(self.facts.queue, entry.prompt))
            case e.Failed():
                self._fail(entry)
            case e.Brief():
                self._know(brief=entry)
                self._rewrite(without_signatures(self.history))
            case e.Switched():
                self._know(model=entry.model, guessed_window=0, run=replace(self.facts.run, failure=None, failures=()))
                # Signatures bind all that came before them, and another model is about to add to that.
                self._rewrite(without_signatures(self.history))
            case e.Planned():
                self._know(todos=entry.todos)
            case e.Compacted():
                run = replace(entry.facts.run, failure=None, compactions=entry.facts.run.compactions + 1)
                self.facts = replace(entry.facts, run=run)
                self._spend(self.facts.model, entry.usage)
                self._rewrite(list(entry.history))
                self._counted, self.floor = (entry.tokens, self.weight), entry.tokens
            case e.Stopped():
                self._know(run=e.Run(), guessed_window=0, busy=False)
            case e.Undone() | e.Redone():
                self._know(queue=())  # Their main work is to choose which entries are folded: see `turns`.
            case _:
                assert_never(entry)

    def _know(self, **facts: Any) -> None:
        self.facts = replace(self.facts, **facts)

    def _add(self, message: Message) -> None:
        self.history.append(message)
        self.weight += weigh(message)

    def _rewrite(self, history: list[Message]) -> None:
        self.history = history
        self.memo: dict[str, Any] = {}
        self.call_ids = {call.id for step in history if isinstance(step, Step) for call in step.reply.calls}
        self.brief_weight = weigh(self.facts.brief)
        self.weight = self.brief_weight + sum(map(weigh, history))
        self.floor = 0  # Tokens that the last compaction could not get below.
        tokens, weight = self._counted
        self._counted = (tokens * self.weight // weight, self.weight) if weight else (0, 0)

    def _spend(self, model: str, usage: Usage) -> None:
        totals = self.facts.usage
        self._know(usage={**totals, model: totals[model] + usage if model in totals else usage})

    def _commit(self, reply: Reply) -> None:
        self.reply = reply
        self.call_ids.update(call.id for call in reply.calls)
        self._spend(reply.model, reply.usage)
        self._know(steps=reply.step, busy=True)
        if reply.usage.context:
            self._counted = (reply.usage.context + reply.usage.output, self.weight + weigh(reply))

    def _settle(self) -> None:
        if (reply := self.reply) is None:
            return
        calls, run = reply.calls, self.facts.run
        step = Step(reply, tuple(self.results[call.key] for call in calls))
        self._add(step)
        self.reply, self.started, self.results = None, {}, {}
        halt = next((HALTS[result.outcome] for result in step.results if result.outcome in HALTS), None)
        unfinished = reply.finish in ("length", "paused") and all(result.outcome != "ok" for result in step.results)
        self._know(
            run=e.Run(
                empty=run.empty + 1 if is_empty(reply) else 0,
                unfinished=run.unfinished + 1 if unfinished else 0,
                babbling=run.babbling + (reply.finish == "repeating"),
                halt="refused" if reply.finish == "refused" else halt,
                trail=run.trail.after(zip(calls, step.results, strict=True)),
            )
        )

    def _fail(self, failed: e.Failed) -> None:
        failure, run = failed.failure, self.facts.run
        self._know(run=replace(run, failure=failure, failures=(*run.failures, failure.kind)))
        if failure.kind == "reasoning":
            self._rewrite(without_signatures(self.history))
        elif failure.kind == "attachment":
            self._rewrite(without_signatures(without_attachments(self.history)))
        elif failure.kind == "overflow" and not failure.limit:
            self._know(guessed_window=max(SMALLEST_WINDOW, self.tokens * 9 // 10))
        elif failure.limit and failure.limit < failed.window:
            # Keyed by the believed size too, so that a user who raises it is believed again.
            self._know(windows={**self.facts.windows, f"{failed.model} {failed.window}": failure.limit})


def is_empty(reply: Reply) -> bool:
    return reply.finish == "done" and not reply.calls and not reply.text.strip()


def _without(queue: tuple[e.Queued, ...], prompt: Prompt) -> tuple[e.Queued, ...]:
    for at, queued in enumerate(queue):
        if queued.prompt.whole == prompt.whole:
            return queue[:at] + queue[at + 1 :]
    return queue
