"""The commands that choose a model, an agent or a way of working."""

import asyncio
import sys

from prompt_toolkit.application import in_terminal
from prompt_toolkit.enums import EditingMode

from pawl.app.providers import list_models
from pawl.core.errors import PawlError
from pawl.faces.terminal.conversation import Conversation
from pawl.faces.terminal.login import log_in
from pawl.faces.terminal.menu import Item


async def choose_model(talk: Conversation, words: str) -> None:
    project, (name, _, variant) = talk.session.project, words.partition(" ")
    if not name:
        if not (names := await list_models(project.config, project.env)):
            raise PawlError("No provider is set up. /login adds one.")
        items = [Item(name, value=name) for name in names]
        name = await talk.screen.dialogs.pick("Choose a model", items, talk.model_name)
    if name:
        talk.use_model(name, variant.strip() or None)
        talk.preferences.change(model=talk.model_name)
        talk.screen.say(f"Using {talk.model_name}, from the next run on." if talk.busy else f"Using {talk.model_name}.")


async def choose_agent(talk: Conversation, name: str) -> None:
    agents = talk.session.project.config.primary_agents
    items = [Item(agent.name, agent.description, agent.name) for agent in agents]
    if name := name or await talk.screen.dialogs.pick("Choose an agent", items, talk.session.agent.name):
        talk.use_agent(name)


def toggle_thinking(talk: Conversation, _: str) -> None:
    talk.preferences.change(thinking=not talk.preferences.thinking)
    talk.screen.say(f"Reasoning is {'shown' if talk.preferences.thinking else 'hidden'}.")


def toggle_vi(talk: Conversation, _: str) -> None:
    talk.preferences.change(vi=not talk.preferences.vi)
    talk.screen.app.editing_mode = EditingMode.VI if talk.preferences.vi else EditingMode.EMACS
    talk.screen.say(f"Editing with {'vi' if talk.preferences.vi else 'Emacs'} keys.")


async def login(talk: Conversation, provider: str) -> None:
    if model := await log_in(talk.screen, talk.session.project, provider):
        talk.model, talk.variant = model, None
        talk.preferences.change(model=model)
        await talk.reopen()


async def trust(talk: Conversation, _: str) -> None:
    """Runs `pawl trust`. Without -P, Python would import modules from the project that is not trusted yet."""
    command, directory = (sys.executable, "-P", "-m", "pawl", "trust"), talk.session.project.directory
    async with in_terminal():
        await (await asyncio.create_subprocess_exec(*command, cwd=directory)).wait()
        talk.screen.send("\r\n")
    await talk.reopen()
    talk.show_notices()
