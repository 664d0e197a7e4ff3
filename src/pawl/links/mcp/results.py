"""Turns a server's result into what the model gets."""

import asyncio
from base64 import b64decode
from collections.abc import Sequence
from typing import Any
from zlib import crc32

import msgspec

from pawl.core.errors import ToolFailure
from pawl.core.parts import Attachment
from pawl.ports import Output
from pawl.workspace.attachments import attachment_of

MAX_ATTACHMENTS = 8
EMPTY = "[The result is empty.]"


async def output_of(result: dict[str, Any]) -> Output:
    texts: list[str] = []
    attachments: list[Attachment] = []
    for block in result.get("content", ()):
        block = block.get("resource", block)
        if "text" in block:
            texts.append(f"{block['uri']}:\n{block['text']}" if "uri" in block else block["text"])
        elif data := block.get("data") or block.get("blob"):
            what = " ".join(filter(None, [block.get("mimeType", "data"), block.get("uri")]))
            attachment = await asyncio.to_thread(_attached, data) if len(attachments) < MAX_ATTACHMENTS else None
            attachments += [attachment] if attachment else []
            texts.append(f"[Attached: {what}]" if attachment else _unattached(what, data))
        else:
            texts.append(" ".join(block[key] for key in ("name", "uri", "description") if key in block))
    if "structuredContent" in result:
        texts += _unsaid(result["structuredContent"], result.get("content", ()))
    text = "\n".join(texts).replace("\0", "\N{SYMBOL FOR NULL}").strip() or EMPTY
    return Output(text, attachments=tuple(attachments), failed=bool(result.get("isError")))


def _unsaid(structured: Any, blocks: Sequence[dict[str, Any]]) -> list[str]:
    """The content should repeat the structured result, but may only sum it up. It is then much the shorter."""
    text, said = msgspec.json.encode(structured).decode(), [block for block in blocks if block.get("text") != ""]
    return [text] if not said or len(text) > 2 * len(msgspec.json.encode(said)) + 100 else []


def _attached(data: str) -> Attachment | None:
    try:
        return attachment_of(_mended(b64decode(data)), "")
    except (ToolFailure, ValueError):
        return None


def _mended(image: bytes) -> bytes:
    """A PNG less its optional chunks that are damaged. Viewers skip those, so servers do send them."""
    if not image.startswith(b"\x89PNG"):
        return image
    pieces, at = [image[:8]], 8
    while chunk := image[at : at + 12 + int.from_bytes(image[at : at + 4])]:
        if chunk[4:5].isupper() or crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:]):
            pieces.append(chunk)
        at += len(chunk)
    return b"".join(pieces)


def _unattached(what: str, data: str) -> str:
    try:
        return f"{what}:\n{b64decode(data).decode()}"
    except ValueError:
        return f"[Left out, because it cannot be shown: {what}, {len(data) * 3 // 4:,} bytes]"
