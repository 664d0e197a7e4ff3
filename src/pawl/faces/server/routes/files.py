"""A folder's files. What the rules keep from the model's searches is kept from clients too."""

import asyncio
import heapq
import mimetypes
import os
import re
from base64 import b64encode
from pathlib import Path, PurePath
from typing import Annotated, Literal

from msgspec import Meta, Struct

from pawl.app.project import Project
from pawl.core.errors import PawlError
from pawl.core.secrets import Secrets
from pawl.faces.opencode import shapes
from pawl.faces.opencode.shapes import Json
from pawl.faces.server.routing import Routes, Visit
from pawl.workspace.finders import Scope, best_finder, ignored
from pawl.workspace.search import Search
from pawl.workspace.text import encoding_of

route = Routes()
MAX_FILE = 16 * 1024 * 1024


class NameQuery(Struct):
    query: Annotated[str, Meta(max_length=1000)] = ""
    type: Literal["file", "directory"] | None = None
    dirs: bool = True
    limit: Annotated[int, Meta(ge=1, le=1000)] = 10


class TextQuery(Struct):
    pattern: str


class PathQuery(Struct):
    path: Annotated[str, Meta(pattern=r"^[^\x00]*$")] = ""


@route("GET", "/find/file")
async def find_file(visit: Visit, query: NameQuery) -> list[str]:
    """The paths that have the query's letters in order, the best first. A folder's ends in a slash."""
    project = visit.folder.project
    below = os.path.relpath(project.directory, project.root)
    try:
        async with asyncio.timeout(Search.deadline):
            files = await best_finder().files(Scope(str(project.root), below, ignoring=True))
    except TimeoutError:
        raise PawlError(f"{project.directory} has too many files to list. Work in a smaller folder.") from None
    return await asyncio.to_thread(_best, files, "" if below == "." else f"{below}/", query)


@route("GET", "/api/fs/find")
async def find_entries(visit: Visit, query: NameQuery) -> Json:
    """The same, as the terminal UI asks for it."""
    directory, root = visit.folder.directory, str(visit.folder.project.root)
    found = [
        {"path": path, "type": "directory" if path.endswith("/") else "file"} for path in await find_file(visit, query)
    ]
    return {
        "location": {"directory": directory, "project": {"id": shapes.digest(directory), "directory": root}},
        "data": found,
    }


@route("GET", "/find")
async def find_text(visit: Visit, query: TextQuery) -> list[Json]:
    """The first hundred lines that match a regular expression. Offsets within files and lines are not given."""
    project = visit.folder.project
    search = Search(project.directory, project.root, project.guard(project.agent(None)).closes)
    return [
        {"path": {"text": match.path}, "lines": {"text": match.text}, "line_number": match.line}
        | {"absolute_offset": 0, "submatches": []}
        for match in (await search.grep(query.pattern, search.plan(None, None), 0)).matches
    ]


@route("GET", "/file")
async def list_folder(visit: Visit, query: PathQuery) -> list[Json]:
    """The entries of a folder."""
    project = visit.folder.project
    entries = await asyncio.to_thread(_entries, _inside(project, query.path))
    names = {path: os.path.relpath(path, project.root) for path, _ in entries}
    hidden = await ignored(str(project.root), list(names.values())) if names else set()
    return [
        {"name": path.name, "path": os.path.relpath(path, project.directory) + "/" * is_folder, "absolute": str(path)}
        | {"type": "directory" if is_folder else "file", "ignored": names[path] in hidden}
        for path, is_folder in entries
    ]


@route("GET", "/file/content")
async def read_file(visit: Visit, query: PathQuery) -> Json:
    """A file's text, or its bytes in base64."""
    project = visit.folder.project
    path = _inside(project, query.path)
    if project.guard(project.agent(None)).closes(str(project.directory / query.path)):
        raise PawlError(f"{query.path} may hold secrets, or a rule closes it. `pawl permission` explains the rules.")
    if not path.is_file() or path.stat().st_size > MAX_FILE:
        raise PawlError(f"{query.path} is not a file, or is over {MAX_FILE >> 20} MB.")
    return await asyncio.to_thread(_content, path, project.secrets)


def _inside(project: Project, name: str) -> Path:
    path = Path(os.path.realpath(project.directory / name))
    if not path.is_relative_to(project.directory):
        raise PawlError(f"{name} is outside {project.directory}. Name its own folder with `directory`.")
    return path


def _entries(folder: Path) -> list[tuple[Path, bool]]:
    found = [(path, path.is_dir()) for path in folder.iterdir() if path.name != ".git"]
    return sorted(found, key=lambda entry: (not entry[1], entry[0].name))


def _content(path: Path, secrets: Secrets) -> Json:
    data = path.read_bytes()
    if "\0" not in (text := data.decode(encoding_of(data), "replace")):
        return {"type": "text", "content": text}
    if any(key.encode() in data for key in secrets.keys):
        raise PawlError(f"{path.name} holds a provider's key, which cannot be masked in a binary file.")
    mime = mimetypes.guess_type(path)[0] or "application/octet-stream"
    return {"type": "binary", "content": b64encode(data).decode(), "encoding": "base64", "mimeType": mime}


def _best(files: list[str], prefix: str, query: NameQuery) -> list[str]:
    files = [file.removeprefix("./") for file in files]
    files = [file.removeprefix(prefix) for file in files if file.startswith(prefix)]
    paths = set() if query.type == "directory" else set(files)
    if query.type == "directory" or (query.dirs and not query.type):
        for folder in {os.path.dirname(file) for file in files}:
            paths.update(f"{each}/" for each in (PurePath(folder), *PurePath(folder).parents) if each.name)
    wanted = query.query.casefold()
    in_order = re.compile("".join(f"[^{letter}]*+{letter}" for letter in map(re.escape, wanted)))

    def rank(path: str) -> tuple[bool, bool, bool, bool, int, str]:
        folded = path.casefold()
        name = os.path.basename(folded.rstrip("/"))
        return not name.startswith(wanted), wanted not in name, wanted not in folded, path[0] == ".", len(path), path

    return heapq.nsmallest(query.limit, (path for path in paths if in_order.match(path.casefold())), key=rank)
