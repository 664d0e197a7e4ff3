"""/export."""

import os
import re
from collections.abc import Iterator
from functools import partial

import msgspec

from pawl.app.pricing import price
from pawl.app.session import AgentSession
from pawl.core.errors import PawlError
from pawl.core.messages import Prompt, Reply, Result
from pawl.core.turns import Turns
from pawl.faces.terminal.conversation import Conversation


def save(talk: Conversation, name: str) -> None:
    session = talk.session
    path = session.project.directory / os.path.expanduser(name or f"pawl-{session.id}.md")
    if path.suffix == ".json":
        from pawl.faces.opencode.exporting import export_session

        document = export_session(session.store, session.id, partial(price, session.project))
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
