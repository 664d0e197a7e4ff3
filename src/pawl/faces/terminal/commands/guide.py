"""/help."""

from pawl.faces.terminal.screen import Screen
from pawl.faces.terminal.styled_lines import Line, cells, hang, wrap

KEYS = {
    "Enter": "Send. During a run, steer at the next step",
    "Alt+Enter, Ctrl+Q": "During a run, queue a follow-up",
    "Shift+Enter, Ctrl+J": "Begin a new line",
    "Esc": "Interrupt. What was done is kept",
    "Tab": "Switch between build and plan",
    "↑ ↓, Ctrl+R": "Go through the history, or search it",
    "Ctrl+G": "Edit the draft in $EDITOR",
    "Ctrl+O": "Show the output that was cut short",
    "Ctrl+C, Ctrl+D": "Clear the draft, or leave",
    "@PATH": "Attach a file, folder or image",
    "!COMMAND": "Run a shell command. The model sees its output",
}


def show(screen: Screen, commands: dict[str, str]) -> None:
    column = min(max(map(cells, (*commands, *KEYS))), screen.width * 2 // 5) + 4
    for title, summaries in (("Commands", commands), ("Keys", KEYS)):
        rows: list[Line] = [[("bold", title)]]
        for name, summary in summaries.items():
            label = f"  {name}  "
            if cells(label) > column:  # It gets a row of its own.
                rows.append([("accent", label.rstrip())])
                label = ""
            rows += hang([("accent", label.ljust(column))], wrap([("", summary)], screen.width - column))
        screen.block(rows)
