"""How a call looks, while it runs and when it is over."""

import re
import time
from itertools import islice

from pawl.core.calls import CallState
from pawl.core.messages import Result
from pawl.faces.formatting import duration, plural
from pawl.faces.terminal.diffs import diff_rows, tally
from pawl.faces.terminal.lines import Line, cells, clip, fold, hang, more, plain, wrap
from pawl.faces.text import one_line

SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
TAIL, DIFF_ROWS = 4, 30
MARGIN: Line = [("muted", "  │ ")]
REFUSED = {"rejected": "rejected", "interrupted": "interrupted", "looped": "not run", "repeated": "not run"}
_COLOURS = re.compile(r"\x1b\[[\d;]*[mK]")
_EXIT = re.compile(r"\n?\[Exit code \d+\.\]")


class Running:
    """A call that has no result yet."""

    def __init__(self, name: str) -> None:
        self.name, self.title, self.output = name, "", ""
        self.state: CallState = "pending"
        self.started = time.time()

    def rows(self, width: int) -> list[Line]:
        if self.state == "asking":
            return [_heading(("warning", "?"), self.name, self.title, [("muted", "waiting for you")], width)]
        if self.state != "running":  # It is over, and its result waits for the end of the reply.
            return [_heading(("muted", "·"), self.name, self.title, [], width)]
        heading = _heading(("accent", spinner()), self.name, self.title, [("muted", since(self.started))], width)
        return [heading, *(clip([*MARGIN, ("muted", line)], width) for line in _lines(self.output)[-TAIL:])]


def live(calls: list[Running], width: int) -> list[Line]:
    """Those that have not started share one row, so that they cannot push the others off the screen."""
    waiting = [call.name for call in calls if call.state == "pending"]
    rows = [row for call in calls if call.state != "pending" for row in call.rows(width)]
    return [*rows, [("muted", f"· {', '.join(waiting)}")]] if waiting else rows


def spinner() -> str:
    return SPINNER[int(time.time() * 10) % len(SPINNER)]


def since(moment: float) -> str:
    seconds = max(time.time() - moment, 0)
    return f"{seconds:.0f} s" if seconds < 59.5 else duration(max(seconds, 60))


def finished(call: Running, result: Result, width: int, *, whole: bool = False, brief: bool = False) -> list[Line]:
    """`whole` shows all of the output, and `brief` leaves out a diff that the user has seen."""
    failed = result.outcome != "ok" or bool(result.details.get("exit"))
    mark = ("warning", "⊘") if result.outcome in (*REFUSED, "denied") else ("bad", "✗") if failed else ("good", "✓")
    seconds = result.time - (result.started or result.time)
    facts = _facts(result)
    facts += [("muted", " · " * bool(facts) + duration(seconds))] * (seconds >= 0.01 and call.name != "question")
    heading = _heading(mark, call.name, result.title or call.title, facts, width)
    if result.outcome in REFUSED:
        return [heading, *_output(call.output, width, whole)]
    if result.outcome != "ok":
        rows = [row for line in _lines(result.output) for row in wrap([(mark[0], line)], width - 4)]
        return [heading, *hang(MARGIN, rows if whole else rows[:TAIL], MARGIN)]
    if patch := result.details.get("diff"):
        return [heading] if brief else [heading, *_diff(str(patch), width, whole)]
    if whole or call.name in ("bash", "job", "question"):
        return [heading, *_output(_EXIT.sub("", result.output), width, whole)]
    return [heading]


def _heading(mark: tuple[str, str], name: str, title: str, facts: Line, width: int) -> Line:
    suffix = [("", "  "), *facts] if facts else []
    title = one_line(title, width) if name != "question" else ""
    return [*clip([mark, ("bold", f" {name}"), ("", f" {title}".rstrip())], width - cells(plain(suffix))), *suffix]


def _facts(result: Result) -> Line:
    details = result.details
    if result.outcome in REFUSED:
        return [("muted", REFUSED[result.outcome])]
    if details.get("exit"):
        return [("warning", f"exit {details['exit']}")]
    if patch := details.get("diff"):
        counted = details.get("files") or [details.get("filediff") or _count(str(patch))]
        return tally(*(sum(file.get(kind, 0) for file in counted) for kind in ("additions", "deletions")))
    if "matches" in details:
        return [("muted", f"{details['matches']} found")]
    return [("muted", plural(details["count"], "file"))] if isinstance(details.get("count"), int) else []


def _count(patch: str) -> dict[str, int]:
    return {"additions": patch.count("\n+") - 1, "deletions": patch.count("\n-")}


def _diff(patch: str, width: int, whole: bool) -> list[Line]:
    rows = diff_rows(patch, width, names=patch.count("\n+++ ") > 1)
    shown = list(islice(rows, None if whole else DIFF_ROWS))
    return [*shown, [("", "  "), *more(left, " (Ctrl+O)")]] if (left := sum(1 for _ in rows)) else shown


def _output(text: str, width: int, whole: bool) -> list[Line]:
    lines = _lines(text)
    if whole:
        return hang(MARGIN, [row for line in lines for row in fold([("", line)], width - 4)], MARGIN)
    rows = [clip([("muted", line)], width - 4) for line in lines]
    return hang(MARGIN, [more(len(rows) - TAIL, " (Ctrl+O)"), *rows[-TAIL:]] if rows[TAIL + 1 :] else rows, MARGIN)


def _lines(output: str) -> list[str]:
    """As a terminal would have left them, without the colours. A progress bar is its last state."""
    lines = _COLOURS.sub("", output).strip("\r\n").split("\n")
    return [line.rstrip("\r").rpartition("\r")[2] for line in lines] if output.strip() else []
