"""Finds SKILL.md files. The system prompt lists them, and a body is read when the model asks for it."""

import os
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from pawl.app.config.files import files_under
from pawl.app.config.layers import Scope
from pawl.app.config.schema import Config, Skill
from pawl.app.config.sources import Sources
from pawl.core.errors import ConfigError

MAX_DESCRIPTION = 2000


def find_skills(sources: Sources, listed: list[str]) -> dict[str, Skill]:
    skills = {}
    for folder, scope in _folders(sources, listed):
        for path in files_under(folder, lambda name: name == "SKILL.md", partial(sources.trust.may_read, scope=scope)):
            try:
                skill = _skill(path)
                skills[skill.name] = skill
            except ConfigError as error:
                sources.notices.add(f"{error} Until then the skill is left out.")
    return skills


def skill_body(config: Config, name: str) -> str:
    """Reads one of `config.skill`. Raises `ConfigError`."""
    from pawl.app.config.markdown import split_markdown

    path = config.skill[name].location
    if Path(os.path.realpath(path)) != path:
        raise ConfigError(f"{path} has become a link since pawl started. Start pawl again to read it.")
    return split_markdown(path)[1]


def _folders(sources: Sources, listed: list[str]) -> Iterator[tuple[Path, Scope]]:
    home = Path.home()
    if not sources.disabled("EXTERNAL_SKILLS"):
        shared = [".agents"] if sources.disabled("CLAUDE_CODE", "CLAUDE_CODE_SKILLS") else [".claude", ".agents"]
        projects = [folder for folder in sources.project_folders if folder != home]
        yield from ((home / name / "skills", "user") for name in shared)
        yield from ((folder / name / "skills", "project") for folder in projects for name in shared)
    for folder, scope in sources.config_folders.items():
        yield from ((folder / name, scope) for name in ("skill", "skills"))
    for name in listed:
        if name.startswith(("http://", "https://")):
            sources.notices.unsupported("skills", "URLs of skills")
        else:
            folder = Path(os.path.normpath(sources.directory / os.path.expanduser(name)))
            yield folder, sources.trust.scope_of(folder)


def _skill(path: Path) -> Skill:
    from pawl.app.config.markdown import read_markdown

    fields, _ = read_markdown(path)
    name = str(fields.get("name") or path.parent.name)
    if not re.fullmatch(r"[\w .:/&+()-]{1,100}", name):
        raise ConfigError(f"{path}: `name` is not a plain name. Use up to 100 letters, digits and hyphens.")
    description = str(fields.get("description") or "").strip()[:MAX_DESCRIPTION]
    return Skill(name, description, Path(os.path.realpath(path)))
