"""An editor's blocks of content, as a prompt."""

import asyncio
import os
from base64 import b64decode
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from acp import schema as s

from pawl.app.attach import existing, prompt_with
from pawl.app.session import AgentSession
from pawl.core.errors import PawlError
from pawl.core.messages import Prompt
from pawl.core.parts import Attachment
from pawl.links.attachments import attachment_of
from pawl.workspace.text import encodable

Block = (
    s.TextContentBlock
    | s.ImageContentBlock
    | s.AudioContentBlock
    | s.ResourceContentBlock
    | s.EmbeddedResourceContentBlock
)


async def compose(session: AgentSession, blocks: Sequence[Block]) -> Prompt:
    """Where the user mentioned something, the text names it. What it holds travels as the prompt's context."""
    text = ""
    files: list[Path] = []
    contexts: list[str] = []
    attachments: list[Attachment] = []
    for block in blocks:
        match block:
            case s.TextContentBlock():
                text = _joined(text, block.text)
            case s.ImageContentBlock():
                attachments.append(await asyncio.to_thread(_attachment, block.data, block.uri or "image"))
            case s.ResourceContentBlock():
                text = _joined(text, _mention(session, block.uri))
                files += existing([_path(block.uri)], session.project.directory)
            case s.EmbeddedResourceContentBlock(resource=s.TextResourceContents() as resource):
                text = _joined(text, mention := _mention(session, resource.uri))
                contexts.append(f"The user attached {mention}. This is what their editor holds:\n{resource.text}")
            case s.EmbeddedResourceContentBlock(resource=s.BlobResourceContents() as blob):
                text = _joined(text, _mention(session, blob.uri))
                attachments.append(await asyncio.to_thread(_attachment, blob.blob, blob.uri))
            case _:
                raise PawlError("pawl takes no audio. Send text, images, PDFs or files.")
    read = await prompt_with(session, text.strip(), files)
    return Prompt(read.text, (*read.attachments, *attachments), "\n\n".join(filter(None, [read.context, *contexts])))


def _joined(text: str, more: str) -> str:
    return text + more if not text or text[-1].isspace() or more[:1] in " \t\n.,;:?!)" else f"{text} {more}"


def _path(uri: str) -> str:
    """Empty unless it is a file of this machine."""
    parts = urlsplit(uri) if uri.startswith(("file:///", "file://localhost/")) else None
    return unquote(parts.path) if parts else ""


def _mention(session: AgentSession, uri: str) -> str:
    _, mark, lines = uri.partition("#")
    return f"@{session.files.name(path)}{mark}{lines}" if (path := _path(uri)) else uri


def _attachment(data: str, uri: str) -> Attachment:
    name = encodable(os.path.basename(_path(uri))[-100:].strip(".\0")) or "attachment"
    try:
        if attachment := attachment_of(b64decode(data), name):
            return attachment
    except ValueError as error:
        raise PawlError(f"Cannot attach {name}: {error}") from None
    raise PawlError(f"Cannot attach {name}: it is not a PNG, JPEG, GIF, WebP or PDF file.")
