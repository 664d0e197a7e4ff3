"""Files that the user puts into a prompt. They are the user's own choice, so no rule is asked."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from pawl.app.config.templates import Attach, pieces_of
from pawl.core.errors import PawlError, ToolFailure
from pawl.core.messages import Prompt
from pawl.core.parts import Attachment
from pawl.ports import Context, Output
from pawl.tools.read import Read, ReadArgs

if TYPE_CHECKING:
    from pawl.app.session import AgentSession

MAX_FILES = 100


async def prompt_with(session: "AgentSession", text: str, files: Iterable[str | os.PathLike[str]]) -> Prompt:
    """Each file or folder comes as `read` would give it. Relative paths start at the session's folder."""
    paths = list(dict.fromkeys(os.path.normpath(session.project.directory / os.path.expanduser(f)) for f in files))
    if len(paths) > MAX_FILES:
        raise PawlError(f"{len(paths)} files are too many to attach. Attach up to {MAX_FILES}, or name their folder.")
    blocks: list[str] = []
    attachments: list[Attachment] = []
    for path in paths:
        output = await _read(session, path)
        heading = f"The user attached {session.files.name(path)}. This is what `read` gives for it:\n"
        blocks.append(output.text if output.attachments else heading + output.text)
        attachments += output.attachments
    return Prompt(text, tuple(attachments), "\n\n".join(blocks))


def mentions(text: str, directory: Path) -> list[Path]:
    """The files and folders that a text names as `@path` or `@"a path"`. Any other `@word` is only a word."""
    plain = (piece.path for piece in pieces_of(text) if isinstance(piece, Attach))
    return existing([*plain, *re.findall(r'(?<!\S)@"([^"\n]+)"', text)], directory)


def existing(names: Iterable[str], directory: Path) -> list[Path]:
    paths = dict.fromkeys(directory / os.path.expanduser(name) for name in names if name and "\0" not in name)
    return [path for path in paths if os.path.isfile(path) or os.path.isdir(path)]


async def _read(session: "AgentSession", path: str) -> Output:
    if not os.path.exists(path):
        raise PawlError(f"Cannot attach {session.files.name(path)}: there is no such file.")
    window = session.transcript.fit(await session.model.window())
    try:
        return await Read(session.files).run(ReadArgs(path), Context(limit=window.result_limit))
    except (ToolFailure, OSError) as error:
        raise PawlError(f"A file cannot be attached. {error}") from None
