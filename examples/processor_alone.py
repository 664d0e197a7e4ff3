"""Use only the processor: you bring the stream of events, and it runs the calls and gives the verdict."""

import asyncio
from collections.abc import AsyncIterator

from pawl import Continue, Processor, StepFinish, StreamEvent, TextDelta, ToolCall, tool


@tool(read_only=True)
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


async def my_model(processor: Processor) -> AsyncIterator[StreamEvent]:
    """In your program, this sends `processor.history` through some SDK and translates what comes back."""
    if not processor.history:
        yield ToolCall("call_1", "add", '{"a": 19, "b": 23}')
    else:
        yield TextDelta(f"The sum is {processor.history[-1].results[0].output}.")
    yield StepFinish()


async def main() -> None:
    processor = Processor([add])
    while isinstance(verdict := await processor.process(my_model(processor)), Continue):
        pass
    print(verdict)


asyncio.run(main())
