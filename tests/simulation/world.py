"""Everything around the real runtime and journal, each part as unreliable as its seed makes it."""

import asyncio
import itertools
import json
from zlib import crc32

import pawl
from pawl import Answer, Failure, Note, Step, StepFinish, StreamError, Usage, tool
from pawl.core.entries import Started
from pawl.core.errors import JournalError
from pawl.core.messages import Result
from pawl.core.parts import Reasoning
from pawl.core.permissions import Ruling
from pawl.core.window import Window, weigh
from pawl.testing import says
from tests.simulation import strict


class Crash(SystemExit):
    """The process dies. asyncio lets this kind of exception out of the loop at once."""


class Broken(BaseException):
    """A promise was not kept. The runtime cannot swallow it as a tool's or a stream's failure."""


def promise(holds, otherwise):
    if not holds:
        raise Broken(otherwise)


class MortalJournal:
    """The real journal, in a process that may die at any write, on a disk that may be full."""

    def __init__(self, journal, world):
        self._journal, self._world, self.id = journal, world, journal.id
        self.entries, self.recent, self.close = journal.entries, journal.recent, journal.close

    def append(self, entry, *, durable=False):
        world = self._world
        if world.dead:
            return
        fate = world.fate()
        if fate == "full":
            raise JournalError("The disk is full.")
        if fate != "before":
            self._journal.append(entry, durable=durable)
            world.written.append(entry)
            world.synced = len(world.written) if durable else world.synced
        if fate:
            world.dead = True
            raise Crash


class World:
    def __init__(self, random):
        self.random, self.dead = random, False
        self.written, self.synced = [], 0
        self.ledger = []  # Each payment that took effect, with its call's key.
        self.prompts, self.shelved = [], {}
        self.faults = random.choice([0, 0.01, 0.04])
        self.real_window = random.choice([8_000, 12_000, 200_000])
        self.told_window = random.choice([self.real_window, self.real_window, 200_000])
        self.requests = 0
        self.habit = None  # A reply that the model gives for ever.
        self._serial = itertools.count()
        self._offered = []
        self.models = [Model(self, name) for name in random.sample(["a/one", "b/two"], random.randint(1, 2))]

    def fate(self):
        return self.random.choice(["before", "after", "full"]) if self.random.random() < self.faults else None

    # The shelf and the policy.

    def keep(self, text):
        path = f"/shelf/{crc32(text.encode()):x}.txt"
        self.shelved[path] = text
        return path

    async def decide(self, needs):
        if needs[0].permission == "doom_loop":
            return Ruling("ask", "doom_loop")
        if self.habit:
            return Ruling("allow")
        return Ruling(self.random.choices(["allow", "ask", "deny"], [20, 3, 1])[0], built_in=self.random.random() < 0.5)

    def remember(self, ruling):
        pass

    async def approve(self, question):
        await asyncio.sleep(self.random.random())
        yes = [] if question.ruling.permission == "doom_loop" else [Answer("once")] * 3
        return self.random.choice([*yes, Answer("reject"), *[Answer("reject", "Not that.")] * bool(yes)])

    def tools(self):
        async def labour(seconds):
            await (asyncio.Event().wait() if seconds < 0 else asyncio.sleep(seconds))

        @tool
        async def pay(invoice: int, seconds: float, context: pawl.Context) -> str:
            await labour(abs(seconds) / 2)
            if not self.dead:
                promise(invoice not in dict(self.ledger), f"twice: invoice {invoice} was paid again")
                self.ledger.append((invoice, context.key))
            await labour(seconds)
            return f"Paid {invoice}."

        @tool(read_only=True)
        async def look(page: int, size: int, seconds: float) -> str:
            await labour(seconds)
            if page % 11 == 0:
                raise OSError("unreadable")
            return f"page {page} é" + "." * size

        return [pay, look]

    # The model.

    def invoice(self):
        """As a real model would, it asks again for a payment that, as far as the record says, never started."""
        begun = {e.key for e in self.written if isinstance(e, Started) or (isinstance(e, Result) and e.started)}
        replies = [entry for entry in self.written if isinstance(entry, pawl.Reply)]
        known = {call.arguments.partition(",")[0] for r in replies for call in r.calls if call.key in begun}
        for invoice in self._offered:
            if f'{{"invoice": {invoice}' not in known and invoice not in self._in_reply and self.random.random() < 0.7:
                break
        else:
            self._offered.append(invoice := next(self._serial))
        self._in_reply.add(invoice)
        return invoice

    def reply(self, request, signer):
        pick, chance = self.random.choice, lambda odds: self.random.random() < odds
        if isinstance(last := request.history[-1], Note) and last.topic == "summary_request":
            return pick([says("Notes."), says("Notes."), [], self.call(0)]), "done"
        if self.habit:
            return self.habit, "done"
        events, self._in_reply = [], set()
        if chance(0.3):
            native = {"type": "thinking", "thinking": "Hm.", "signature": strict.seal(request.history, signer)}
            events += [pawl.ReasoningDelta("Hm."), pawl.ReasoningEnd(native=native, signed=True)]
        if chance(0.6):
            events += [
                pawl.TextDelta(pick(["Well.", " ", "项目 🐟", "again " * 3000][: 3 + chance(0.1)]), 1),
                pawl.TextEnd(1),
            ]
        for position in range(pick([0, 1, 1, 1, 2, 3, 6])):
            events += self.call(2 + position)
        if chance(0.02):
            self.habit = pick([[], [pawl.ToolCall("", "look", '{"page": 1, "size": 9, "seconds": 0}')]])
        return events, self.random.choices(["done", "length", "paused", "refused"], [40, 2, 1, 1])[0]

    def call(self, index):
        pick = self.random.choice
        seconds = pick([0, 0, 0, 0.1, 0.4, 7, -1])
        name = pick(["pay", "pay", "look", "look", "look", "fly"]) if index else "look"
        arguments = {"page": next(self._serial), "size": pick([9, 9, 3000, 9000, 90_000]), "seconds": seconds}
        text = json.dumps({"invoice": self.invoice(), "seconds": seconds} if name == "pay" else arguments)
        id = pick(["", "call_0", "functions.x:0", *[f"call_{next(self._serial)}"] * 3])
        call = pawl.ToolCall(id, name, text[: pick([None] * 12 + [-4])], index)
        return [pawl.ToolInputStart(name, index), call]

    def check(self, request, model):
        self.requests += 1
        promise(self.requests < 400, "stuck: 400 requests, and no stop")
        violation = strict.violation(request, model)
        promise(not violation, f"invalid request: {violation}")
        if not (isinstance(last := request.history[-1], Note) and last.topic == "summary_request"):
            said = {message.text for message in request.history if isinstance(message, pawl.Prompt)}
            notes = "".join(message.text for message in request.history if isinstance(message, Note))
            filed = "".join(text for path, text in self.shelved.items() if path in notes)
            for prompt in (entry.text for entry in self.written if isinstance(entry, pawl.Prompt)):
                promise(prompt in said or prompt in filed, f"lost: the model cannot see {prompt[:20]!r}")


class Model:
    def __init__(self, world, name):
        self._world, self.name = world, name

    async def window(self):
        return Window(self._world.told_window, 2_000)

    def price(self, usage):
        return 0.0

    async def stream(self, request):
        world, random = self._world, self._world.random
        if world.dead:
            return
        world.check(request, self.name)
        tokens = 200 + sum(map(weigh, request.history)) // 4
        if tokens > world.real_window:
            yield StreamError(Failure("overflow", "Too long.", limit=random.choice([None, world.real_window])))
            return
        events, finish = world.reply(request, self.name)
        events = [pawl.StepStart("anthropic"), *events, StepFinish(finish, Usage(context=random.choice([0, tokens])))]
        if random.random() < 0.2 and not world.habit:  # No fault may end a loop that the guard has missed.
            signed = any(
                isinstance(p, Reasoning) for s in request.history if isinstance(s, Step) for p in s.reply.parts
            )
            kind = random.choice(["transient"] * 8 + ["quota", "fatal", "unreachable", *["reasoning"] * signed])
            fault = random.choice([[], [StreamError(Failure(kind, "Fault.", retry_after=random.choice([None, 2])))]])
            events = events[: random.randrange(len(events) + len(fault))] + fault
        for event in events:
            if random.random() < 0.3:
                await asyncio.sleep(random.random())
            yield event
