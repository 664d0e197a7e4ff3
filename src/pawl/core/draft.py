"""A reply while it streams."""

from pawl.core.loops import BABBLE, repeated_span
from pawl.core.parts import Call, Native, Part, ProviderCall, ProviderResult, Reasoning, Text
from pawl.core.stream import ReasoningEnd, TextEnd, ToolCall

MAX_CALLS = 500
Prose = type[Text] | type[Reasoning]


class _Block:
    """Text or reasoning that has not ended."""

    def __init__(self, kind: Prose, place: int) -> None:
        self.kind, self.place = kind, place
        self.chunks: list[str] = []
        self.tail = b""
        self.checked = self.unchecked = 0

    def write(self, text: str) -> int:
        """Returns the bytes in a span that the block keeps repeating, or 0."""
        self.chunks.append(text)
        self.unchecked += len(text)
        if self.unchecked < BABBLE // 8:
            return 0
        self.tail = (self.tail + "".join(self.chunks[self.checked :]).encode(errors="replace"))[-BABBLE:]
        self.checked, self.unchecked = len(self.chunks), 0
        return repeated_span(self.tail)


class Draft:
    def __init__(self, step: int, taken_ids: set[str]) -> None:
        self.step = step
        self.repeating = False
        self._taken_ids = taken_ids
        self._parts: list[tuple[int, Part]] = []
        self._open: dict[tuple[Prose, int], _Block] = {}
        self._keys: dict[int, str] = {}  # Of calls whose input has begun, by index.
        self._calls = 0
        self._seen: set[tuple[type, str]] = set()

    def open(self, kind: Prose, index: int) -> _Block:
        if (block := self._open.get((kind, index))) is None:
            block = self._open[kind, index] = _Block(kind, len(self._parts))
            self._parts.append((index, kind("")))
        return block

    def write(self, kind: Prose, index: int, text: str) -> None:
        block = self.open(kind, index)
        if span := block.write(text):
            whole = "".join(block.chunks).encode(errors="replace")
            end = len(whole) - BABBLE
            while end >= span and whole[end - span : end] == whole[end : end + span]:
                end -= span
            # The rest would teach the model to do it again.
            block.chunks = [whole[: end + span].decode(errors="ignore"), " […]"]
            self.repeating = True

    def close(self, kind: Prose, index: int, text: str | None, native: Native | None, signed: bool = False) -> None:
        block = self.open(kind, index)
        del self._open[kind, index]
        text = "".join(block.chunks) if text is None else text
        self._parts[block.place] = (index, Text(text, native) if kind is Text else Reasoning(text, native, signed))

    def loose_ends(self) -> list[TextEnd | ReasoningEnd]:
        return [TextEnd(index) if kind is Text else ReasoningEnd(index) for kind, index in self._open]

    def key(self, index: int) -> str:
        """The key of the call that is being written at `index`."""
        if index not in self._keys:
            self._keys[index] = f"{self.step}.{self._calls}"
            self._calls += 1
            self.repeating |= self._calls > MAX_CALLS
        return self._keys[index]

    def call(self, event: ToolCall) -> Call:
        key = self.key(event.index)
        del self._keys[event.index]
        fresh = event.id and event.id not in self._taken_ids and (Call, event.id) not in self._seen
        call = Call(
            key, event.id if fresh else f"pawl_{key.replace('.', '_')}", event.name, event.arguments, event.native
        )
        self.add(event.index, call)
        return call

    def add(self, index: int, part: Part) -> None:
        if isinstance(part, Call | ProviderCall | ProviderResult) and part.id:
            if (type(part), part.id) in self._seen:
                return  # Providers announce their own calls more than once.
            self._seen.add((type(part), part.id))
        self._parts.append((index, part))

    def parts(self) -> tuple[Part, ...]:
        ordered = sorted(self._parts, key=lambda indexed: indexed[0])
        return tuple(part for _, part in ordered if part != Text("") and part != Reasoning(""))
