"""A report in the terminal."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

from click import style

from pawl.faces.formatting import count, dollars, duration, percent, plural
from pawl.faces.report.clock import Span
from pawl.faces.report.contents import REQUESTS, CallRow, Report, Row, Section
from pawl.faces.text import one_line

COLUMNS = {"Step": 5, "Time": 7, "In": 7, "Cached": 6, "Out": 6, "Window": 6, "Cost": 8}  # With their widths.
NEEDED_WIDTH = {"Cached": 80, "Window": 72, "Out": 64, "In": 52}  # A narrower terminal goes without the column.
USES = {"model": "model", "tools": "tools", "person": "waiting for you", "retry": "waiting to retry", "other": "other"}
NOUNS = {"retry": "failed request", "loop": "loop", "compaction": "compaction", "interrupt": "interrupt"}
COLOURS = {"retry": "yellow", "loop": "red", "compaction": "magenta", "interrupt": "yellow"}
DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def listing(report: Report, width: int) -> Iterator[str]:
    started = time.strftime("%Y-%m-%d %H:%M", time.localtime(report.started))
    yield style(report.title, bold=True)
    yield style(f"{report.id}  {started}  {report.directory}", dim=True)
    yield ""
    yield _headings(width)
    for row in report.rows:
        yield from _row(row, width)
    if report.ending == "unfinished":
        yield style("The run has not stopped: it is still at work, or its process was ended.", fg="yellow")
    yield ""
    yield from _totals(report)


def in_full(row: Row, width: int) -> Iterator[str]:
    """One step, with all of its text."""
    yield _headings(width)
    yield _figures(row, width)
    yield f"\n{row.model}. {row.why}".rstrip()
    yield from _sections(row.sections)
    for call in row.calls:
        yield f"\n{style(_call(call, width), bold=True)}"
        yield from _sections(call.sections)
        for file in call.files:
            yield style(f"\nChanged {file.path}", dim=True)
            yield from (style(line, fg=DIFF_COLOURS.get(line[:1])) for line in file.patch.rstrip("\n").split("\n"))


def _sections(sections: Sequence[Section]) -> Iterator[str]:
    for section in sections:
        yield style(f"\n{section.heading}", dim=True)
        yield section.text.rstrip("\n")


def _row(row: Row, width: int) -> Iterator[str]:
    bars, colour = "│ " * row.depth, COLOURS.get(row.mark or "")
    margin = f"{_columns(width, '', '')}  {bars}"
    room = max(width - len(margin), 30)
    if row.kind == "prompt":
        yield style(f"{margin if bars else ''}> {one_line(row.title, room - 11)}{' (undone)' * row.undone}", bold=True)
    elif row.kind in REQUESTS:
        yield style(_figures(row, width), fg=colour, dim=row.undone)
        if row.title:
            yield margin + style(one_line(row.title, room), fg=colour, dim=not colour)
    else:
        colour = colour or ("red" if row.kind == "stop" else None)
        yield margin + style(one_line(row.title, 3 * room), fg=colour, dim=not colour)
    for call in row.calls:
        ran = duration(_seconds(call.spans, "tools")) if _has(call.spans, "tools") else ""
        line = f"{_columns(width, '', ran)}  {bars}{_call(call, room)}"
        yield style(line, fg=None if call.outcome == "ok" else "yellow", dim=row.undone)


def _headings(width: int) -> str:
    return style(f"{_columns(width, *COLUMNS)}  Verdict", dim=True)


def _figures(row: Row, width: int) -> str:
    sent = cached = output = cost = ""
    if tokens := row.tokens:
        sent, cached, output = count(tokens.input), percent(tokens.cached, tokens.input), count(tokens.output)
        cost = dollars(row.cost)
    took = duration(sum(span.end - span.start for span in row.spans[:1]))
    fill = percent(row.context, row.window) if row.context else ""
    verdict = row.verdict
    if (wait := _seconds(row.spans, "retry")) >= 0.05:
        verdict += f" after {duration(wait)}"
    if row.mark == "loop":
        verdict += " (in a loop)"
    return f"{_columns(width, row.label, took, sent, cached, output, fill, cost)}  {verdict}".rstrip()


def _call(call: CallRow, room: int) -> str:
    """Where there is too little room, the title and the notes get half each."""
    title = f"{'→' if call.outcome in ('ok', 'unfinished') else '✗'} {call.name} {call.title}"
    if not (notes := "; ".join(filter(None, _notes(call)))):
        return one_line(title, room)
    notes = one_line(notes, max(room // 2, room - len(title)) - 3)
    return f"{one_line(title, room - len(notes) - 3)} ({notes})"


def _notes(call: CallRow) -> Iterator[str]:
    if _has(call.spans, "person"):
        yield f"you took {duration(_seconds(call.spans, 'person'))}"
    if files := call.files:
        names = plural(len(files), "file") if len(files) > 1 else files[0].path
        counts = f"+{sum(file.additions for file in files)} -{sum(file.deletions for file in files)}"
        changed = counts if names == call.title else f"{names} {counts}"
        yield f"{changed}, and {call.more_files:,} more" if call.more_files else changed
    if call.outcome == "ok" or call.remark.lower().startswith(call.outcome):
        yield call.remark
    else:
        yield f"{call.outcome}: {call.remark}".removesuffix(": ")


def _totals(report: Report) -> Iterator[str]:
    tokens = report.tokens
    cached = f" ({percent(tokens.cached, tokens.input)} cached)" if tokens.input else ""
    cost = [] if report.cost is None else [dollars(report.cost)]
    if report.unpriced:
        cost.append(f"no price is known for {', '.join(report.unpriced)}")
    totals = {
        "Work": ", ".join(_work(report.rows)),
        "Time": f"{duration(report.seconds)}: {', '.join(_uses(report))}".removesuffix(": "),
        "Tools": ", ".join(_slowest_tools(report.rows)),
        "Tokens": f"{count(tokens.input)} in{cached}, {count(tokens.output)} out",
        "Models": ", ".join(report.models),
        "Cost": "; ".join(cost),
    }
    yield from (f"{style(f'{name:<7}', dim=True)} {text}" for name, text in totals.items() if text)


def _work(rows: Sequence[Row]) -> Iterator[str]:
    steps, marks = [row for row in rows if row.kind == "step"], [row.mark for row in rows]
    yield plural(len(steps), "step")
    yield plural(sum(len(row.calls) for row in steps), "call")
    yield from (plural(marks.count(mark), noun) for mark, noun in NOUNS.items() if mark in marks)
    if subagents := {row.session for row in rows if row.session}:
        yield plural(len(subagents), "subagent")


def _uses(report: Report) -> Iterator[str]:
    for use, seconds in sorted(report.shares.items(), key=lambda share: -share[1]):
        if seconds > report.seconds / 200:  # Less would show as 0%.
            yield f"{USES[use]} {percent(seconds, report.seconds)}"


def _slowest_tools(rows: Sequence[Row]) -> list[str]:
    by_tool: dict[str, float] = defaultdict(float)
    for call in (call for row in rows for call in row.calls):
        by_tool[call.name] += _seconds(call.spans, "tools")
    return [f"{name} {duration(seconds)}" for name, seconds in sorted(by_tool.items(), key=lambda tool: -tool[1])[:5]]


def _columns(width: int, label: str, *cells: str) -> str:
    columns = zip(cells, list(COLUMNS)[1:], strict=False)
    shown = (cell.rjust(COLUMNS[name]) for cell, name in columns if width >= NEEDED_WIDTH.get(name, 0))
    return " ".join([label.ljust(COLUMNS["Step"]), *shown])


def _has(spans: Sequence[Span], use: str) -> bool:
    return any(span.use == use for span in spans)


def _seconds(spans: Sequence[Span], use: str) -> float:
    return sum(span.end - span.start for span in spans if span.use == use)
