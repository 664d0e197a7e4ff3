"""Finds the files and variables that hold settings, in the order in which they are merged."""

import os
import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from pawl.app.config.files import files_under, parse_json, read_text
from pawl.app.config.layers import PROGRAMS, Layer, Scope
from pawl.app.config.notices import Notices
from pawl.app.config.trust import Trust
from pawl.app.folders import config_folder
from pawl.core.errors import ConfigError

MANAGED = Path("/Library/Application Support" if sys.platform == "darwin" else "/etc")  # An administrator's config.
_MARKDOWN_FOLDERS = ("agent", "agents", "mode", "modes", "command", "commands")
_SCRIPT_FOLDERS = ("plugin", "plugins", "tool", "tools")


def down_to(directory: Path, root: Path) -> list[Path]:
    """The folders from the project's root down to `directory`."""
    return [up for up in (*reversed(directory.parents), directory) if up.is_relative_to(root)]


class Sources:
    """Reads every source into `layers`, and remembers where it looked."""

    def __init__(self, directory: Path, env: Mapping[str, str], trust: Trust, notices: Notices) -> None:
        self.directory, self._env, self.trust, self.notices = directory, env, trust, notices
        self.project_folders = [] if self.disabled("PROJECT_CONFIG") else down_to(directory, trust.root)
        self.config_folders: dict[Path, Scope] = {}  # Those that exist.
        self.searched: dict[Path, None] = {}  # Every file and folder, whether or not it exists.
        self.own_texts: dict[Path, str] = {}  # What the files that are not the project's hold, which may be keys.
        self.layers: list[Layer] = []
        for program in PROGRAMS:
            self._read_program(program)
        for program in PROGRAMS:
            self._read_json_files(MANAGED / program, program, "override")
        self._read_switches()

    def disabled(self, *what: str) -> bool:
        values = (self._env.get(f"{program.upper()}_DISABLE_{name}", "") for program in PROGRAMS for name in what)
        return any(value.lower() in ("1", "true") for value in values)

    def path_in(self, variable: str) -> Path | None:
        if not (name := self._env.get(variable)):
            return None
        path = self.directory / os.path.expanduser(name)
        if not os.path.exists(path):
            self.notices.add(f"${variable} names {path}, which does not exist.")
        return path

    def _read_program(self, program: str) -> None:
        prefix = program.upper()
        personal, in_home = config_folder().with_name(program), Path.home() / f".{program}"
        named_file, named_folder = self.path_in(f"{prefix}_CONFIG"), self.path_in(f"{prefix}_CONFIG_DIR")
        self._read_file(personal / "config.json", "user")
        self._read_json_files(personal, program, "user")
        if named_file:
            self._read_file(named_file, "user")
        for folder in self.project_folders:
            self._read_json_files(folder, program, "project")
        self._read_config_folder(personal, program, "user")
        for folder in (folder / f".{program}" for folder in reversed(self.project_folders)):
            if folder not in (in_home, named_folder):
                self._read_config_folder(folder, program, "project")
        self._read_config_folder(in_home, program, "user")
        if named_folder:
            self._read_config_folder(named_folder, program, "override")
        if text := self._env.get(f"{prefix}_CONFIG_CONTENT"):
            self._add_json(text, f"${prefix}_CONFIG_CONTENT", "override", self.directory)

    def _read_switches(self) -> None:
        for name in (f"{program.upper()}_PERMISSION" for program in PROGRAMS):
            if text := self._env.get(name):
                self._add_json(f'{{"permission": {text}}}', f"${name}", "override", self.directory)
        for key, name in (("auto", "AUTOCOMPACT"), ("prune", "PRUNE")):
            if self.disabled(name):
                self.layers.append(Layer(f"$*_DISABLE_{name}", "override", {"compaction": {key: False}}))

    def _read_config_folder(self, folder: Path, program: str, scope: Scope) -> None:
        self.searched[folder] = None
        may_read = partial(self.trust.may_read, scope=scope)
        if not os.access(folder, os.R_OK) or not os.path.isdir(folder) or not may_read(folder):
            return
        self.config_folders[folder] = scope
        self._read_json_files(folder, program, scope)
        for kind in _SCRIPT_FOLDERS:
            if any(files_under(folder / kind, lambda name: name.endswith((".js", ".ts")), may_read)):
                self.notices.unsupported(str(folder), f"JavaScript in {kind}/")
        for kind in _MARKDOWN_FOLDERS:
            for path in files_under(folder / kind, lambda name: name.endswith(".md"), may_read):
                self._read_markdown(path, folder / kind, scope)

    def _read_json_files(self, folder: Path, program: str, scope: Scope) -> None:
        self._read_file(folder / f"{program}.json", scope)
        self._read_file(folder / f"{program}.jsonc", scope)

    def _read_file(self, path: Path, scope: Scope) -> None:
        if path in self.searched:
            return
        self.searched[path] = None
        if os.path.exists(path) and self.trust.may_read(path, scope):
            self._add_json(text := read_text(path), str(path), scope, path.parent)
            if scope != "project":
                self.own_texts[path] = text

    def _add_json(self, text: str, source: str, scope: Scope, folder: Path) -> None:
        has_placeholders = "{env:" in text or "{file:" in text
        self.layers.append(Layer(source, scope, parse_json(text, source), folder if has_placeholders else None))

    def _read_markdown(self, path: Path, folder: Path, scope: Scope) -> None:
        from pawl.app.config.markdown import read_markdown

        kind = folder.name.removesuffix("s")
        try:
            fields, body = read_markdown(path)
        except ConfigError as error:
            if kind != "command":  # An agent's file may hold rules, so no run goes on without it.
                raise
            self.notices.add(f"{error} Until then the command is left out.")
            return
        name = str(fields.pop("name", None) or path.relative_to(folder).with_suffix(""))
        if kind == "command":
            fields["template"] = body
        elif body:
            fields["prompt"] = body
        self.layers.append(Layer(str(path), scope, {kind: {name: fields}}))
