"""Finds the files and variables that hold settings, in the order in which they are merged."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from pawl.app.config.files import files_under, read_text
from pawl.app.config.jsonc import parse_json
from pawl.app.config.markdown import read_markdown
from pawl.app.config.notices import Notices
from pawl.app.config.tables import PROGRAMS, Layer, Scope
from pawl.app.config.trust import Gate
from pawl.app.folders import config_folder
from pawl.core.errors import ConfigError

MANAGED = Path("/etc")
_MARKDOWN_FOLDERS = ("agent", "agents", "mode", "modes", "command", "commands")
_SCRIPT_FOLDERS = ("plugin", "plugins", "tool", "tools")


def down_to(directory: Path, root: Path) -> list[Path]:
    """The folders from the project's root down to `directory`."""
    return [up for up in (*reversed(directory.parents), directory) if up.is_relative_to(root)]


class Sources:
    """Reading `layers()` fills in `paths`, `folders` and `texts`."""

    def __init__(self, directory: Path, env: Mapping[str, str], gate: Gate, notices: Notices) -> None:
        self._directory, self._env, self._gate, self._notices = directory, env, gate, notices
        self.project = [] if self.disabled("PROJECT_CONFIG") else down_to(directory, gate.root)
        self.paths: dict[Path, None] = {}  # Everywhere that was looked.
        self.folders: dict[Path, Scope] = {}  # The config folders that exist.
        self.texts: dict[Path, str] = {}  # The JSON files that are not the project's.

    def disabled(self, *what: str) -> bool:
        values = (self._env.get(f"{program.upper()}_DISABLE_{name}", "") for program in PROGRAMS for name in what)
        return any(value.lower() in ("1", "true") for value in values)

    def layers(self) -> Iterator[Layer]:
        for program in PROGRAMS:
            yield from self._layers_of(program)
        for program in PROGRAMS:
            yield from self._pair(MANAGED / program, program, "override")
        for name in (f"{program.upper()}_PERMISSION" for program in PROGRAMS):
            if text := self._env.get(name):
                yield Layer(f"${name}", "override", parse_json(f'{{"permission": {text}}}', f"${name}"))
        for key, name in (("auto", "AUTOCOMPACT"), ("prune", "PRUNE")):
            if self.disabled(name):
                yield Layer(f"$*_DISABLE_{name}", "override", {"compaction": {key: False}})

    def _layers_of(self, program: str) -> Iterator[Layer]:
        prefix = program.upper()
        personal, dotted = config_folder().with_name(program), Path.home() / f".{program}"
        named_file, named_folder = self._named(f"{prefix}_CONFIG"), self._named(f"{prefix}_CONFIG_DIR")
        yield from self._file(personal / "config.json", "user")
        yield from self._pair(personal, program, "user")
        if named_file:
            yield from self._file(named_file, "user")
        for folder in self.project:
            yield from self._pair(folder, program, "project")
        yield from self._folder(personal, program, "user")
        for folder in (folder / f".{program}" for folder in reversed(self.project)):
            if folder not in (dotted, named_folder):
                yield from self._folder(folder, program, "project")
        yield from self._folder(dotted, program, "user")
        if named_folder:
            yield from self._folder(named_folder, program, "override")
        if text := self._env.get(f"{prefix}_CONFIG_CONTENT"):
            source = f"${prefix}_CONFIG_CONTENT"
            yield Layer(source, "override", parse_json(text, source), self._directory)

    def _named(self, variable: str) -> Path | None:
        if not (name := self._env.get(variable)):
            return None
        path = self._directory / os.path.expanduser(name)
        if not os.path.exists(path):
            self._notices.add(f"${variable} names {path}, which does not exist.")
        return path

    def _pair(self, folder: Path, program: str, scope: Scope) -> Iterator[Layer]:
        yield from self._file(folder / f"{program}.json", scope)
        yield from self._file(folder / f"{program}.jsonc", scope)

    def _file(self, path: Path, scope: Scope) -> Iterator[Layer]:
        if path in self.paths:
            return
        self.paths[path] = None
        if os.path.exists(path) and self._gate.opener(scope)(path):
            text = read_text(path)
            if scope != "project":
                self.texts[path] = text
            yield Layer(str(path), scope, parse_json(text, str(path)), path.parent)

    def _folder(self, folder: Path, program: str, scope: Scope) -> Iterator[Layer]:
        self.paths[folder] = None
        opens = self._gate.opener(scope)
        if not os.access(folder, os.R_OK) or not os.path.isdir(folder) or not opens(folder):
            return
        self.folders[folder] = scope
        yield from self._pair(folder, program, scope)
        present = os.listdir(folder)
        for kind in (kind for kind in _SCRIPT_FOLDERS if kind in present):
            if any(files_under(folder / kind, lambda name: name.endswith((".js", ".ts")), opens)):
                self._notices.ignored(str(folder), f"JavaScript in {kind}/")
        for kind in (kind for kind in _MARKDOWN_FOLDERS if kind in present):
            for path in files_under(folder / kind, lambda name: name.endswith(".md"), opens):
                yield from self._markdown(path, folder / kind, scope)

    def _markdown(self, path: Path, folder: Path, scope: Scope) -> Iterator[Layer]:
        kind = folder.name.removesuffix("s")
        try:
            fields, body = read_markdown(path)
        except ConfigError as error:
            if kind != "command":  # An agent's file may hold rules, so no run goes on without it.
                raise
            self._notices.add(f"{error} Until then the command is left out.")
            return
        name = str(fields.pop("name", None) or path.relative_to(folder).with_suffix(""))
        if body or kind == "command":
            fields["template" if kind == "command" else "prompt"] = body
        yield Layer(str(path), scope, {kind: {name: fields}})
