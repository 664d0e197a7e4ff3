"""A report as one page, which needs no network and may load nothing."""

import gzip
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from string import Template

import msgspec

from pawl.faces.report.contents import Report

SCRIPTS = ("basics.js", "charts.js", "details.js", "steps.js", "main.js")


def page(report: Report) -> str:
    """The report goes in packed, so no text of a session's is ever read as markup. The script sets it as text."""
    style, script = _asset("page.css"), "\n".join(map(_asset, SCRIPTS))
    policy = (
        f"default-src 'none'; script-src '{_digest(script)}'; style-src '{_digest(style)}'; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    packed = b64encode(gzip.compress(msgspec.json.encode(report), compresslevel=4, mtime=0)).decode()
    return Template(_asset("page.html")).substitute(policy=policy, style=style, script=script, report=packed)


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"sha256-{b64encode(sha256(text.encode()).digest()).decode()}"
