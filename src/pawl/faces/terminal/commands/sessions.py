"""The commands that change which session is open, or its history."""

import time

from pawl.core.errors import PawlError
from pawl.faces import describe
from pawl.faces.terminal.conversation import Conversation
from pawl.faces.terminal.menu import Item
from pawl.faces.terminal.styled_lines import Line, wrap
from pawl.faces.text import one_line
from pawl.runtime.undo import Reverted


async def new(talk: Conversation, _: str) -> None:
    await talk.open()
    talk.feed.heading("New session")


async def open_another(talk: Conversation, id: str) -> None:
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
        talk.show_recent_turns()


async def fork(talk: Conversation, _: str) -> None:
    if not talk.session.transcript.history:
        raise PawlError("There is nothing to copy yet.")
    await talk.open(talk.session.id, fork=True)
    talk.screen.say("You are now in a copy of the session. /sessions leads back to the original.")


async def rename(talk: Conversation, title: str) -> None:
    store, id = talk.session.store, talk.session.id
    typed = title or await talk.screen.dialogs.text("Name this session", store.info(id).title)
    if typed and (title := " ".join(typed.split())):
        store.rename(id, title)
        talk.screen.say(f'This session is now "{title}".')


def compact(talk: Conversation, _: str) -> None:
    talk.start(talk.session.compact, "/compact")


async def undo(talk: Conversation, flag: str) -> None:
    if flag not in ("", "--all"):
        raise PawlError("/undo takes back one turn at a time. Its only option is --all.")
    turn = await talk.session.undo(uncertain=bool(flag))
    _show_reverted(talk, "Undid", turn)
    talk.restore(turn.prompt.text)


async def redo(talk: Conversation, _: str) -> None:
    _show_reverted(talk, "Redid", await talk.session.redo())


def _show_reverted(talk: Conversation, verb: str, turn: Reverted) -> None:
    name, width = talk.session.files.name, talk.screen.width
    lines: list[Line] = [[("bold", f"{verb} "), ("", f'"{one_line(turn.prompt.text, width - 10)}"')]]
    for done, what in describe.reverted(turn, name):
        lines.append([("warning" if done == "left" else "good", f"  {done} "), ("", what)])
    talk.screen.block(row for line in lines for row in wrap(line, width))
