"""What the commands that only look have to show."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from pawl.core.errors import PawlError
from pawl.core.messages import Step
from pawl.core.window import size, weigh
from pawl.faces import describe
from pawl.faces.formatting import count, percent
from pawl.faces.terminal import calls
from pawl.faces.terminal.conversation import Conversation
from pawl.faces.terminal.diffs import diff_rows, tally
from pawl.faces.terminal.lines import Line, cells, clip, hang, wrap
from pawl.faces.terminal.todos import todo_rows
from pawl.faces.text import one_line
from pawl.runtime.undo import Reverted

KEYS = (
    ("Enter", "Send. During a run, steer at the next step"),
    ("Alt+Enter, Ctrl+Q", "During a run, queue a follow-up"),
    ("Ctrl+J, \\ Enter", "Begin a new line"),
    ("Esc", "Interrupt. What was done is kept"),
    ("Tab", "Switch between build and plan"),
    ("↑ ↓, Ctrl+R", "Go through the history, or search it"),
    ("Ctrl+G", "Edit the draft in $EDITOR"),
    ("Ctrl+O", "Show all of the last call's output"),
    ("Ctrl+C, Ctrl+D", "Clear the draft, or leave"),
    ("@PATH", "Attach a file, folder or image"),
    ("!COMMAND", "Run a shell command. The model sees its output"),
)


def guide(talk: Conversation, commands: Sequence[tuple[str, str]]) -> None:
    width = talk.screen.width
    column = min(max(cells(name) for name, _ in (*commands, *KEYS)), width // 3 + 5) + 2
    for title, pairs in (("Commands", commands), ("Keys", KEYS)):
        rows: list[Line] = [[("bold", title)]]
        for name, summary in pairs:
            rows += hang(
                [("accent", f"  {name.ljust(column)}")], wrap([("", summary)], width - max(column, len(name)) - 2)
            )
        talk.screen.block(rows)


def heading(talk: Conversation, title: str) -> None:
    rule = [("muted", "── "), ("bold", one_line(title, talk.screen.width - 8)), ("muted", " ──")]
    talk.screen.block([rule])


def resumed(talk: Conversation) -> None:
    heading(talk, talk.session.store.info(talk.session.id).title or talk.session.id)
    talk.feed.replay(talk.session.transcript.history)


def notices(talk: Conversation) -> None:
    for notice in talk.session.project.config.notices:
        talk.screen.say(notice.replace("Run `pawl trust`", "Use /trust"), "warning")


def reverted(talk: Conversation, verb: str, turn: Reverted) -> None:
    name, width = talk.session.files.name, talk.screen.width
    lines: list[Line] = [[("bold", f"{verb} "), ("", f'"{one_line(turn.prompt.text, width - 10)}"')]]
    lines += ([("good", f"  {describe.reverted(path)} "), ("", name(path))] for path in turn.files)
    lines += ([("warning", "  left "), ("", f"{name(path)}: {reason}")] for path, reason in turn.left.items())
    talk.screen.block(row for line in lines for row in wrap(line, width))


async def diff(talk: Conversation, which: str) -> None:
    screen, name, changes = talk.screen, talk.session.files.name, await talk.session.diff(whole=which != "last")
    for file in changes.files:
        title = wrap([("bold", f"{name(file.path)}  "), *tally(file.additions, file.deletions)], screen.width)
        _, hunks, rest = file.patch.partition("\n+++ ")
        screen.block([*title, *diff_rows(f"--- {file.path}{hunks}{rest}" if hunks else file.patch, screen.width)])
    for path in changes.skipped:
        screen.say(f"Not covered by snapshots: {name(path)}", "warning")
    if not changes.files and not changes.skipped:
        screen.say(f"No file was changed in {'the last turn' if which == 'last' else 'this session'}.")


async def context(talk: Conversation, _: str) -> None:
    transcript, width = talk.session.transcript, min(talk.screen.width - 2, 60)
    window = transcript.fit(await talk.session.model.window())
    if not transcript.history:
        return talk.screen.say(f"Nothing has been sent yet. The window holds {count(window.context)} tokens.")
    steps = [message for message in transcript.history if isinstance(message, Step)]
    instructions = size(transcript.facts.brief.system)
    weights = {
        ("special", "Instructions"): instructions,
        ("literal", "Tools"): transcript.brief_weight - instructions,
        ("accent", "Your messages"): sum(weigh(m) for m in transcript.history if not isinstance(m, Step)),
        ("good", "Replies"): sum(weigh(step.reply) for step in steps),
        ("warning", "Results of calls"): sum(weigh(result) for step in steps for result in step.results),
    }
    used, whole = transcript.tokens, max(window.context, transcript.tokens)
    parts = {key: weight * used // transcript.weight for key, weight in weights.items()}
    edges = [0, *(-(-total * width // whole) for total in accumulate(parts.values()))]
    bar = [(style, "█" * (end - start)) for (style, _), (start, end) in zip(parts, pairwise(edges), strict=True)]
    bar.append(("muted", "░" * (width - edges[-1])))
    legend = (
        [(style, "  ■ "), ("", f"{name:<17}{count(tokens):>7}"), ("muted", f"{percent(tokens, whole):>6}")]
        for (style, name), tokens in (*parts.items(), (("muted", "Free"), whole - used))
    )
    due = f" · compacts near {count(window.threshold(transcript.brief_tokens))}" * talk.session.rig.tolerance.compact
    title = [("bold", "Context"), ("muted", f"  {count(used)} of {count(window.context)} tokens{due}")]
    return talk.screen.block([*wrap(title, talk.screen.width), [("", "  "), *bar], *legend])


def todos(talk: Conversation, _: str) -> None:
    rows = todo_rows(talk.session.transcript.facts.todos, talk.screen.width)
    talk.screen.block(rows or [[("muted", "There is no to-do list.")]])


async def jobs(talk: Conversation, words: str) -> None:
    running = talk.session.shell.jobs
    if words:
        if not (id := next((job.id for job in running.list() if words.split() == ["stop", str(job.id)]), None)):
            raise PawlError("To stop a job, give a number that /jobs lists, as in `/jobs stop 1`.")
        await running.get(id).stop()
    rows = [
        [
            ("bold", f"{job.id:>2}  "),
            ("good" if job.state == "running" else "muted", job.state),
            ("", f"  {job.command}"),
        ]
        for job in running.list()
    ]
    talk.screen.block(clip(row, talk.screen.width) for row in rows or [[("muted", "There are no background jobs.")]])


def output(talk: Conversation, _: str) -> None:
    last = talk.feed.last
    talk.screen.block(calls.finished(*last, talk.screen.width, whole=True) if last else [[("muted", "No call yet.")]])
