"""Files that a client sends with a prompt, as their content. They need not exist on this machine."""

import asyncio
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from pawl.core.errors import PawlError, ToolFailure
from pawl.core.messages import Prompt
from pawl.core.parts import Attachment
from pawl.workspace.attachments import attachment_of
from pawl.workspace.text import encoding_of


class Upload(Struct, frozen=True):
    """Bytes may be text, an image or a PDF, whatever the client calls them."""

    name: str
    content: str | bytes


async def with_uploads(prompt: Prompt, uploads: Iterable[Upload]) -> Prompt:
    """Text joins the prompt's context, and images and PDFs its attachments."""
    context, attachments = [prompt.context], list(prompt.attachments)
    for upload in uploads:
        if isinstance(content := await asyncio.to_thread(_decoded, upload), str):
            context.append(f"The user attached {upload.name}:\n{content}")
        else:
            attachments.append(content)
    return replace(prompt, context="\n\n".join(filter(None, context)), attachments=tuple(attachments))


def _decoded(upload: Upload) -> str | Attachment:
    if isinstance(content := upload.content, str):
        return content
    try:
        if attachment := attachment_of(content, upload.name):
            return attachment
    except ToolFailure as failure:
        raise PawlError(f"A file cannot be attached. {failure}") from None
    if "\0" in (text := content.decode(encoding_of(content), "replace")):
        raise PawlError(f"Cannot attach {upload.name}: it is not text, or a PNG, JPEG, GIF, WebP or PDF file.")
    return text
