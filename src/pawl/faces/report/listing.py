"""A story in the terminal."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

from click import style

from pawl.faces.report.clock import Span
from pawl.faces.report.figures import count, dollars, duration, percent, plural
from pawl.faces.report.story import REQUESTS, CallRow, Row, Section, Story
from pawl.faces.text import one_line

HEADINGS = ("Step", "Time", "In", "Cached", "Out", "Window", "Cost")
WIDTHS = (5, 7, 7, 6, 6, 6, 8)
USES = {"model": "model", "tools": "tools", "person": "waiting for you", "retry": "waiting to retry", "other": "other"}
COLOURS = {"retry": "yellow", "loop": "red", "compaction": "magenta", "interrupt": "yellow"}
DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def listing(story: Story, width: int) -> Iterator[str]:
    started = time.strftime("%Y-%m-%d %H:%M", time.localtime(story.started))
    yield style(story.title, bold=True)
    yield style(f"{story.id}  {started}  {story.directory}", dim=True)
    yield ""
    yield style(f"{_columns(*HEADINGS)}  Verdict", dim=True)
    for row in story.rows:
        yield from _row(row, width)
    if story.ending == "unfinished":
        yield style("The run has not stopped: it is still at work, or its process was ended.", fg="yellow")
    yield ""
    yield from _totals(story)


def in_full(row: Row, width: int) -> Iterator[str]:
    """One step, with all of its text."""
    yield style(f"{_columns(*HEADINGS)}  Verdict", dim=True)
    yield _figures(row)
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
    margin = f"{_columns('', '')}  {bars}"
    room = max(width - len(margin), 30)
    if row.kind == "prompt":
        yield style(f"{margin if bars else ''}> {one_line(row.title, room - 11)}{' (undone)' * row.undone}", bold=True)
    elif row.kind in REQUESTS:
        yield style(_figures(row), fg=colour, dim=row.undone)
        if row.title:
            yield margin + style(one_line(row.title, room), fg=colour, dim=not colour)
    else:
        colour = colour or ("red" if row.kind == "stop" else None)
        yield margin + style(one_line(row.title, 3 * room), fg=colour, dim=not colour)
    for call in row.calls:
        ran = duration(_seconds(call.spans, "tools")) if _has(call.spans, "tools") else ""
        line = f"{_columns('', ran)}  {bars}{_call(call, room)}"
        yield style(line, fg=None if call.outcome == "ok" else "yellow", dim=row.undone)


def _figures(row: Row) -> str:
    tokens, took = row.tokens, duration(sum(span.end - span.start for span in row.spans[:1]))
    counts = (count(tokens.input), percent(tokens.cached, tokens.input), count(tokens.output)) if tokens else [""] * 3
    fill, cost = percent(row.context, row.window) if row.context else "", dollars(row.cost) if tokens else ""
    waited = f" after {duration(wait)}" if (wait := _seconds(row.spans, "retry")) >= 0.05 else ""
    looping = " (in a loop)" * (row.mark == "loop")
    return f"{_columns(row.label, took, *counts, fill, cost)}  {row.verdict}{waited}{looping}".rstrip()


def _call(call: CallRow, room: int) -> str:
    notes = [call.remark] if call.outcome == "ok" else [f"{call.outcome}: {call.remark}".removesuffix(": ")]
    if files := call.files:
        counts = f"+{sum(file.additions for file in files)} -{sum(file.deletions for file in files)}"
        names = plural(len(files), "file") if files[1:] else "" if files[0].path == call.title else files[0].path
        notes.insert(0, f"{names} {counts}".strip() + f", and {call.more_files:,} more" * bool(call.more_files))
    if _has(call.spans, "person"):
        notes.insert(0, f"you took {duration(_seconds(call.spans, 'person'))}")
    note = one_line("; ".join(filter(None, notes)), room * 2 // 3)
    sign = "→" if call.outcome in ("ok", "unfinished") else "✗"
    return one_line(f"{sign} {call.name} {call.title}", room - len(note) - 3) + (f" ({note})" if note else "")


def _totals(story: Story) -> Iterator[str]:
    rows, tokens = story.rows, story.tokens
    steps, marks = [row for row in rows if row.kind == "step"], [row.mark for row in rows]
    nouns = {"retry": "failed request", "loop": "loop", "compaction": "compaction", "interrupt": "interrupt"}
    work = [plural(len(steps), "step"), plural(sum(len(row.calls) for row in steps), "call")]
    work += [plural(marks.count(mark), noun) for mark, noun in nouns.items() if mark in marks]
    if subagents := {row.session for row in rows if row.session}:
        work.append(plural(len(subagents), "subagent"))
    shares = sorted(story.shares.items(), key=lambda share: -share[1])
    uses = [
        f"{USES[use]} {percent(seconds, story.seconds)}" for use, seconds in shares if seconds > story.seconds / 200
    ]
    by_tool: dict[str, float] = defaultdict(float)
    for call in (call for row in steps for call in row.calls):
        by_tool[call.name] += _seconds(call.spans, "tools")
    slowest = sorted(by_tool.items(), key=lambda tool: -tool[1])[:5]
    cached = f" ({percent(tokens.cached, tokens.input)} cached)" if tokens.input else ""
    unpriced = f"no price is known for {', '.join(story.unpriced)}" if story.unpriced else ""
    totals = {
        "Work": ", ".join(work),
        "Time": f"{duration(story.seconds)}: {', '.join(uses)}".removesuffix(": "),
        "Tools": ", ".join(f"{name} {duration(seconds)}" for name, seconds in slowest),
        "Tokens": f"{count(tokens.input)} in{cached}, {count(tokens.output)} out",
        "Models": ", ".join(story.models),
        "Cost": "; ".join(filter(None, ["" if story.cost is None else dollars(story.cost), unpriced])),
    }
    yield from (f"{style(f'{name:<7}', dim=True)} {text}" for name, text in totals.items() if text)


def _columns(label: str, *cells: str) -> str:
    return " ".join([label.ljust(WIDTHS[0]), *map(str.rjust, cells, WIDTHS[1:])])


def _has(spans: Sequence[Span], use: str) -> bool:
    return any(span.use == use for span in spans)


def _seconds(spans: Sequence[Span], use: str) -> float:
    return sum(span.end - span.start for span in spans if span.use == use)
