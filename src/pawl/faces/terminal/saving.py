"""Takes a session's words out of the terminal: to the clipboard, or to a file."""

import asyncio
import base64
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import msgspec

from pawl.app.pricing import price
from pawl.app.session import AgentSession
from pawl.core.errors import PawlError
from pawl.core.messages import Prompt, Reply, Result, Step
from pawl.core.turns import Turns
from pawl.faces.terminal.conversation import Conversation
from pawl.faces.text import printable

# Each program, and the variable that says there is a desktop for it.
CLIPBOARDS = {("pbcopy",): "HOME", ("wl-copy",): "WAYLAND_DISPLAY", ("xclip", "-selection", "clipboard"): "DISPLAY"}


async def copy(talk: Conversation, _: str) -> None:
    """Asks the terminal, which also works over SSH, and the desktop, for terminals that will not."""
    steps = (message for message in reversed(talk.session.transcript.history) if isinstance(message, Step))
    if not (answer := next((step.reply.text for step in steps if step.reply.text.strip()), "")):
        return talk.screen.say("There is no answer to copy yet.")
    data, env = printable(answer).encode(), talk.session.project.child_env
    talk.screen.send(f"\x1b]52;c;{base64.b64encode(data).decode()}\a")
    for command in (
        command for command, variable in CLIPBOARDS.items() if variable in env and shutil.which(command[0])
    ):
        with suppress(OSError, subprocess.TimeoutExpired):
            quiet = subprocess.DEVNULL
            await asyncio.to_thread(subprocess.run, command, input=data, stdout=quiet, stderr=quiet, env=env, timeout=2)
    return talk.screen.say("Sent the last answer to the clipboard.")


def export(talk: Conversation, name: str) -> None:
    session = talk.session
    path = session.project.directory / os.path.expanduser(name or f"pawl-{session.id}.md")
    if path.suffix == ".json":
        from pawl.faces import opencode

        document = opencode.export(session.store, session.id, partial(price, session.project))
        data = msgspec.json.format(msgspec.json.encode(document))
    else:
        data = "\n\n".join(_markdown(session)).encode()
    try:
        with path.open("xb" if name else "wb") as file:
            file.write(data + b"\n")
    except OSError as error:
        raise PawlError(f"{path} cannot be made: {error.strerror}. Give another name.") from None
    talk.screen.say(f"Saved {session.files.name(str(path))}.")


def _markdown(session: AgentSession) -> Iterator[str]:
    yield f"# {session.store.info(session.id).title or session.id}"
    names: dict[str, str] = {}
    for entry in Turns(session.journal.entries()).live:
        if isinstance(entry, Prompt):
            yield from ("## You", entry.text, "## pawl")
        elif isinstance(entry, Reply):
            names = {call.key: call.name for call in entry.calls}
            yield from filter(None, [entry.text.strip()])
        elif isinstance(entry, Result):
            body = f"{names.get(entry.key)} {entry.title}\n{entry.details.get('diff') or entry.output}".rstrip()
            fence = "`" + max(re.findall("``+", body), key=len, default="``")
            yield f"{fence}\n{body}\n{fence}"
