"""Turns a session's events into rows: for the scrollback when they are finished, and live until then."""

import time
from collections.abc import Callable, Sequence

from pawl.app.account import NUDGES
from pawl.core import stream as s
from pawl.core.calls import CallMoved
from pawl.core.entries import Compacted, Failed, Planned, Stopped, Switched, Todo
from pawl.core.events import CallProgress, Event, Retrying
from pawl.core.messages import Message, Note, Prompt, Reply, Result, Step
from pawl.core.parts import Reasoning, Text
from pawl.core.verdict import Compact
from pawl.faces import describe
from pawl.faces.terminal import calls
from pawl.faces.terminal.early import PROMPT
from pawl.faces.terminal.markdown import Markdown
from pawl.faces.terminal.preferences import Preferences
from pawl.faces.terminal.screen import Screen
from pawl.faces.terminal.styled_lines import Line, banded, clip, hang, more, paragraphs, styled
from pawl.faces.terminal.todos import todo_rows
from pawl.faces.text import one_line

PROMPT_LINES, RECENT_TURNS, RECENT_MESSAGES = 12, 3, 60


class Feed:
    def __init__(self, screen: Screen, preferences: Preferences, attached: Callable[[str], list[str]]) -> None:
        """`attached` names the files that go with a prompt's text."""
        self._screen, self._preferences, self._attached = screen, preferences, attached
        self._prose: Markdown | None = None
        self._reasoning = self._spoke = self._by_user = False
        self._todos: Sequence[Todo] = ()  # If they have changed in this run.
        self._model = ""  # The one that has failed in this run, if any has.
        self._retry: tuple[Retrying, float] | None = None
        self.activity = "Working"
        self.command = ""  # As it was typed. It is shown in place of the prompt that it expands to.
        self.calls: dict[str, calls.Running] = {}
        self.seen: set[str] = set()  # The calls whose diffs are in the scrollback already.
        self._last: tuple[calls.Running, Result] | None = None
        self._cut: list[tuple[calls.Running, Result]] = []  # This turn's calls that are shown only in part.

    def __call__(self, event: Event) -> None:
        screen, self._retry = self._screen, None
        match event:
            case s.TextDelta():
                self._write(event.text, reasoning=False)
            case s.ReasoningDelta():
                self._write(event.text, reasoning=True)
            case s.TextEnd() | s.ReasoningEnd():
                self._end_prose()
            case Reply():
                self._end_prose()
                for call in event.calls:
                    if call.key in self.calls:
                        self.calls[call.key].arguments = call.arguments
            case s.StepStart():
                self._spoke, self.activity = False, "Working"
            case s.ToolCall(by_provider=True):
                screen.block([clip([("bold", f"→ {event.name} "), ("", event.arguments)], screen.width)])
            case CallMoved():
                self._move(event)
            case CallProgress() if event.key in self.calls:
                self.calls[event.key].output = event.text
            case Result():
                self._result(event)
            case Prompt():
                self._prompt(event)
            case Note() if event.topic in NUDGES:
                screen.say(f"pawl told the model: {one_line(event.text, 300)}")
            case Planned():
                self._todos = event.todos
            case Failed():
                self._fail(event)
            case Retrying():
                self._retry = event, time.time() + event.delay
            case Switched() if self._model:
                screen.say(f"{self._model} has failed. Going on with {event.model}.", "warning")
            case Compact():
                self.activity = "Compacting"
            case Compacted():
                screen.say(describe.compacted(event))
            case Stopped():
                self._stop(event)
        screen.refresh()

    def heading(self, title: str) -> None:
        self._screen.block([[("muted", "── "), ("bold", one_line(title, self._screen.width - 8)), ("muted", " ──")]])

    def expand(self) -> None:
        """Shows all of the newest call that was cut short, and of an earlier one each time. Else of the last call."""
        if chosen := self._cut.pop() if self._cut else self._last:
            self._screen.block(calls.finished(*chosen, self._screen.width, whole=True))
        else:
            self._screen.say("There has been no call yet.")

    def replay(self, history: Sequence[Message]) -> None:
        """Shows the recent turns of a session that is opened again."""
        prompts = [at for at, message in enumerate(history) if isinstance(message, Prompt)]
        first = max(prompts[-RECENT_TURNS] if len(prompts) > RECENT_TURNS else 0, len(history) - RECENT_MESSAGES)
        if first:
            self._screen.say("… earlier steps are not shown. /export saves them all.")
        for message in history[first:]:
            if not isinstance(message, Step):
                self(message)
                continue
            for part in message.reply.parts:
                if isinstance(part, Text | Reasoning):
                    self._write(part.text, reasoning=isinstance(part, Reasoning))
                    self._end_prose()
            for call, result in zip(message.reply.calls, message.results, strict=True):
                self.calls[call.key] = calls.Running(call.name, call.arguments)
                self._result(result)

    def rows(self, width: int, *, asking: bool = False) -> list[Line]:
        """While a question is shown, the call that asks it is not."""
        rows = [styled(self._style, row) for row in self._prose.unfinished()] if self._prose else []
        shown = [call for call in self.calls.values() if call.name != "todowrite"]
        if asking:
            shown = [call for call in shown if call.name != "question" and call.state != "asking"]
        rows += calls.live(shown, width)
        if self._retry:
            event, due = self._retry
            rows += [[], *paragraphs("warning", describe.retrying(event, max(due - time.time(), 0)), width)]
        return rows

    @property
    def _style(self) -> str:
        return "muted italic" if self._reasoning else ""

    def _write(self, text: str, *, reasoning: bool) -> None:
        screen, self.activity = self._screen, "Thinking" if reasoning else "Writing"
        if reasoning and not self._preferences.thinking:
            return
        if self._prose is None or reasoning != self._reasoning:
            self._end_prose()
            screen.show([[]])
            self._prose, self._reasoning, self._spoke = Markdown(self._show, lambda: screen.width), reasoning, True
        self._prose.feed(text)

    def _show(self, rows: list[Line]) -> None:
        self._screen.show([styled(self._style, row) for row in rows] if self._reasoning else rows)

    def _end_prose(self) -> None:
        self.activity = "Working"
        if self._prose:
            self._prose.close()
            self._screen.show([[]])
            self._prose = None

    def _prompt(self, prompt: Prompt) -> None:
        width, lines = self._screen.width - 2, (self.command or prompt.text).split("\n")
        rows = paragraphs("bold", "\n".join(lines[:PROMPT_LINES]), width)
        if len(lines) > PROMPT_LINES:
            rows.append(more(len(lines) - PROMPT_LINES))
        if prompt.context and (names := self._attached(prompt.text)):
            rows += paragraphs("muted", f"Attached: {', '.join(names)}", width)
        self._screen.block(banded("band", row) for row in hang([("accent bold", PROMPT)], rows))
        self._by_user, self.command, self._cut = prompt.text.startswith("!"), "", []

    def _move(self, moved: CallMoved) -> None:
        if moved.state == "pending":
            self.calls[moved.key] = calls.Running(moved.name)
        elif moved.state == "settled":
            self.calls.pop(moved.key, None)
        elif call := self.calls.get(moved.key):
            call.state, call.title, call.started = moved.state, moved.title, time.time()

    def _result(self, result: Result) -> None:
        call = self.calls.pop(result.key, None) or calls.Running("call")
        if call.name != "todowrite" or result.outcome != "ok":
            rows = calls.finished(call, result, self._screen.width, whole=self._by_user, brief=result.key in self.seen)
            self._screen.show([*rows, []] if len(rows) > 1 else rows)
            self._last = call, result
            if calls.is_cut(rows):
                self._cut.append(self._last)

    def _fail(self, failed: Failed) -> None:
        self._end_prose()
        self._model = failed.model
        if self._spoke:
            self._screen.say("The reply above broke off, and is dropped.", "warning")

    def _stop(self, stopped: Stopped) -> None:
        self._end_prose()
        self._screen.block(todo_rows(self._todos, self._screen.width))
        if stopped.reason == "blocked":
            text = stopped.text.replace("The user rejected", "You rejected")  # It was worded for the model.
            self._screen.say(f"{text} Say what to do instead.", "warning")
        elif stopped.reason != "done":
            self._screen.say(describe.stopped(stopped), "warning" if stopped.reason == "interrupted" else "bad")
        self._todos, self._model, self.command = (), "", ""
