"""The slash commands. Each is a function of the conversation, and of the words that follow its name."""

from collections.abc import Awaitable, Callable
from difflib import get_close_matches
from inspect import isawaitable
from typing import NamedTuple

from pawl.app.commands import run_command
from pawl.core.errors import PawlError
from pawl.faces.terminal.commands import clipboard, context, export, guide, inspecting, sessions, settings
from pawl.faces.terminal.conversation import Conversation, Leave
from pawl.faces.terminal.menu import Item
from pawl.faces.text import one_line


class Command(NamedTuple):
    act: Callable[[Conversation, str], Awaitable[None] | None]
    summary: str
    usage: str = ""
    idle: bool = False  # It cannot be done during a run.


async def run(talk: Conversation, name: str, arguments: str) -> None:
    name = _meant(talk, name)
    if command := COMMANDS.get(name):
        if command.idle:
            talk.check_idle()
        if isawaitable(acting := command.act(talk, arguments)):
            await acting
    elif name in talk.session.project.commands:
        talk.start(lambda: run_command(talk.session, name, arguments), f"/{name} {arguments}".strip())
    else:
        near = get_close_matches(name, [item.value[1:] for item in matching(talk, "")], n=1, cutoff=0.7)
        advice = f"Did you mean /{near[0]}?" if near else "/help lists them."
        raise PawlError(f"There is no command named /{name}. {advice}")


def matching(talk: Conversation, typed: str) -> list[Item]:
    """The command that is meant exactly, then those that begin so, then those that have it inside."""
    summaries = {name: command.summary for name, command in COMMANDS.items()}
    for name, custom in talk.session.project.commands.items():
        summaries.setdefault(name, custom.description)
    meant = _meant(talk, typed)
    names = [name for name in summaries if typed in name or name == meant]
    names.sort(key=lambda name: (name != meant, not name.startswith(typed)))
    return [Item(f"/{name}", one_line(summaries[name], 200), f"/{name}") for name in names]


def _meant(talk: Conversation, name: str) -> str:
    return name if name in talk.session.project.commands else ALIASES.get(name, name)


def _help(talk: Conversation, _: str) -> None:
    usages = {f"/{name}": f"/{name} {command.usage}".strip() for name, command in COMMANDS.items()}
    guide.show(talk.screen, {usages.get(item.label, item.label): item.hint for item in matching(talk, "")})


def _editor(talk: Conversation, _: str) -> None:
    talk.screen.view.field.open_in_editor()


def _exit(talk: Conversation, _: str) -> None:
    raise Leave


COMMANDS = {
    "help": Command(_help, "List the commands and keys"),
    "new": Command(sessions.new, "Begin a new session", idle=True),
    "sessions": Command(sessions.open_another, "Open another session", "[ID]", idle=True),
    "models": Command(settings.choose_model, "Choose the model", "[NAME [EFFORT]]"),
    "agents": Command(settings.choose_agent, "Choose the agent", "[NAME]"),
    "diff": Command(inspecting.diff, "Show the changes to files", "[last]"),
    "undo": Command(sessions.undo, "Take back the last turn and its edits", idle=True),
    "redo": Command(sessions.redo, "Bring back what was undone", idle=True),
    "compact": Command(sessions.compact, "Shorten the history now"),
    "context": Command(context.show, "Show what fills the model's window"),
    "fork": Command(sessions.fork, "Go on in a copy of this session", idle=True),
    "rename": Command(sessions.rename, "Name this session", "[TITLE]"),
    "todos": Command(inspecting.todos, "Show the to-do list"),
    "jobs": Command(inspecting.jobs, "List or stop background jobs", "[stop N]"),
    "output": Command(inspecting.output, "Show the output that was cut short"),
    "copy": Command(clipboard.copy, "Copy the last answer"),
    "export": Command(export.save, "Save the session as Markdown, or as .json", "[FILE]"),
    "history": Command(inspecting.history, "Search what you have typed"),
    "editor": Command(_editor, "Write a message in $EDITOR"),
    "thinking": Command(settings.toggle_thinking, "Show or hide the model's reasoning"),
    "vi": Command(settings.toggle_vi, "Switch between vi and Emacs keys"),
    "login": Command(settings.login, "Add a provider or a local server", "[PROVIDER]", idle=True),
    "trust": Command(settings.trust, "Review this project's config", idle=True),
    "exit": Command(_exit, "Leave"),
}
ALIASES = {
    "clear": "new",
    "resume": "sessions",
    "continue": "sessions",
    "model": "models",
    "summarize": "compact",
    "connect": "login",
    "quit": "exit",
    "q": "exit",
}
