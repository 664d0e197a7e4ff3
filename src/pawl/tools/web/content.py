"""A response as the model should see it."""

import os
import re
from contextlib import suppress
from email.message import Message
from typing import NamedTuple
from urllib.parse import urlsplit

from pawl.core.errors import ToolFailure
from pawl.ports import Output
from pawl.tools.webfetch import Format
from pawl.workspace.attachments import attachment_of
from pawl.workspace.text import Document, encodable

HTML = ("text/html", "application/xhtml+xml")
ERROR_CHARACTERS = 1_000
_META = rb"""(?i)<meta[^<>]{1,200}charset\s*=\s*["']?([\w:.-]{1,40})"""
_AS_BROWSERS_READ = {"iso-8859-1": "cp1252", "gb2312": "gb18030", "shift_jis": "cp932", "euc-kr": "cp949"}


class Response(NamedTuple):
    url: str
    status: int
    type: str
    location: str
    body: bytes


def output_of(response: Response, form: Format, asked: str) -> Output:
    """Blocks. Raises `ToolFailure`."""
    url, details = response.url, {"url": response.url, "status": response.status, "contentType": response.type}
    if not 200 <= response.status < 300:
        said = ""
        with suppress(ToolFailure):
            said = _text(response, "text").strip()[:ERROR_CHARACTERS]
        return Output(f"{url} gave HTTP {response.status}.\n{said}".strip(), details, failed=True)
    if attachment := attachment_of(response.body, os.path.basename(urlsplit(url).path)[-100:] or "file"):
        return Output(f"{url} is attached.", details, (attachment,))
    text = _text(response, form).strip() or "[The page has no text. It may need JavaScript.]"
    return Output(text if url == asked else f"[Redirected to {url}]\n{text}", details)


def _text(response: Response, form: Format) -> str:
    header = Message()
    header["content-type"] = response.type
    opening = response.body[:1024].lstrip().lower()
    is_html = header.get_content_type() in HTML if response.type else opening.startswith((b"<!doctype html", b"<html"))
    meta = re.search(_META, response.body[:4096]) if is_html else None
    text = encodable(_decoded(response, header.get_content_charset() or (meta[1].decode().lower() if meta else "")))
    return _converted(text, form, response.url) if is_html and form != "html" else text


def _decoded(response: Response, charset: str) -> str:
    """Text that is not in the charset that it declares is read as a file would be."""
    with suppress(LookupError, ValueError):
        return response.body.decode(_AS_BROWSERS_READ.get(charset, charset)).removeprefix("\ufeff")
    return Document(response.url, response.body).text


def _converted(html: str, form: Format, url: str) -> str:
    from html_to_markdown import ConversionOptions, PreprocessingOptions, convert

    options = ConversionOptions(
        output_format="markdown" if form == "markdown" else "plain",
        base_url=url,
        extract_metadata=False,
        compact_tables=True,
        inline_data_media="alt_text_only",
        hidden_content="reachable",  # Such as the other tabs of a code sample.
        preprocessing=PreprocessingOptions(remove_forms=False),  # Some sites put the whole page in one.
    )
    return convert(html, options).content or ""
