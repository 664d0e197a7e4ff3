"""The to-do list."""

from collections.abc import Sequence

from pawl.core.entries import Todo
from pawl.faces.terminal.styled_lines import Line, clip

MARKS = {
    "pending": ("muted", "○", ""),
    "in_progress": ("accent", "●", "bold"),
    "completed": ("good", "✓", "muted"),
    "cancelled": ("muted", "✗", "muted strike"),
}


def todo_rows(todos: Sequence[Todo], width: int, most: int | None = None) -> list[Line]:
    """Where there are more than `most`, those around the first that is open."""
    if not todos:
        return []
    left = [at for at, todo in enumerate(todos) if todo.status in ("pending", "in_progress")]
    most = most or len(todos)
    first = max(min(left[0] - 1 if left else len(todos), len(todos) - most), 0)
    rows: list[Line] = [[("bold", "To do"), ("muted", f"  {len(todos) - len(left)} of {len(todos)} done")]]
    for todo in todos[first : first + most]:
        colour, mark, style = MARKS[todo.status]
        rows.append(clip([(colour, f"  {mark} "), (style, todo.content)], width))
    return rows
