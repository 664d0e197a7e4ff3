"""Images and PDFs, in a form that every provider takes. One that is refused would fail each later request too."""

from base64 import b64encode
from io import BytesIO

from pawl.core.errors import ToolFailure
from pawl.core.parts import Attachment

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


def attachment_of(content: bytes, name: str) -> Attachment | None:
    """None if it is no image or PDF. A large image is scaled down. Raises `ToolFailure`."""
    if not (mime := media_type(content)):
        return None
    if mime != "application/pdf":
        mime, content = _fitted(name, mime, content)
    elif len(content) > MAX_PDF_BYTES:
        raise ToolFailure(f"{name} is over {MAX_PDF_BYTES // 10**6} MB. Split it, or take its text with `pdftotext`.")
    return Attachment(mime, b64encode(content).decode(), name)


def _fitted(name: str, mime: str, data: bytes) -> tuple[str, bytes]:
    from PIL import Image, ImageOps

    try:
        with Image.open(BytesIO(data)) as image:
            if max(image.size) <= MAX_SIDE and len(data) <= MAX_IMAGE_BYTES and getattr(image, "n_frames", 1) == 1:
                image.load()  # Finds damage.
                return mime, data
            picture = ImageOps.exif_transpose(image)
            if picture.mode == "I;16":  # Converting would cut its values off at 255, and leave it white.
                picture = picture.point(lambda value: value / 256)
            picture = picture.convert("RGBA")
    except Exception:  # Pillow's decoders meet damage with errors of many kinds.
        raise ToolFailure(f"{name} is a damaged or enormous image, and cannot be shown.") from None
    picture.thumbnail((MAX_SIDE, MAX_SIDE))
    if mime != "image/jpeg":  # Text in a screenshot stays sharp.
        picture.save(lossless := BytesIO(), "PNG")
        if lossless.tell() <= MAX_IMAGE_BYTES:
            return "image/png", lossless.getvalue()
    on_white = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture)
    on_white.convert("RGB").save(lossy := BytesIO(), "JPEG", quality=80)
    return "image/jpeg", lossy.getvalue()
