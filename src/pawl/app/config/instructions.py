"""Instruction files: AGENTS.md, CLAUDE.md, and those that the `instructions` key names."""

import os
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from pawl.app.config.files import read_text
from pawl.app.config.schema import Config, InstructionFiles
from pawl.app.config.sources import Sources, down_to
from pawl.app.config.trust import Trust
from pawl.app.folders import config_folder
from pawl.core.errors import ConfigError
from pawl.realpath import realpath

MAX_FILE_CHARACTERS = 64_000
MAX_CHARACTERS = 192_000
MAX_MATCHES = 200


def find_instructions(sources: Sources, patterns: list[str]) -> InstructionFiles:
    folders = [sources.path_in("PAWL_CONFIG_DIR"), config_folder()]
    folders += [sources.path_in("OPENCODE_CONFIG_DIR"), config_folder().with_name("opencode")]
    personal, names = [folder / "AGENTS.md" for folder in folders if folder], ["AGENTS.md", "CONTEXT.md"]
    if not sources.disabled("CLAUDE_CODE", "CLAUDE_CODE_PROMPT"):
        personal.append(Path.home() / ".claude/CLAUDE.md")
        names.insert(1, "CLAUDE.md")
    listed: list[Path] = []
    for pattern in patterns:
        if pattern.startswith(("http://", "https://")):
            sources.notices.unsupported("instructions", "URLs")
        else:
            listed += _matches(os.path.expanduser(pattern), sources.project_folders[::-1] or [sources.directory])
    found = InstructionFiles(
        personal=[path for path in personal if os.path.isfile(path)][:1],
        names=names if sources.project_folders else [],
        listed=listed,
    )
    _allowed(found, sources.directory, sources.trust)  # So that the links among them are listed for `pawl trust`.
    return found


def read_instructions(config: Config, directory: Path) -> list[tuple[Path, str]]:
    """For the system prompt: the user's own file, the project's from its root down, then the listed ones."""
    found = config.instruction_files
    return _read(found.personal + _allowed(found, directory.resolve(), Trust(config.root)))


def nested_instructions(config: Config, directory: Path, file: str | Path) -> list[tuple[Path, str]]:
    """The files that apply to `file` and are not in the system prompt, outermost first. The caller shows each once."""
    # On strings, since this runs after every step and nearly always finds nothing.
    found, root = config.instruction_files, os.path.join(config.root, "")
    here, real = os.path.join(realpath(directory), ""), realpath(os.path.join(directory, file))
    folder, folders = real, list[Path]()
    while (folder := os.path.dirname(folder)).startswith(root) and not here.startswith(os.path.join(folder, "")):
        if any(os.path.exists(f"{folder}/{name}") for name in found.names):
            folders.insert(0, Path(folder))
    paths = (path for folder in folders for path in _first_named(found.names, [folder]))
    return _read(
        path for path in paths if str(path) != real and path not in found.listed and Trust(config.root).may_read(path)
    )


def _allowed(found: InstructionFiles, directory: Path, trust: Trust) -> list[Path]:
    paths = _first_named(found.names, down_to(directory, trust.root)) + found.listed
    return [path for path in paths if trust.may_read(path, trust.scope_of(path))]


def _first_named(names: list[str], folders: list[Path]) -> list[Path]:
    """Every copy of the first name that any of the folders has."""
    copies = ([folder / name for folder in folders if os.path.isfile(folder / name)] for name in names)
    return next(filter(None, copies), [])


def _matches(pattern: str, folders: list[Path]) -> list[Path]:
    if pattern.startswith("/"):
        pattern, folders = pattern.lstrip("/"), [Path("/")]
    try:
        paths = [path for folder in folders for path in sorted(islice(folder.glob(pattern), MAX_MATCHES))]
    except (ValueError, IndexError, OSError):
        raise ConfigError(
            f"`instructions` has {pattern!r}, which is no path or glob. Write it like docs/**/*.md."
        ) from None
    return [Path(os.path.normpath(path)) for path in paths if os.path.isfile(path)]


def _read(paths: Iterable[Path]) -> list[tuple[Path, str]]:
    """Each file once, however many names it has. What is cut or unreadable says so, so the model can look itself."""
    texts: dict[str, tuple[Path, str]] = {}
    room = MAX_CHARACTERS
    for path in paths:
        if (real := os.path.realpath(path)) in texts:
            continue
        try:
            text = read_text(path).strip()
        except ConfigError as error:
            text = f"[{error}]"
        kept = text[: min(room, MAX_FILE_CHARACTERS)]
        room -= len(kept)
        if kept != text:
            line = kept.count("\n") + 1
            kept += f"\n[Cut for length. The rest is in {path}, from line {line}.]"
        texts[real] = (path, kept)
    return [(path, text) for path, text in texts.values() if text]
