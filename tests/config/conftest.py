import json

import pytest

from pawl.app.config import load_config
from pawl.app.config.editing import grant_trust
from pawl.app.config.loading import Loading
from pawl.core.rules import matches


class Place:
    """A project and a home folder to write config in."""

    USER = "~/.config/pawl/pawl.json"

    def __init__(self, root, home):
        self.root, self.home = root, home
        (root / ".git").mkdir(parents=True)

    def path(self, name):
        path = self.home / name[2:] if name.startswith("~/") else self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def write(self, name, content):
        text = json.dumps(content) if isinstance(content, dict) else content
        self.path(name).write_bytes(text.encode() if isinstance(text, str) else text)
        return self.path(name)

    def link(self, name, target):
        self.path(name).symlink_to(target)

    def load(self, folder=".", **env):
        return load_config(self.root / folder, env)

    def held(self):
        return Loading(self.root, {}).untrusted

    def trust(self):
        grant_trust(self.root, self.held())

    def action(self, permission, subject="x", agent="build", **env):
        config = self.load(**env)
        rules = [*config.rules, *config.agent[agent].rules]
        found = [rule for rule in rules if matches(rule.permission, permission) and matches(rule.pattern, subject)]
        return found[-1].action if found else None


@pytest.fixture
def place(tmp_path, home):
    return Place(tmp_path.resolve() / "my app é", home.resolve())
