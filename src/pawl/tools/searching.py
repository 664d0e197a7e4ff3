"""What `grep` and `glob` share: a page of results, and what was left out of it."""

from collections.abc import Sequence

from pawl.workspace.pages import FOOTER, fitting
from pawl.workspace.search import Found
from pawl.workspace.text import clip


def page(found: Found, rows: Sequence[str], skip: int, room: int, noun: str) -> tuple[str, bool]:
    """The text of a result with a row for each match, and whether more follows."""
    notes = []
    if found.closed:
        names = clip(", ".join(found.closed[:5]), 400) + (" and more" if found.closed[5:] else "")
        notes.append(f"[Skipped, as the rules close them to reading: {names}]")
    rows = rows[: fitting(rows, room - FOOTER - sum(len(note.encode()) for note in notes))]
    last, total = skip + len(rows), f"{'over ' * found.at_least}{found.total}"
    if more := bool(rows) and last < found.total:
        notes.append(f"[{noun.title()} {skip + 1}-{last} of {total}. Narrow it, or go on with offset={last + 1}.]")
    elif not rows and found.total:
        notes.insert(0, f"There are only {total} {noun}.")
    elif not rows:
        hint = " Ignored folders are searched only when `path` names them." if found.ignoring else ""
        notes.insert(0, f"No {noun} found.{hint}")
    return "\n".join([*rows, *notes]), more
