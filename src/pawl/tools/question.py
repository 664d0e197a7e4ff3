"""The `question` tool."""

import asyncio
from itertools import chain, repeat
from typing import Annotated

from msgspec import Meta, Struct

from pawl.core.enquiry import Enquiry, Query
from pawl.ports import Asker, Context, Intent, Output
from pawl.tools.base import TypedTool


class Args(Struct, frozen=True):
    questions: Annotated[tuple[Query, ...], Meta(min_length=1, max_length=10)]


class AskUser(TypedTool[Args]):
    """Ask the user about a choice that is theirs and that you cannot find out. Put the option that you advise first.
    `header` is a word or two, and `multiple` lets them pick several."""

    name = "question"
    arguments = Args

    def __init__(self, asker: Asker, turn: asyncio.Lock) -> None:
        """Whoever holds `turn` has the user's ear. Subagents share it."""
        self._asker, self._turn = asker, turn

    def intent(self, args: Args) -> Intent:
        # A write, so that nobody is troubled about a reply that may yet fail.
        return Intent("write", args.questions[0].question, paths=(), timeout=None)

    async def run(self, args: Args, context: Context) -> Output:
        async with self._turn:
            answers = await self._asker(Enquiry(context.session, context.key, args.questions))
        if answers is None:
            return Output("The user dismissed the question.", halt="rejected")
        pairs = zip(args.questions, chain(answers, repeat(())), strict=False)
        lines = (f"{query.question}\nThe user's answer: {'; '.join(chosen) or '(none)'}" for query, chosen in pairs)
        return Output("\n\n".join(lines), {"answers": answers})
