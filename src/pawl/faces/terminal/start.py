"""Puts the parts of a conversation together, and runs it until the user leaves."""

import asyncio
from pathlib import Path

from pawl.core.errors import ConfigError
from pawl.faces.terminal.chat import Chat
from pawl.faces.terminal.conversation import Conversation
from pawl.faces.terminal.early import Early
from pawl.faces.terminal.keys import Keys
from pawl.faces.terminal.screen import Screen


def converse(
    early: Early,
    *,
    directory: Path,
    auto: bool,
    latest: bool,
    session: str | None,
    fork: bool,
    prompt: str,
    model: str | None,
    variant: str | None,
    agent: str | None,
) -> int:
    """Gives the exit code."""

    async def live(chat: Chat) -> None:
        talk = chat.conversation
        talk.model, talk.variant, talk.agent = model, variant, agent
        try:
            await talk.open(session, latest=latest, fork=fork)
            if latest or session:
                talk.show_recent_turns()
            talk.show_notices()
            first = [] if _has_model(talk) else ["/login"]
            await chat.serve([*first, prompt.strip()] if prompt.strip() else first)
        finally:
            resumable = talk.is_open and talk.session.transcript.history
            await talk.close()
            if resumable:
                chat.screen.say(f"To go on: pawl -s {talk.session.id}")

    async def main() -> int:
        screen = Screen(early.hand_over())
        chat = Chat(screen, directory, auto=auto)
        Keys(chat)
        return await screen.run(lambda: live(chat))

    return asyncio.run(main())


def _has_model(talk: Conversation) -> bool:
    """Where there is none, it says why."""
    try:
        talk.session.model  # noqa: B018
    except ConfigError as error:
        if talk.model:
            raise
        if talk.session.project.config.model or talk.session.project.secrets.keys:
            talk.screen.say(str(error), "warning")
        else:
            talk.screen.say("Welcome. pawl needs a model to work with.", "")
        return False
    return True
