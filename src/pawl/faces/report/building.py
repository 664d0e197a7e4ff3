"""Builds a session's report from the journal and the snapshots."""

from pawl.app.project import Project
from pawl.core.entries import Redone, Stopped, Undone
from pawl.faces.report.clock import Clock, shares
from pawl.faces.report.contents import Report, Tokens
from pawl.faces.report.family import Placed, family
from pawl.faces.report.patches import patches
from pawl.faces.report.rows import RowWriter
from pawl.faces.text import one_line, printable
from pawl.ports import SessionInfo, Store


async def build_report(store: Store, session: SessionInfo, project: Project) -> Report:
    lines = family(store, session)
    clock = Clock(lines)
    writer = RowWriter(project, clock, await patches(project, (act for placed in lines for act in placed.line.acts)))
    rows = [writer.row(placed) for placed in lines if not _is_done(placed.line.entry)]
    counts = [row.tokens for row in rows if row.tokens]
    costs = [row.cost for row in rows if row.cost is not None]
    return Report(
        id=printable(session.id),
        title=one_line(session.title, 200),
        directory=printable(session.directory),
        started=rows[0].time if rows else session.created,
        ending=_ending(lines),
        models=list(dict.fromkeys(row.model for row in rows if row.model)),
        rows=rows,
        seconds=clock.total,
        shares=shares([span for row in rows for span in row.all_spans], clock.total),
        tokens=Tokens(sum(t.input for t in counts), sum(t.cached for t in counts), sum(t.output for t in counts)),
        cost=sum(costs) if costs else None,
        unpriced=sorted({row.model for row in rows if row.tokens and row.cost is None}),
    )


def _ending(lines: list[Placed]) -> str:
    """Why the session's last run stopped."""
    for placed in reversed(lines):
        if not placed.depth and not isinstance(entry := placed.line.entry, Undone | Redone):
            return entry.reason if isinstance(entry, Stopped) else "unfinished"
    return "unfinished"


def _is_done(entry: object) -> bool:
    """The last step's verdict has said so already."""
    return isinstance(entry, Stopped) and entry.reason == "done"
