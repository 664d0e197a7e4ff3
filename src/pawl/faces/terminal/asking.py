"""Puts permission questions, and the model's own, to the user. They queue, whichever session they come from."""

import asyncio
from collections.abc import Callable
from functools import cache, partial

from pawl.core.enquiry import Enquiry, Query
from pawl.core.permissions import Answer, Question
from pawl.faces.terminal.dialogs import Heading
from pawl.faces.terminal.diffs import diff_rows
from pawl.faces.terminal.highlight import Highlighter
from pawl.faces.terminal.menu import Item, Menu
from pawl.faces.terminal.screen import Screen
from pawl.faces.terminal.styled_lines import Line, fold, hang, paragraphs, safe, wrap
from pawl.faces.text import one_line
from pawl.links.wrapping import EDITORS

BELL = "\a"
OWN_WORDS, DONE = Item("Answer in my own words…", value="words"), Item("Done", value="done")


class Asking:
    def __init__(self, screen: Screen, speaker: Callable[[str], str], printed: Callable[[Question], None]) -> None:
        """`speaker` names the subagent that has a session, if one does. `printed` hears of a diff in the scrollback."""
        self._screen, self._speaker, self._printed = screen, speaker, printed
        self._turn = asyncio.Lock()

    async def approve(self, question: Question) -> Answer:
        screen, ruling = self._screen, question.ruling
        allowed = ", ".join(f"every {ruling.permission}" if pattern == "*" else pattern for pattern in ruling.always)
        always = [Item("Always allow", f"{allowed} · in this session", "always")] if allowed else []
        refusals = [Item("Reject", value="reject"), Item("Reject, and say what to do instead…", value="tell")]
        menu = Menu([Item("Allow once", value="once"), *always, *refusals])
        async with self._turn:
            screen.send(BELL)
            heading, at_once = self._heading_of(question), False
            while True:
                chosen = await screen.dialogs.ask(heading, menu, at_once=at_once)
                match chosen.value if chosen else "reject":
                    case "once" | "always" | "reject" as reply:
                        return Answer(reply)
                if message := await screen.dialogs.text("What should the model do instead?"):
                    return Answer("reject", message)
                at_once = True

    async def ask(self, enquiry: Enquiry) -> list[list[str]] | None:
        answers: list[list[str]] = []
        async with self._turn:
            self._screen.send(BELL)
            for query in enquiry.queries:
                place = f"{len(answers) + 1} of {len(enquiry.queries)}" if len(enquiry.queries) > 1 else ""
                title = " · ".join(filter(None, [query.header or "Question", place]))
                if (answer := await self._query(query, enquiry.session, title, bool(answers))) is None:
                    return None
                answers.append(answer)
        return answers

    async def _query(self, query: Query, session: str, title: str, at_once: bool) -> list[str] | None:
        def heading(width: int, room: int) -> list[Line]:
            return [*self._title(title, session, width), *paragraphs("", query.question, width)]

        menu, ticked = Menu(), dict.fromkeys((option.label for option in query.options), False)
        while True:
            menu.items = _choices(query, ticked)
            chosen, at_once = await self._screen.dialogs.ask(heading, menu, at_once=at_once), True
            labels = [label for label, on in ticked.items() if on]
            if chosen is None or chosen is DONE:
                return labels if chosen else None
            if chosen is OWN_WORDS:
                if words := await self._screen.dialogs.text(query.question):
                    return [*labels, words]
            elif query.multiple:
                ticked[chosen.value] = not ticked[chosen.value]
            else:
                return [chosen.value]

    def _heading_of(self, question: Question) -> Heading:
        ruling, detail, printed = question.ruling, cache(partial(_detail, question)), False
        title = f"Allow {question.tool} again?" if ruling.permission == "doom_loop" else f"Allow {question.tool}?"
        reason = ruling.reason
        if ruling.permission not in reason:  # It is the name under which a rule can be written.
            reason = f"{reason} Permission: {ruling.permission}.".strip()

        def heading(width: int, room: int) -> list[Line]:
            """What does not fit the screen goes to the scrollback, so all of it can always be read."""
            nonlocal printed
            top, bottom = self._title(title, question.session, width), [[], *paragraphs("", reason, width)]
            if not printed and len(top) + len(detail(width)) + len(bottom) > room:
                self._screen.block(detail(width))
                self._printed(question)
                printed = True
            above = [[("", f"  {one_line(question.title, width // 2)}"), ("muted", " (all of it is above)")]]
            return [*top, *(above if printed else detail(width)), *bottom]

        return heading

    def _title(self, title: str, session: str, width: int) -> list[Line]:
        speaker = self._speaker(session)
        return wrap([("warning bold", title), ("muted", f" · asked by {speaker}" if speaker else "")], width)


def _choices(query: Query, ticked: dict[str, bool]) -> list[Item]:
    if not query.multiple:
        return [*(Item(option.label, option.description, option.label) for option in query.options), OWN_WORDS]
    boxes = {label: "[x]" if on else "[ ]" for label, on in ticked.items()}
    items = (
        Item(f"{boxes[option.label]} {option.label}", option.description, option.label) for option in query.options
    )
    return [*items, OWN_WORDS, DONE]


def _detail(question: Question, width: int) -> list[Line]:
    """All of it, with nothing left out or dressed up: only the tools that edit get to show a diff."""
    if question.ruling.permission != "doom_loop" and question.tool in EDITORS:
        return list(diff_rows(question.detail, width, names=True))
    lines = [safe(line) for line in question.detail.split("\n")]
    if question.ruling.permission == "doom_loop":
        return [row for line in lines for row in hang([("warning", "  ↻ ")], fold([("", line)], width - 4))]
    language, margin = ("bash", "  $ ") if question.tool == "bash" else ("", "  ")
    highlight = Highlighter(language)
    return hang([("muted", margin)], [row for line in lines for row in fold(highlight(line), width - 4)])
