"""A call, in the protocol's shapes."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
from acp import schema as s

from pawl.app.account import Act
from pawl.core.entries import FileChange
from pawl.faces.text import one_line
from pawl.links.wrapping import EDITORS
from pawl.ports import FileDiff

Content = s.ContentToolCallContent | s.FileEditToolCallContent

KINDS: dict[str, s.ToolKind] = {
    "read": "read",
    "skill": "read",
    **dict.fromkeys(EDITORS, "edit"),
    **dict.fromkeys(("grep", "glob"), "search"),
    **dict.fromkeys(("bash", "job"), "execute"),
    **dict.fromkeys(("task", "todowrite"), "think"),
    "webfetch": "fetch",
}


def heading(name: str, title: str = "") -> dict[str, Any]:
    """A command is its own title, as editors expect of the kind `execute`."""
    return {
        "title": one_line(title if name == "bash" and title else f"{name} {title}", 200),
        "kind": KINDS.get(name, "other"),
    }


def inputs(arguments: str, directory: Path) -> dict[str, Any]:
    try:
        given = msgspec.json.decode(arguments, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError):
        return {"raw_input": arguments}
    if not isinstance(path := given.get("filePath"), str):
        return {"raw_input": given}
    line = offset if type(offset := given.get("offset")) is int and 0 < offset < 2**32 else None
    return {"raw_input": given, "locations": [s.ToolCallLocation(path=_located(path, directory), line=line)]}


def ending(act: Act, diffs: Mapping[FileChange, FileDiff], root: Path) -> dict[str, Any]:
    """Until the snapshots have spoken, and where they are off, the tool's own diff is shown."""
    if not (result := act.result):
        return {}
    changes = [change for change in act.changed.files if change in diffs]
    edits = [edit for c in changes for edit in _edits(c.path, diffs[c].patch, created=c.before is None)]
    if not edits and isinstance(patch := result.details.get("diff"), str):
        edits = edits_in(patch, root)
    images = [
        s.ContentToolCallContent(content=s.ImageContentBlock(data=image.data, mime_type=image.mime))
        for image in result.attachments
        if image.mime.startswith("image/")
    ]
    return {
        "status": "completed" if result.outcome == "ok" else "failed",
        "content": [*edits, verbatim(result.output), *images],
        "raw_output": {"outcome": result.outcome, "output": result.output},
    }


def verbatim(text: str) -> s.ContentToolCallContent:
    """Editors read text as Markdown, so it goes in a fence that nothing in it can close."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return s.ContentToolCallContent(content=s.TextContentBlock(text=f"{fence}\n{text.rstrip()}\n{fence}"))


def edits_in(patch: str, root: Path) -> list[s.FileEditToolCallContent]:
    """Of a file tool's patch, which names each file twice and then has its hunks."""
    _, *parts = re.split(r"^--- (.+)\n\+\+\+ \1\n(?=@@|--- |\Z)", patch, flags=re.MULTILINE)
    files = [(_located(name, root), hunks) for name, hunks in zip(parts[::2], parts[1::2], strict=True)]
    return [edit for path, hunks in files for edit in _edits(path, hunks, created=hunks.startswith("@@ -0,0 "))]


def _edits(path: str, hunks: str, *, created: bool) -> Iterator[s.FileEditToolCallContent]:
    """The protocol has no patches: each hunk is the text before and the text after."""
    for hunk in re.split(r"^@@.*\n", hunks, flags=re.MULTILINE)[1:]:
        lines = re.findall(r"^([ +-])(.*)(\n\\)?", hunk, flags=re.MULTILINE)
        old, new = (
            "".join(text + "\n" * (not unended) for sign, text, unended in lines if sign != other) for other in "+-"
        )
        yield s.FileEditToolCallContent(path=path, old_text=None if created else old, new_text=new)


def _located(path: str, directory: Path) -> str:
    return os.path.normpath(directory / (os.path.expanduser(path) if path.startswith("~/") else path))
