"""Files that arrive inside a document or a request, as `data:` URLs."""

import tempfile
from base64 import b64decode
from pathlib import Path
from urllib.parse import unquote_to_bytes

from msgspec.structs import replace

from pawl.core.errors import ToolFailure
from pawl.core.parts import Attachment
from pawl.workspace.attachments import attach


def content_of(url: str) -> bytes:
    """Raises `ValueError`."""
    head, _, body = url.partition(",")
    if not head.startswith("data:"):
        raise ValueError("it is only a link")
    return b64decode(body) if head.endswith(";base64") else unquote_to_bytes(body)


def attachment_of(content: bytes, name: str) -> Attachment | None:
    """Checked and scaled as a file of the user's is. None if it is no image or PDF. Raises `ValueError`."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "it")).write_bytes(content)
        try:
            attachment = attach(path)
        except ToolFailure as failure:
            raise ValueError(str(failure).replace(str(path), "it")) from None
    return attachment and replace(attachment, name=name)
