"""The slash commands."""

import asyncio
import sys
import time
from collections.abc import Awaitable, Callable
from difflib import get_close_matches
from inspect import isawaitable
from typing import NamedTuple

from prompt_toolkit.application import in_terminal
from prompt_toolkit.enums import EditingMode

from pawl.app.commands import run_command
from pawl.app.config import AgentConfig
from pawl.app.providers import list_models
from pawl.core.errors import PawlError
from pawl.faces.terminal import reports, saving
from pawl.faces.terminal.conversation import Conversation
from pawl.faces.terminal.login import log_in
from pawl.faces.terminal.menu import Item
from pawl.faces.text import one_line
from pawl.runtime.undo import Reverted


class Leave(Exception):
    """The user has asked to."""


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
    elif name in talk.session.project.config.command:
        talk.start(lambda: run_command(talk.session, name, arguments), f"/{name} {arguments}".strip())
    else:
        near = get_close_matches(name, [item.value[1:] for item in matching(talk, "")], n=1)
        advice = f"Did you mean /{near[0]}?" if near else "/help lists them."
        raise PawlError(f"There is no command named /{name}. {advice}")


def is_command(talk: Conversation, name: str) -> bool:
    """A message may also begin with a path, such as /etc/hosts."""
    return name in talk.session.project.config.command or name.replace("-", "").replace("_", "").isalnum()


def matching(talk: Conversation, typed: str) -> list[Item]:
    custom = {name: command.description for name, command in talk.session.project.config.command.items()}
    summaries = {name: command.summary for name, command in COMMANDS.items()}
    summaries |= {name: summary for name, summary in custom.items() if name not in summaries}
    meant = _meant(talk, typed)
    names = sorted((n for n in summaries if typed in n or n == meant), key=lambda n: (n != meant, n.find(typed) != 0))
    return [Item(f"/{name}", one_line(summaries[name], 200), f"/{name}") for name in names]


def primary_agents(talk: Conversation) -> list[AgentConfig]:
    agents = talk.session.project.config.agent.values()
    return [agent for agent in agents if agent.mode != "subagent" and not agent.hidden]


def _meant(talk: Conversation, name: str) -> str:
    return name if name in talk.session.project.config.command else ALIASES.get(name, name)


async def _new(talk: Conversation, _: str) -> None:
    await talk.open()
    reports.heading(talk, "New session")


async def _sessions(talk: Conversation, id: str) -> None:
    stored = talk.session.store.sessions(str(talk.session.project.directory))
    items = [
        Item(one_line(info.title), time.strftime("%b %d, %H:%M", time.localtime(info.updated)), info.id)
        for info in stored
        if info.title and info.id != talk.session.id
    ]
    if not id and not items:
        talk.screen.say("This folder has no other session.")
    elif id := id or await talk.screen.dialogs.pick("Open a session", items):
        await talk.open(id)
        reports.resumed(talk)


async def _fork(talk: Conversation, _: str) -> None:
    if not talk.session.transcript.history:
        raise PawlError("There is nothing to copy yet.")
    await talk.open(talk.session.id, fork=True)
    talk.screen.say("You are now in a copy of the session. /sessions leads back to the original.")


async def _rename(talk: Conversation, title: str) -> None:
    store, id = talk.session.store, talk.session.id
    if title := title or await talk.screen.dialogs.text("Name this session", store.info(id).title) or "":
        store.rename(id, title := " ".join(title.split()))
        talk.screen.say(f'This session is now "{title}".')


async def _models(talk: Conversation, words: str) -> None:
    project, (name, _, variant) = talk.session.project, words.partition(" ")
    if not name:
        if not (names := await list_models(project.config, project.env)):
            raise PawlError("No provider is set up. /login adds one.")
        name = await talk.screen.dialogs.pick(
            "Choose a model", [Item(name, value=name) for name in names], talk.model_name
        )
    if name:
        talk.use_model(name, variant.strip() or None)
        talk.preferences.change(model=talk.model_name)
        talk.screen.say(f"Using {talk.model_name}{', from the next run on' * talk.busy}.")


async def _agents(talk: Conversation, name: str) -> None:
    items = [Item(agent.name, agent.description, agent.name) for agent in primary_agents(talk)]
    if name := name or await talk.screen.dialogs.pick("Choose an agent", items, talk.session.agent.name):
        talk.use_agent(name)


async def _history(talk: Conversation, _: str) -> None:
    typed = dict.fromkeys(reversed(talk.screen.view.field.history.get_strings()))
    if text := await talk.screen.dialogs.pick(
        "Search what you have typed", [Item(one_line(t, 200), value=t) for t in typed]
    ):
        talk.restore(text)


async def _undo(talk: Conversation, flag: str) -> None:
    talk.restore(_reverted(talk, "Undid", await talk.session.undo(uncertain=flag == "--all")))


async def _redo(talk: Conversation, _: str) -> None:
    _reverted(talk, "Redid", await talk.session.redo())


def _reverted(talk: Conversation, verb: str, reverted: Reverted) -> str:
    reports.reverted(talk, verb, reverted)
    return reverted.prompt.text


def _thinking(talk: Conversation, _: str) -> None:
    talk.preferences.change(thinking=not talk.preferences.thinking)
    talk.screen.say(f"Reasoning is {'shown' if talk.preferences.thinking else 'hidden'}.")


def _vi(talk: Conversation, _: str) -> None:
    talk.preferences.change(vi=not talk.preferences.vi)
    talk.screen.app.editing_mode = EditingMode.VI if talk.preferences.vi else EditingMode.EMACS
    talk.screen.say(f"Editing with {'vi' if talk.preferences.vi else 'Emacs'} keys.")


async def _login(talk: Conversation, provider: str) -> None:
    if model := await log_in(talk.screen, talk.session.project, provider):
        talk.model, talk.variant = model, None
        talk.preferences.change(model=model)
        await talk.reopen()


async def _trust(talk: Conversation, _: str) -> None:
    """`pawl trust` itself, so that there is one way in which the parts are shown. -P: no module of the project's."""
    command, directory = (sys.executable, "-P", "-m", "pawl", "trust"), talk.session.project.directory
    async with in_terminal():
        await (await asyncio.create_subprocess_exec(*command, cwd=directory)).wait()
        talk.screen.send("\r\n")
    await talk.reopen()
    reports.notices(talk)


def _help(talk: Conversation, _: str) -> None:
    usages = {f"/{name}": command.usage for name, command in COMMANDS.items()}
    reports.guide(talk, [(f"{item.label} {usages.get(item.label, '')}", item.hint) for item in matching(talk, "")])


def _exit(talk: Conversation, _: str) -> None:
    raise Leave


COMMANDS = {
    "help": Command(_help, "List the commands and keys"),
    "new": Command(_new, "Begin a new session", idle=True),
    "sessions": Command(_sessions, "Open another session", "[ID]", idle=True),
    "models": Command(_models, "Choose the model", "[NAME [EFFORT]]"),
    "agents": Command(_agents, "Choose the agent", "[NAME]"),
    "diff": Command(reports.diff, "Show the changes to files", "[last]"),
    "undo": Command(_undo, "Take back the last turn and its edits", idle=True),
    "redo": Command(_redo, "Bring back what was undone", idle=True),
    "compact": Command(lambda talk, _: talk.start(talk.session.compact, "/compact"), "Shorten the history now"),
    "context": Command(reports.context, "Show what fills the model's window"),
    "fork": Command(_fork, "Go on in a copy of this session", idle=True),
    "rename": Command(_rename, "Name this session", "[TITLE]"),
    "todos": Command(reports.todos, "Show the to-do list"),
    "jobs": Command(reports.jobs, "List or stop background jobs", "[stop N]"),
    "output": Command(reports.output, "Show all of the last call's output"),
    "copy": Command(saving.copy, "Copy the last answer"),
    "export": Command(saving.export, "Save the session as Markdown, or as .json", "[FILE]"),
    "history": Command(_history, "Search what you have typed"),
    "thinking": Command(_thinking, "Show or hide the model's reasoning"),
    "vi": Command(_vi, "Switch between vi and Emacs keys"),
    "login": Command(_login, "Add a provider or a local server", "[PROVIDER]", idle=True),
    "trust": Command(_trust, "Review this project's config", idle=True),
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
