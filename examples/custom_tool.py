"""Give the agent a tool of your own, and watch its events."""

import asyncio

from pawl import Agent, CallMoved, TextDelta, tool


@tool
async def deploy(service: str) -> str:
    """Deploy one service."""
    # A tool is a write unless it is declared read-only, so each call starts at most once, even across a crash.
    return f"{service} is live."


async def main() -> None:
    async with Agent(tools=[deploy]).session() as session:
        async for event in session.send("Ship the API."):
            match event:
                case TextDelta(text=text):
                    print(text, end="", flush=True)
                case CallMoved(name=name, state=state):
                    print(f"[{name}: {state}]")
    print()


asyncio.run(main())
