"""Images and PDFs, in a form that every provider takes. One that is refused would fail each later request too."""

import os
from base64 import b64encode
from io import BytesIO

from pawl.core.errors import ToolFailure
from pawl.core.parts import Attachment
from pawl.workspace.text import encodable

MAX_SIDE = 2_000
MAX_IMAGE_BYTES = 3_750_000  # 5 MB of base64.
MAX_PDF_BYTES = 10_000_000
_SIGNATURES = {
    b"\x89PNG\r\n\x1a\n": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF87a": "image/gif",
    b"GIF89a": "image/gif",
    b"%PDF-": "application/pdf",
}


def media_type(head: bytes) -> str | None:
    """Goes by a file's first bytes. Providers refuse an image whose name lies about its format."""
    if head.startswith(b"RIFF") and head[8:12] == b"WEBP":
        return "image/webp"
    return next((mime for signature, mime in _SIGNATURES.items() if head.startswith(signature)), None)


def attach(path: str | os.PathLike[str]) -> Attachment | None:
    """None if it is no image or PDF. A large image is scaled down. Raises `ToolFailure` and `OSError`."""
    if not os.path.isfile(path):
        return None
    name = encodable(os.path.basename(path))
    with open(path, "rb") as file:
        if not (mime := media_type(data := file.read(12))):
            return None
        data += file.read(MAX_PDF_BYTES)
    if mime != "application/pdf":
        mime, data = _fitted(path, name, mime, data)
    elif len(data) > MAX_PDF_BYTES:
        raise ToolFailure(f"{name} is over {MAX_PDF_BYTES // 10**6} MB. Split it, or take its text with `pdftotext`.")
    return Attachment(mime, b64encode(data).decode(), name)


def _fitted(path: str | os.PathLike[str], name: str, mime: str, data: bytes) -> tuple[str, bytes]:
    from PIL import Image, ImageOps

    try:
        with Image.open(path) as image:
            if max(image.size) <= MAX_SIDE and len(data) <= MAX_IMAGE_BYTES and getattr(image, "n_frames", 1) == 1:
                image.load()  # Finds damage.
                return mime, data
            picture = ImageOps.exif_transpose(image).convert("RGBA")
    except (OSError, SyntaxError, ValueError, EOFError, Image.DecompressionBombError) as error:
        raise ToolFailure(f"{name} is a damaged or enormous image, and cannot be shown: {error}") from None
    picture.thumbnail((MAX_SIDE, MAX_SIDE))
    if mime != "image/jpeg":  # Text in a screenshot stays sharp.
        picture.save(lossless := BytesIO(), "PNG")
        if lossless.tell() <= MAX_IMAGE_BYTES:
            return "image/png", lossless.getvalue()
    Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("RGB").save(
        lossy := BytesIO(), "JPEG", quality=80
    )
    return "image/jpeg", lossy.getvalue()
