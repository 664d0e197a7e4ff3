"""The commands that show what there is: changes, to-dos, jobs, output, and what was typed."""

from pawl.core.errors import PawlError
from pawl.faces.report.patches import hunks_of
from pawl.faces.terminal.conversation import Conversation
from pawl.faces.terminal.diffs import diff_rows, tally
from pawl.faces.terminal.menu import Item
from pawl.faces.terminal.styled_lines import clip, wrap
from pawl.faces.terminal.todos import todo_rows
from pawl.faces.text import one_line


async def diff(talk: Conversation, which: str) -> None:
    if which not in ("", "last"):
        raise PawlError("Use /diff for the whole session, or `/diff last` for its last turn.")
    screen, name, changes = talk.screen, talk.session.files.name, await talk.session.diff(whole=not which)
    for file in changes.files:
        title = wrap([("bold", f"{name(file.path)}  "), *tally(file.additions, file.deletions)], screen.width)
        screen.block([*title, *diff_rows(hunks_of(file.patch), screen.width, path=file.path)])
    for path in changes.skipped:
        screen.say(f"Not covered by snapshots: {name(path)}", "warning")
    if not changes.files and not changes.skipped:
        screen.say(f"No file was changed in {'the last turn' if which else 'this session'}.")


def todos(talk: Conversation, _: str) -> None:
    rows = todo_rows(talk.session.transcript.facts.todos, talk.screen.width)
    talk.screen.block(rows or [[("muted", "There is no to-do list.")]])


async def jobs(talk: Conversation, words: str) -> None:
    jobs = talk.session.shell.jobs
    if words:
        if not (named := [job.id for job in jobs.list() if words.split() == ["stop", str(job.id)]]):
            raise PawlError("To stop a job, give a number that /jobs lists, as in `/jobs stop 1`.")
        await jobs.get(named[0]).stop()
    rows = [
        [
            ("bold", f"{job.id:>2}  "),
            ("good" if job.state == "running" else "muted", job.state),
            ("", f"  {job.command}"),
        ]
        for job in jobs.list()
    ]
    talk.screen.block(clip(row, talk.screen.width) for row in rows or [[("muted", "There are no background jobs.")]])


def output(talk: Conversation, _: str) -> None:
    talk.feed.expand()


async def history(talk: Conversation, _: str) -> None:
    typed = dict.fromkeys(reversed(talk.screen.view.field.history.get_strings()))
    items = [Item(one_line(text, 200), value=text) for text in typed]
    if text := await talk.screen.dialogs.pick("Search what you have typed", items):
        talk.restore(text)
