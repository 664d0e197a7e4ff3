"""Images and PDFs that another program sends as bytes."""

import tempfile
from pathlib import Path

from msgspec.structs import replace

from pawl.core.errors import ToolFailure
from pawl.core.parts import Attachment
from pawl.workspace.attachments import attach


def attachment_of(content: bytes, name: str = "") -> Attachment | None:
    """Checked and scaled as a file is: one that a provider refused would fail every later request too.

    None if it is no image or PDF. Raises `ValueError`, with a clause that begins with "it".
    """
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "it")).write_bytes(content)
        try:
            attachment = attach(path)
        except ToolFailure as failure:
            raise ValueError(str(failure).replace(str(path), "it")) from None
    return attachment and replace(attachment, name=name)
