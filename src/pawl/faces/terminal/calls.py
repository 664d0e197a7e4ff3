"""How a call looks, while it runs and when it is over."""

import re
import time
from contextlib import suppress
from itertools import islice

import msgspec

from pawl.core.calls import CallState
from pawl.core.messages import Result
from pawl.faces.formatting import duration, plural
from pawl.faces.terminal.diffs import diff_rows, tally
from pawl.faces.terminal.styled_lines import Line, Piece, cells, clip, fold, hang, more, plain, wrap
from pawl.faces.text import one_line

SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
TAIL, DIFF_ROWS = 4, 30
EXPAND = " (Ctrl+O)"
MARGIN: Line = [("muted", "  │ ")]
REFUSED = {"rejected": "rejected", "interrupted": "interrupted", "looped": "not run", "repeated": "not run"}
_COLOURS = re.compile(r"\x1b\[[\d;]*[mK]")
_EXIT = re.compile(r"\n?\[Exit code \d+\.\]")


class Running:
    """A call that has no result yet."""

    def __init__(self, name: str, arguments: str = "") -> None:
        self.name, self.arguments = name, arguments
        self.title = self.output = ""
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
    mark, patch = _mark(result), _patch(call, result)
    facts = _facts(result, patch)
    if (seconds := result.time - (result.started or result.time)) >= 0.01 and call.name != "question":
        facts.append(("muted", f" · {duration(seconds)}" if facts else duration(seconds)))
    heading = _heading(mark, call.name, result.title or call.title, facts, width)
    if result.outcome in REFUSED:
        return [heading, *_output(call.output, width, whole)]
    if result.outcome != "ok":
        return [heading, *_failure(result.output, mark[0], width, whole)]
    if patch:
        return [heading] if brief else [heading, *_diff(patch, width, whole)]
    if whole or call.name in ("bash", "job", "question"):
        return [heading, *_output(_EXIT.sub("", result.output), width, whole)]
    return [heading]


def is_cut(rows: list[Line]) -> bool:
    """Whether the rows of a finished call offer to show more."""
    return any(plain(row).endswith(EXPAND) for row in rows)


def _mark(result: Result) -> Piece:
    if result.outcome in REFUSED or result.outcome == "denied":
        return "warning", "⊘"
    return ("good", "✓") if result.outcome == "ok" and not result.details.get("exit") else ("bad", "✗")


def _patch(call: Running, result: Result) -> str:
    """A new file has no diff in its result, because all of it is in the call's arguments."""
    if call.name == "write" and result.details.get("exists") is False:
        with suppress(ValueError, KeyError):
            if content := str(msgspec.json.decode(call.arguments, type=dict)["content"]):
                lines = content.removesuffix("\n").split("\n")
                return f"--- /dev/null\n+++ {result.title}\n@@ -0,0 +1,{len(lines)} @@\n+" + "\n+".join(lines)
    return str(result.details.get("diff", ""))


def _heading(mark: Piece, name: str, title: str, facts: Line, width: int) -> Line:
    suffix = [("", "  "), *facts] if facts else []
    title = "" if name == "question" else one_line(title.strip().replace("\n", " ↵ "), width)
    return [*clip([mark, ("bold", f" {name}"), ("", f" {title}".rstrip())], width - cells(plain(suffix))), *suffix]


def _facts(result: Result, patch: str) -> Line:
    details = result.details
    if result.outcome in REFUSED:
        return [("muted", REFUSED[result.outcome])]
    if details.get("exit"):
        return [("warning", f"exit {details['exit']}")]
    if patch:  # It may have been shortened, so the tool's own counts come first.
        counted = details.get("files") or [details.get("filediff") or _count(patch)]
        return tally(*(sum(file.get(kind, 0) for file in counted) for kind in ("additions", "deletions")))
    if "matches" in details:
        return [("muted", f"{details['matches']} found")]
    return [("muted", plural(details["count"], "file"))] if isinstance(details.get("count"), int) else []


def _count(patch: str) -> dict[str, int]:
    return {"additions": patch.count("\n+") - 1, "deletions": patch.count("\n-")}


def _diff(patch: str, width: int, whole: bool) -> list[Line]:
    rows = diff_rows(patch, width, names=patch.count("\n+++ ") > 1)
    shown = list(islice(rows, None if whole else DIFF_ROWS))
    return [*shown, [("", "  "), *more(left, EXPAND)]] if (left := sum(1 for _ in rows)) else shown


def _failure(text: str, style: str, width: int, whole: bool) -> list[Line]:
    """Its start, where the cause is."""
    rows = [row for line in _lines(text) for row in wrap([(style, line)], width - 4)]
    if not whole and len(rows) > TAIL + 1:
        rows = [*rows[:TAIL], more(len(rows) - TAIL, EXPAND)]
    return hang(MARGIN, rows, MARGIN)


def _output(text: str, width: int, whole: bool) -> list[Line]:
    lines = _lines(text)
    if whole:
        return hang(MARGIN, [row for line in lines for row in fold([("", line)], width - 4)], MARGIN)
    left_out = len(lines) - TAIL if len(lines) > TAIL + 1 else 0
    rows = [clip([("muted", line)], width - 4) for line in lines[left_out:]]
    return hang(MARGIN, [more(left_out, EXPAND), *rows] if left_out else rows, MARGIN)


def _lines(output: str) -> list[str]:
    """As a terminal would have left them, without the colours. A progress bar is its last state."""
    lines = _COLOURS.sub("", output).strip("\r\n").split("\n")
    return [line.rstrip("\r").rpartition("\r")[2] for line in lines] if output.strip() else []
