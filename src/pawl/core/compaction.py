"""What a shorter history keeps. All sizes here are bytes, as `window.weigh` counts them."""

from collections.abc import Callable, Sequence
from itertools import accumulate

from msgspec.structs import replace

from pawl.core.entries import Facts
from pawl.core.messages import Message, Note, Prompt, Result, Step
from pawl.core.parts import Text
from pawl.core.rewrite import without_signatures
from pawl.core.transcript import Transcript
from pawl.core.window import Window, size, weigh

Keep = Callable[[str], str]
"""Puts text in a file that the model can read, and gives the path."""

WHOLE_STEPS = 10
WHOLE_TOKENS = 30_000
WHOLE_TOKENS_WHEN_PRUNING = 15_000
SMALL_OUTPUT = 400  # A stub would be no shorter.
MAX_FILE_LIST = 8_000
SMALLEST_RESULT = 2_000

TAKEN_OUT = """\
The window was filling, so earlier steps were taken out. They are in the file below if you need a detail.
{path}
The user's messages are kept word for word. One that is followed by an answer is finished: do not redo it."""
ARCHIVED = "The user's oldest messages still hold. They are in:"

# Shares of the room that the brief leaves.
TAIL = 0.4  # The newest steps, which stay whole.
UNSEEN_STEP = 0.5  # The last step, whose results the model has yet to see.
PROMPTS = 0.15
SUMMARY = 0.1
FILE_LIST = 0.05
CLEARED = 0.55  # A history that is no larger once its old output is cleared needs no more cutting.


def result_limit(transcript: Transcript, window: Window) -> int:
    """The most bytes that one call's output may take, such that no compaction clears it before the model sees it.

    It moves in large steps, because equal calls must give equal results for the loop guard to see them.
    """
    limit = window.result_limit
    while limit > transcript.room(window) * TAIL and limit // 2 >= SMALLEST_RESULT:
        limit //= 2
    return limit


class Plan:
    """Splits a history into the older part, which gives way, and a tail that stays."""

    def __init__(self, transcript: Transcript, window: Window, keep: Keep, *, must_shrink: bool) -> None:
        self._keep = keep
        self.room = transcript.room(window)
        self._prompt_room = self.room * PROMPTS  # Of the window, however short the history is.
        if must_shrink:
            self.room = min(self.room, transcript.weight - transcript.brief_weight)
        history, budget = list(transcript.history), self.room * TAIL
        if history and isinstance(unseen := history[-1], Step):
            # The model has not seen these results yet, so they may take more, and are cleared one by one.
            history[-1] = self._squeezed(unseen, self.room * UNSEEN_STEP)
            budget = min(max(budget, weigh(history[-1])), self.room * UNSEEN_STEP)
        start = _tail_start(history, budget, WHOLE_TOKENS / transcript.density)
        self.older, self.tail = transcript.history[:start], history[start:]

    @property
    def worth_a_summary(self) -> bool:
        return any(isinstance(message, Step) for message in self.older)

    def summarised(self, summary: str, facts: Facts) -> tuple[list[Message], Facts]:
        """The user's messages and their answers, then a note in place of the work, then the tail."""
        dialogue, shelved = self._dialogue()
        archives = (*facts.archives, self._keep(render(shelved))) if shelved else facts.archives
        facts = replace(facts, summary=summary, archives=archives)
        note = Note(self._briefing(facts), "summary")
        return without_signatures([*dialogue, note, *self.tail]), facts

    def cleared(self, facts: Facts) -> tuple[list[Message], Facts]:
        """The way that needs no model: old output becomes stubs and, if that is too little, old steps go."""
        stubbed = without_signatures([*(clear(message, self._keep) for message in self.older), *self.tail]), facts
        if not self.older or sum(map(weigh, stubbed[0])) <= self.room * CLEARED:
            return stubbed
        return min(stubbed, self.summarised(facts.summary, facts), key=lambda way: sum(map(weigh, way[0])))

    def _squeezed(self, step: Step, budget: float) -> Step:
        results, weight = list(step.results), weigh(step)
        for at in reversed(range(len(results))):
            if weight <= budget:
                break
            results[at] = _stub(results[at], self._keep)
            weight += weigh(results[at]) - weigh(step.results[at])
        return Step(step.reply, tuple(results))

    def _dialogue(self) -> tuple[list[Message], list[Message]]:
        """The older prompts that fit, each with the start of its answer, and those that do not."""
        turns: list[list[Message]] = []
        for message in self.older:
            if isinstance(message, Prompt):
                turns.append([message])
            elif turns and isinstance(message, Step) and _is_answer(message):
                turns[-1][1:] = [_gist(message)]
        kept: list[Message] = []
        if turns and not any(isinstance(message, Prompt) for message in self.tail):
            kept = turns.pop()  # The task in hand stays, whatever its size.
        budget = self._prompt_room
        while turns and (budget := budget - sum(map(weigh, turns[-1]))) >= 0:
            kept[:0] = turns.pop()
        return kept, [message for turn in turns for message in turn]

    def _briefing(self, facts: Facts) -> str:
        sections = [TAKEN_OUT.format(path=self._keep(render(self.older)))]
        if facts.archives:
            sections.append("\n".join([ARCHIVED, *self._listed(facts.archives)]))
        if facts.summary:
            sections.append(f"Your own notes on the work:\n{facts.summary}")
        if facts.files:
            sections.append("\n".join(["Files changed in this session:", *self._listed(facts.files)]))
        if facts.todos:
            todos = (f"[{todo.status}] {todo.content}" for todo in facts.todos)
            sections.append("\n".join(["The to-do list:", *todos]))
        return "\n\n".join([*sections, "Go on from where the work stands."])

    def _listed(self, files: Sequence[str]) -> Sequence[str]:
        """The newest that fit, and where the rest are."""
        budget = min(max(self.room * FILE_LIST, 1_000), MAX_FILE_LIST)
        shown = sum(used <= budget for used in accumulate(map(size, reversed(files))))
        if shown == len(files):
            return files
        whole = self._keep("\n".join(files))
        return [*files[len(files) - shown :], f"and {len(files) - shown} more, listed in {whole}"]


def _tail_start(history: Sequence[Message], budget: float, wanted: float) -> int:
    used = steps = 0
    for at in reversed(range(len(history))):
        if (steps >= WHOLE_STEPS and used >= wanted) or (used := used + weigh(history[at])) > budget:
            return at + 1
        steps += isinstance(history[at], Step)
    return 0


def _is_answer(step: Step) -> bool:
    return not step.results and step.reply.finish == "done" and bool(step.reply.text.strip())


def _gist(answer: Step) -> Step:
    text = answer.reply.text
    return Step(replace(answer.reply, parts=(Text(text if len(text) <= 600 else f"{text[:590]} […]"),)))


def clear(message: Message, keep: Keep) -> Message:
    if not isinstance(message, Step):
        return message
    return Step(message.reply, tuple(_stub(result, keep) for result in message.results))


def _clearable(result: Result) -> bool:
    return len(result.output) > SMALL_OUTPUT or bool(result.attachments)


def _stub(result: Result, keep: Keep) -> Result:
    if not _clearable(result):
        return result
    return replace(result, output=f"[Cleared for room. Read it in {keep(result.output)}]", attachments=(), details={})


def render(history: Sequence[Message]) -> str:
    """A history as plain text."""
    blocks = []
    for message in history:
        match message:
            case Prompt():
                blocks.append(f"## User\n{message.whole}")
            case Note():
                blocks.append(f"## Note\n{message.text}")
            case Step(reply=reply):
                if reply.text:
                    blocks.append(f"## Assistant\n{reply.text}")
                for call, result in zip(reply.calls, message.results, strict=True):
                    blocks.append(f"## Call: {call.name} {call.arguments}\n{result.output}")
    return "\n\n".join(blocks)


def pruned(transcript: Transcript, keep: Keep) -> list[Message]:
    start, history = _unpruned_tail(transcript), transcript.history
    return without_signatures([*(clear(message, keep) for message in history[:start]), *history[start:]])


def pruning_pays(transcript: Transcript) -> bool:
    """Whether old output has already cost more, in cache reads, than writing the tail to the cache again would.

    A cached token costs 0.1 of the price for each request that carries it, and 1.25 to write.
    """
    start, history = _unpruned_tail(transcript), transcript.history
    rent = 0.0
    for age, message in enumerate(reversed(history[:start]), 1):
        if isinstance(message, Step):
            rent += 0.1 * age * sum(weigh(result) for result in message.results if _clearable(result))
    return rent > 1.15 * sum(map(weigh, history[start:]))


def _unpruned_tail(transcript: Transcript) -> int:
    return _tail_start(transcript.history, float("inf"), WHOLE_TOKENS_WHEN_PRUNING / transcript.density)
