"""A conversation, from its first frame to its last."""

import asyncio
from pathlib import Path
from typing import NamedTuple

from pawl.core.errors import ConfigError
from pawl.faces.terminal import reports
from pawl.faces.terminal.chat import Chat
from pawl.faces.terminal.conversation import Conversation
from pawl.faces.terminal.early import Early
from pawl.faces.terminal.keys import Keys
from pawl.faces.terminal.screen import Screen


class Flags(NamedTuple):
    model: str | None
    variant: str | None
    agent: str | None
    latest: bool
    session: str | None
    fork: bool
    directory: Path
    auto: bool
    prompt: str


def converse(early: Early, flags: Flags) -> int:
    """Gives the exit code."""

    async def main() -> int:
        screen = Screen(early.hand_over())
        chat = Chat(screen, flags.directory, auto=flags.auto)
        Keys(chat)
        return await screen.run(lambda: _live(chat, flags))

    return asyncio.run(main())


async def _live(chat: Chat, flags: Flags) -> None:
    talk = chat.conversation
    talk.model, talk.variant, talk.agent = flags.model, flags.variant, flags.agent
    try:
        await talk.open(flags.session, latest=flags.latest, fork=flags.fork)
        if flags.latest or flags.session:
            reports.resumed(talk)
        reports.notices(talk)
        await chat.serve([*_first_steps(talk), *filter(None, [flags.prompt.strip()])])
    finally:
        resumable = talk.is_open and talk.session.transcript.history
        await talk.close()
        if resumable:
            chat.screen.say(f"To go on: pawl -s {talk.session.id}")


def _first_steps(talk: Conversation) -> list[str]:
    try:
        talk.session.model  # noqa: B018
    except ConfigError as error:
        if talk.model:
            raise
        if talk.session.project.config.model or talk.session.project.secrets:
            talk.screen.say(str(error), "warning")
        else:
            talk.screen.say("Welcome. pawl needs a model: a provider's, with your key, or one on a local server.", "")
        return ["/login"]
    return []
