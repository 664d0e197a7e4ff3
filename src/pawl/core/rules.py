"""Permission rules in opencode's format, and the wildcards that they are written in."""

from collections.abc import Mapping
from typing import cast, get_args

from pawl.core.errors import ConfigError
from pawl.core.parts import Value
from pawl.core.permissions import Action


class Rule(Value, frozen=True):
    """`permission` and `pattern` are both wildcards. `source` says where the rule was set, for people."""

    permission: str
    pattern: str
    action: Action
    source: str = ""

    def __str__(self) -> str:
        where = f" in {self.source}" if self.source else ""
        return f'the rule {self.permission}: "{self.pattern}": {self.action}{where}'


def rules_from(setting: object, source: str) -> list[Rule]:
    """Flattens an action, `{name: action}` or `{name: {pattern: action}}` in written order. Raises `ConfigError`."""

    def table(value: object) -> Mapping[str, object]:
        return value if isinstance(value, Mapping) else {"*": value}

    rules = []
    for permission, patterns in table({} if setting is None else setting).items():
        for pattern, action in table(patterns).items():
            if action not in get_args(Action):
                raise ConfigError(
                    f'{source}: the permission "{permission}" has {action!r} for "{pattern}". '
                    'Write "allow", "ask" or "deny".'
                )
            rules.append(Rule(permission, pattern, cast(Action, action), source))
    return rules
