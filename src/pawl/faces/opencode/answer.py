"""One step as an assistant's message: sketched while its reply streams, and redrawn from the journal's entries."""

import time

from pawl.core import stream as s
from pawl.core.calls import CallMoved
from pawl.core.events import CallProgress, Event
from pawl.core.messages import Reply, Result
from pawl.core.parts import Call, ProviderCall, ProviderResult, Reasoning, Text
from pawl.faces.opencode import shapes
from pawl.faces.opencode.message import Emit, Message
from pawl.faces.opencode.shapes import Json, millis

START, FINISH = 0, 0xFFFF  # The slots of the parts that frame a step.
ATTACHMENTS = 0x8000  # Where the slots of results' attachments begin.


class Answer(Message):
    def __init__(self, session: str, stamp: int, emit: Emit, **fields: object) -> None:
        super().__init__(session, stamp, emit, **fields)
        self.reply: Reply | None = None
        self._prose: dict[tuple[str, int], tuple[int, list[str]]] = {}  # The slot and text so far of each open block.
        self._writing: dict[int, int] = {}  # The slots of calls that are not whole yet, by their index in the stream.
        self._calls: dict[str, int] = {}  # Slots by key.
        self.put(START, {"type": "step-start"})

    @property
    def whole(self) -> Json:
        for slot, chunks in self._prose.values():
            self.parts[slot]["text"] = "".join(chunks)
        return super().whole

    def sketch(self, event: Event) -> None:
        """Takes what is heard only live. A block gets its slot with its first text, as empty ones are not stored."""
        match event:
            case s.TextDelta(text=text) | s.ReasoningDelta(text=text) if text:
                self._write("text" if type(event) is s.TextDelta else "reasoning", event.index, text)
            case s.TextEnd() | s.ReasoningEnd():
                self._close("text" if type(event) is s.TextEnd else "reasoning", event.index, event.text)
            case s.ToolInputStart():
                self.put(self._writing.setdefault(event.index, len(self.parts)), _call("", event.name, ""))
            case s.ToolCall() if not (event.by_provider and self._shows(event.id)):
                self.put(self._writing.pop(event.index, len(self.parts)), _call(event.id, event.name, event.arguments))
            case CallMoved(state="pending"):  # It follows the event that began the call.
                self._calls[event.key] = len(self.parts) - 1
            case CallMoved(state="asking" | "running"):
                self.run(event.key, time.time(), event.title)
            case CallProgress():
                self.run(event.key, time.time(), output=event.text)

    def erase(self, start: int = START + 1) -> None:
        """Takes the sketch away, from a slot on."""
        for slot in range(start, len(self.parts)):
            self.drop(slot)
        self._prose, self._writing, self._calls = {}, {}, {}

    def commit(self, reply: Reply) -> None:
        states = {key: self.parts[slot]["state"] for key, slot in self._calls.items()}
        results = {part.id: part for part in reply.parts if isinstance(part, ProviderResult)}
        shown = [part for part in reply.parts if isinstance(part, Text | Reasoning | Call | ProviderCall)]
        times = {"start": millis(reply.started or reply.time), "end": millis(reply.time)}
        self.reply = reply
        self.erase(len(shown) + 1)
        for slot, part in enumerate(shown, 1):
            if isinstance(part, Text | Reasoning):
                self._finish(slot, {"type": "text" if type(part) is Text else "reasoning", "text": part.text}, times)
            elif isinstance(part, ProviderCall):
                self.put(slot, _provider_call(part, results.get(part.id), reply))
            else:
                self._calls[part.key] = slot
                fields = _call(part.id, part.name, part.arguments)
                running = states.get(part.key, {}).get("status") == "running"  # A read can start mid-stream.
                self.put(slot, fields | {"state": states[part.key]} if running else fields)

    def call(self, key: str) -> Json | None:
        return self.parts[self._calls[key]] if key in self._calls else None

    def run(self, key: str, since: float, title: str = "", **metadata: object) -> None:
        if (part := self.call(key)) and (state := part["state"])["status"] in ("pending", "running"):
            if state["status"] == "pending":
                state = {"status": "running", "input": state["input"], "time": {"start": millis(since)}}
            news = {"title": title or state.get("title", ""), "metadata": state.get("metadata", {}) | metadata}
            self.put(self._calls[key], part | {"state": state | news})

    def end(self, result: Result) -> None:
        if part := self.call(result.key):
            slot, state = self._calls[result.key], shapes.ended(part["tool"], part["state"]["input"], result)
            if result.attachments and result.outcome == "ok":
                files = enumerate(result.attachments, ATTACHMENTS + 32 * slot)
                state["attachments"] = [self.address(at) | shapes.file(attachment) for at, attachment in files]
            self.put(slot, part | {"state": state})

    def settle(self, reply: Reply, seconds: float, cost: float) -> None:
        spent, finish = {"cost": cost, "tokens": shapes.step_tokens(reply.usage)}, shapes.finish(reply)
        self.put(FINISH, {"type": "step-finish", "reason": finish, **spent})
        self.complete(seconds, **spent, **({} if reply.finish == "interrupted" else {"finish": finish}))

    def _write(self, kind: str, index: int, text: str) -> None:
        if (block := self._prose.get((kind, index))) is None:
            block = self._prose[kind, index] = (len(self.parts), [])
            self.put(block[0], {"type": kind, "text": "", "time": {"start": millis(time.time())}})
        block[1].append(text)
        self.announce_text(block[0], text)

    def _close(self, kind: str, index: int, text: str | None) -> None:
        if text and (kind, index) not in self._prose:
            self._write(kind, index, text)
        if block := self._prose.pop((kind, index), None):
            slot, chunks = block
            # Clients print a text when it has an end, so it gets one only with its reply. Reasoning spins until it has.
            times = self.parts[slot]["time"] | ({} if kind == "text" else {"end": millis(time.time())})
            self.put(slot, {"type": kind, "text": text or "".join(chunks), "time": times})

    def _finish(self, slot: int, prose: Json, times: Json) -> None:
        shown = self.parts.get(slot, {})
        if prose.items() <= shown.items() and "end" in shown["time"]:
            shown["time"] = times  # Announced again, it would be printed again.
        else:
            self.put(slot, prose | {"time": times})

    def _shows(self, call_id: str) -> bool:
        """Providers announce their own calls more than once."""
        return any(part.get("callID") == call_id for part in self.parts.values())


def _call(id: str, name: str, arguments: str) -> Json:
    state = {"status": "pending", "input": shapes.arguments(arguments), "raw": ""}
    return {"type": "tool", "callID": id, "tool": name, "state": state}


def _provider_call(call: ProviderCall, result: ProviderResult | None, reply: Reply) -> Json:
    output, failed = (result.output, result.failed) if result else ("", False)
    ending = Result("", "error" if failed else "ok", output, started=reply.started, time=reply.time)
    state = shapes.ended(call.name, shapes.arguments(call.arguments), ending)
    return _call(call.id, call.name, "") | {"state": state, "metadata": {"providerExecuted": True}}
