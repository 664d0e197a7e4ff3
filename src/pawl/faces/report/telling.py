"""Works a story out from the journal and the snapshots."""

from pawl.app.wiring import Project
from pawl.core.entries import Redone, Stopped, Undone
from pawl.faces.report.clock import Clock, shares
from pawl.faces.report.family import family
from pawl.faces.report.patches import patches
from pawl.faces.report.rows import Rows
from pawl.faces.report.story import Story, Tokens
from pawl.faces.text import one_line, printable
from pawl.ports import SessionInfo, Store


async def tell(store: Store, session: SessionInfo, project: Project) -> Story:
    lines = family(store, session)
    clock = Clock(lines)
    words = Rows(project, clock, await patches(project, (act for placed in lines for act in placed.line.acts)))
    rows = [words.row(placed) for placed in lines if not _is_done(placed.line.entry)]
    counts = [row.tokens for row in rows if row.tokens]
    costs = [row.cost for row in rows if row.cost is not None]
    own = [p.line.entry for p in lines if not p.depth and not isinstance(p.line.entry, Undone | Redone)]
    return Story(
        id=printable(session.id),
        title=one_line(session.title, 200),
        directory=printable(session.directory),
        started=rows[0].time if rows else session.created,
        ending=own[-1].reason if own and isinstance(own[-1], Stopped) else "unfinished",
        models=list(dict.fromkeys(row.model for row in rows if row.model)),
        rows=rows,
        seconds=clock.total,
        shares=shares([span for row in rows for span in row.all_spans], clock.total),
        tokens=Tokens(sum(t.input for t in counts), sum(t.cached for t in counts), sum(t.output for t in counts)),
        cost=sum(costs) if costs else None,
        unpriced=sorted({row.model for row in rows if row.tokens and row.cost is None}),
    )


def _is_done(entry: object) -> bool:
    """The last step's verdict has said so already."""
    return isinstance(entry, Stopped) and entry.reason == "done"
