"""Permission rules in opencode's format, and the wildcards that they are written in."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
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
    # An untrusted `allow`, which grants nothing and only sets aside its source's earlier rules. Its action is "deny",
    # so that whoever overlooks this field errs on the safe side.
    waiver: bool = False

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


def matches(pattern: str, text: str) -> bool:
    """`*` is anything and `?` one character. A final " *" and a leading "**/" also match nothing."""
    if pattern == "*":
        return True
    text = text.replace("\\", "/")
    return any(fnmatchcase(text, form.replace("[", "[[]")) for form in _forms(pattern))


def overlaps(pattern: str, text: str, hole: str) -> bool:
    """Whether `text` might match, once something is put in place of each `hole`. It errs towards yes."""
    start, *_, end = text.split(hole)
    for form in _forms(pattern.replace("?", "*")):
        if "*" not in form:
            if matches(text.replace(hole, "*"), form) or text.replace(f" {hole}", "") == form:
                return True
            continue
        # Whatever lies between the wildcards of one fits into a wildcard of the other, so only the ends can differ.
        head, *_, tail = form.split("*")
        if (head.startswith(start) or start.startswith(head)) and (tail.endswith(end) or end.endswith(tail)):
            return True
    return False


def _forms(pattern: str) -> set[str]:
    pattern = pattern.replace("\\", "/")
    return {pattern, pattern.removesuffix(" *"), pattern.removeprefix("**/")}
