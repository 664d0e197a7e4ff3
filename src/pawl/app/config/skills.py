"""Finds SKILL.md files. The system prompt lists them, and a body is read when the model asks for it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from pawl.app.config.files import files_under
from pawl.app.config.markdown import read_markdown, split_markdown
from pawl.app.config.notices import Notices
from pawl.app.config.schema import Config, Skill
from pawl.app.config.sources import Sources
from pawl.app.config.tables import Scope
from pawl.app.config.trust import Gate
from pawl.core.errors import ConfigError

MAX_DESCRIPTION = 2000


def find_skills(sources: Sources, listed: list[Path], gate: Gate, notices: Notices) -> dict[str, Skill]:
    skills = {}
    for folder, scope in _folders(sources, listed, gate.root):
        for path in files_under(folder, lambda name: name == "SKILL.md", gate.opener(scope)):
            try:
                skill = _skill(path)
                skills[skill.name] = skill
            except ConfigError as error:
                notices.add(f"{error} Until then the skill is left out.")
    return skills


def skill_body(config: Config, name: str) -> str:
    """Reads one of `config.skill`. Raises `ConfigError`."""
    path = config.skill[name].location
    if Path(os.path.realpath(path)) != path:
        raise ConfigError(f"{path} has become a link since pawl started. Start pawl again to read it.")
    return split_markdown(path)[1]


def _folders(sources: Sources, listed: list[Path], root: Path) -> Iterator[tuple[Path, Scope]]:
    home = Path.home()
    if not sources.disabled("EXTERNAL_SKILLS"):
        shared = [".agents"] if sources.disabled("CLAUDE_CODE", "CLAUDE_CODE_SKILLS") else [".claude", ".agents"]
        yield from ((home / name / "skills", "user") for name in shared)
        yield from ((up / name / "skills", "project") for up in sources.project if up != home for name in shared)
    yield from ((folder / name, scope) for folder, scope in sources.folders.items() for name in ("skill", "skills"))
    yield from ((folder, "project" if folder.is_relative_to(root) else "user") for folder in listed)


def _skill(path: Path) -> Skill:
    fields, _ = read_markdown(path)
    name = str(fields.get("name") or path.parent.name)
    if not re.fullmatch(r"[\w .:/&+()-]{1,100}", name):
        raise ConfigError(f"{path}: `name` is not a plain name. Use up to 100 letters, digits and hyphens.")
    description = str(fields.get("description") or "").strip()[:MAX_DESCRIPTION]
    return Skill(name, description, Path(os.path.realpath(path)))
