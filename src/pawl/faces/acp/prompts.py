"""An editor's blocks of content, as a prompt."""

import os
from base64 import b64decode
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from acp import schema as s
from msgspec import Struct

from pawl.app.attach import existing, prompt_with
from pawl.app.session import AgentSession
from pawl.app.uploads import Upload, with_uploads
from pawl.core.errors import PawlError
from pawl.core.messages import Prompt

Block = (
    s.TextContentBlock
    | s.ImageContentBlock
    | s.AudioContentBlock
    | s.ResourceContentBlock
    | s.EmbeddedResourceContentBlock
)


class Draft(Struct, frozen=True):
    """What the user has sent. Its files are not read yet."""

    text: str
    files: list[Path]
    uploads: list[Upload]

    async def prompt(self, session: AgentSession) -> Prompt:
        return await with_uploads(await prompt_with(session, self.text, self.files), self.uploads)


def draft_of(session: AgentSession, blocks: Sequence[Block]) -> Draft:
    """Where the user mentioned something, the text names it."""
    text = ""
    files: list[Path] = []
    uploads: list[Upload] = []
    for block in blocks:
        match block:
            case s.TextContentBlock():
                text = _joined(text, block.text)
            case s.ImageContentBlock():
                uploads.append(_upload(block.data, block.uri or ""))
            case s.ResourceContentBlock():
                text = _joined(text, _mention(session, block.uri))
                files += existing([_path(block.uri)], session.project.directory)
            case s.EmbeddedResourceContentBlock(resource=s.TextResourceContents() as resource):
                text = _joined(text, mention := _mention(session, resource.uri))
                uploads.append(Upload(f"{mention}, as their editor holds it", resource.text))
            case s.EmbeddedResourceContentBlock(resource=s.BlobResourceContents() as blob):
                text = _joined(text, _mention(session, blob.uri))
                uploads.append(_upload(blob.blob, blob.uri))
            case _:
                raise PawlError("pawl takes no audio. Send text, images, PDFs or files.")
    return Draft(text.strip(), files, uploads)


def _joined(text: str, more: str) -> str:
    return text + more if not text or text[-1].isspace() or more[:1] in " \t\n.,;:?!)" else f"{text} {more}"


def _path(uri: str) -> str:
    """Empty unless it is a file of this machine."""
    parts = urlsplit(uri) if uri.startswith(("file:///", "file://localhost/")) else None
    return unquote(parts.path) if parts else ""


def _mention(session: AgentSession, uri: str) -> str:
    _, mark, lines = uri.partition("#")
    return f"@{session.files.name(path)}{mark}{lines}" if (path := _path(uri)) else uri


def _upload(data: str, uri: str) -> Upload:
    name = os.path.basename(_path(uri)) or "attachment"
    try:
        return Upload(name, b64decode(data))
    except ValueError:
        raise PawlError(f"Cannot attach {name}: the editor sent it in broken base64.") from None
