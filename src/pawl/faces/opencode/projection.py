"""The fold from a session's entries to opencode's messages. Given the live events too, it reaches the same messages.

That holds because whatever identifies a message comes from entries alone. An answer is stamped just after the entry
that ended the last thing before it, which is known both when its first word streams and when it is read back.
"""

from collections.abc import Callable, Iterable
from pathlib import Path

from pawl.app.folders import project_root
from pawl.core import entries as e
from pawl.core import stream as s
from pawl.core.calls import CallMoved
from pawl.core.events import CallProgress, Event
from pawl.core.messages import Note, Prompt, Reply, Result
from pawl.core.parts import Failure, Text, Usage
from pawl.faces.opencode import shapes
from pawl.faces.opencode.answer import Answer
from pawl.faces.opencode.message import Emit, Message
from pawl.faces.opencode.shapes import Json
from pawl.ports import SessionInfo

Price = Callable[[str, Usage], float | None]
OPENERS = (s.StepStart, s.TextDelta, s.ReasoningDelta, s.TextEnd, s.ReasoningEnd, s.ToolInputStart, s.ToolCall)
TICK = 4  # Microseconds between two entries at the least, which leaves room for an answer and a compaction.


class Projection:
    """`model` is named on prompts until an entry names one. Set `emit` to hear of what changes from then on."""

    def __init__(self, info: SessionInfo, entries: Iterable[e.Entry], price: Price, model: str = "") -> None:
        self.id, self.model, self.agent = info.id, model, "build"
        self.emit: Emit = lambda type, properties: None
        self.messages: dict[str, Message] = {}  # With those that are undone, as long as a redo can bring them back.
        self.turns: list[Message] = []  # The prompts that count.
        self.undone: list[list[Message]] = []  # The turn that a redo would bring back is last.
        self.answer: Answer | None = None  # The step in progress.
        self.unfinished = False  # Whether the last run has not stopped.
        self.todos: tuple[e.Todo, ...] = ()
        self.usage, self.cost = Usage(), 0.0
        self.unpriced: list[tuple[Answer, Reply]] = []
        self._price = price
        self._path = {"cwd": info.directory, "root": str(project_root(Path(info.directory)))}
        self._queue: list[tuple[str, Message]] = []  # Prompts that wait for the next step, each with its whole text.
        self._changes: dict[str, list[e.FileChange]] = {}  # By the id of their turn's prompt.
        self._latest = 0  # The last stamp that was given out.
        self._boundary = 0  # The stamp just after which the next answer comes.
        self._unanswered: Message | None = None  # The last prompt, while its model can still change.
        self._cut_short: Answer | None = None  # The step that an interrupt broke off, which will carry the error.
        self._failure: Failure | None = None  # Of the last request.
        self._rejected = False  # opencode reports no error for a run that a rejection has stopped.
        for entry in entries:
            self.apply(entry)

    def ordered(self) -> list[Message]:
        return [self.messages[id] for id in sorted(self.messages)]

    def totals(self) -> Json:
        """The fields of a session that follow from its entries."""
        found: Json = {"cost": self.cost, "tokens": shapes.tokens(self.usage)}
        if self.turns:
            provider, _, id = self.model.partition("/")
            found |= {"agent": self.agent, "model": {"id": id, "providerID": provider}}
        if self.undone:
            found["revert"] = {"messageID": self.undone[-1][0].id}
        return found

    def changes_in(self, turns: Iterable[Message]) -> list[e.FileChange]:
        return [change for turn in turns for change in self._changes.get(turn.id, ())]

    def reprice(self) -> bool:
        """Gives a cost to the steps that ended before their price was at hand. Returns whether all now have one."""
        waiting, self.unpriced = self.unpriced, []
        for answer, reply in waiting:
            if (cost := self._price(reply.model, reply.usage)) is None:
                self.unpriced.append((answer, reply))
            elif answer.id in self.messages:
                answer.settle(reply, answer.info["time"]["completed"] / 1000, cost)
            self.cost += cost or 0.0
        return not self.unpriced

    def apply(self, event: Event) -> None:
        if isinstance(event, OPENERS):
            self._open().sketch(event)
            return
        match event:
            case CallMoved() | CallProgress() if self.answer:
                self.answer.sketch(event)
            case Reply():
                self._open().commit(event)
                self._unanswered = self._failure = None
                self._cut_short = self.answer if event.finish == "interrupted" else None
            case e.Started() if self.answer:
                self.answer.run(event.key, event.time)
            case Result() if self.answer:
                self.answer.end(event)
                self._rejected |= event.outcome == "rejected"
                self._cut_short = self.answer if event.outcome == "interrupted" else self._cut_short
            case e.Changed() if self.turns:
                # Not as `patch` parts: those name a snapshot, which opencode's undo would look for among its own.
                self._changes.setdefault(self.turns[-1].id, []).extend(event.files)
            case e.Settled():
                self._settle(event)
            case e.Failed():
                self._open().erase()
                self._failure = event.failure
            case Prompt():
                self._prompt(event)
            case e.Queued(follow_up=False):
                self._queue.append((event.prompt.whole, self._user(event.prompt, self._tick(event.time))))
            case e.Withdrawn():
                self._remove(self._dequeue(event.prompt))
            case e.Switched():
                self.model = event.model
                if self._unanswered:
                    self._unanswered.update(model=shapes.model(event.model))
            case e.Planned():
                self.todos = event.todos
            case e.Compacted():
                self._compacted(event)
            case e.Stopped():
                self._stopped(event)
            case e.Undone() | e.Redone():
                self._revert(event)

    def _tick(self, seconds: float) -> int:
        """Always later than the last, even if the machine's clock was set back."""
        self._latest = max(self._latest + TICK, round(seconds * 1_000_000))
        return self._latest

    def _send(self, type: str, properties: Json) -> None:
        """Messages hold this, since `emit` is set after the stored ones are made."""
        self.emit(type, properties)

    def _user(self, prompt: Prompt, stamp: int) -> Message:
        who = {"agent": prompt.agent or self.agent, "model": shapes.model(self.model)}
        message = Message(self.id, stamp, self._send, role="user", **who)
        self.messages[message.id] = message
        context: list[Json] = [{"type": "text", "text": prompt.context, "synthetic": True}] if prompt.context else []
        text: list[Json] = [{"type": "text", "text": prompt.text}] if prompt.text else []
        for slot, part in enumerate([*context, *text, *map(shapes.file, prompt.attachments)]):
            message.put(slot, part)
        return message

    def _assistant(self, stamp: int, parent: Message | None, agent: str, **fields: object) -> Answer:
        fields |= {"parentID": parent.id if parent else "msg_none", "agent": agent, "mode": agent, "path": self._path}
        fields |= {**shapes.model(self.model), "cost": 0, "tokens": shapes.tokens(Usage())}
        answer = Answer(self.id, stamp, self._send, role="assistant", **fields)
        self.messages[answer.id] = answer
        return answer

    def _open(self) -> Answer:
        if self.answer is None:
            self.answer = self._assistant(self._boundary + 1, self.turns[-1] if self.turns else None, self.agent)
        return self.answer

    def _remove(self, *messages: Message | None) -> None:
        for message in filter(None, messages):
            self.messages.pop(message.id).remove()

    def _discard_answer(self) -> None:
        """Its requests gave no reply, and something else comes before the next."""
        self._remove(self.answer)
        self.answer = None

    def _forget_undone(self) -> None:
        while self.undone:
            self._remove(*self.undone.pop())

    def _dequeue(self, prompt: Prompt) -> Message | None:
        at = next((at for at, (whole, _) in enumerate(self._queue) if whole == prompt.whole), None)
        return None if at is None else self._queue.pop(at)[1]

    def _prompt(self, prompt: Prompt) -> None:
        self._discard_answer()
        self._forget_undone()
        self.agent, self._boundary = prompt.agent or self.agent, self._tick(prompt.time)
        self._unanswered = self._dequeue(prompt) or self._user(prompt, self._boundary)
        self.turns.append(self._unanswered)
        self._cut_short, self._rejected, self.unfinished = None, False, True

    def _settle(self, settled: e.Settled) -> None:
        if self.answer and (reply := self.answer.reply):
            self.answer.info |= shapes.model(reply.model or self.model)  # A fallback may have given the reply.
            self._charge(self.answer, reply, settled.time)
        self.answer, self._boundary = None, self._tick(settled.time)

    def _charge(self, answer: Answer, reply: Reply, seconds: float) -> None:
        cost = self._price(reply.model, reply.usage) if reply.model else 0.0
        self.usage, self.cost = self.usage + reply.usage, self.cost + (cost or 0.0)
        if cost is None:
            self.unpriced.append((answer, reply))
        answer.settle(reply, seconds, cost or 0.0)

    def _compacted(self, entry: e.Compacted) -> None:
        self._discard_answer()
        self._forget_undone()
        if entry.summary:
            stamp = max(self._boundary + 2, round(entry.started * 1_000_000))
            self._latest = max(self._latest, stamp)
            # opencode goes on from the summary alone, and pawl's leaves out what pawl keeps beside it.
            request = self._user(Prompt("", context=_kept(entry)), stamp)
            request.put(1, {"type": "compaction", "auto": entry.reason != "asked"})
            summary = self._assistant(stamp + 1, request, "compaction", summary=True)
            parts, usage = (Text(entry.summary),), entry.usage
            summary.commit(reply := Reply(0, self.model, "", parts, "done", usage, entry.started, time=entry.time))
            self._charge(summary, reply, entry.time)
        self._failure, self._boundary = None, self._tick(entry.time)

    def _stopped(self, stopped: e.Stopped) -> None:
        if stopped.reason != "done" and not self._rejected:
            error = shapes.error(stopped, self._failure)
            if stopped.reason == "interrupted" and self._cut_short:
                self._cut_short.update(error=error)
            else:
                self._boundary = self._boundary or self._tick(stopped.time)  # A hook may have blocked the first prompt.
                # In a message of its own, because opencode never shows its model one that has any other error.
                self._open().erase()
                self._open().complete(stopped.time, error=error)
                self.answer = None
            self.emit("session.error", {"sessionID": self.id, "error": error})
        self._discard_answer()
        self._unanswered = self._cut_short = self._failure = None
        self._rejected = self.unfinished = False
        self._boundary = self._tick(stopped.time)

    def _revert(self, entry: e.Undone | e.Redone) -> None:
        self._remove(*(message for _, message in self._queue))
        self._queue.clear()
        if isinstance(entry, e.Redone):
            self.turns.append(self.undone.pop()[0])
        else:
            start, gone = self.turns.pop().id, {message.id for turn in self.undone for message in turn}
            self.undone.append(
                [message for message in self.ordered() if message.id >= start and message.id not in gone]
            )


def _kept(entry: e.Compacted) -> str:
    from pawl.core.compaction import render

    kept = [message for message in entry.history if not (isinstance(message, Note) and message.topic == "summary")]
    return f"The user's messages and the latest steps, from before the summary:\n\n{render(kept)}"
