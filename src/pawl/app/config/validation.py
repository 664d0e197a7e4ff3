"""Checks one layer against the schema. msgspec alone would name neither the whole key nor an unknown one."""

import math
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

import msgspec

from pawl.app.config.layers import Key, Layer, Table, dotted, has_variable
from pawl.app.config.notices import Notices, nearest
from pawl.app.config.schema import CommandConfig, Section, Settings, keys_of
from pawl.core.errors import ConfigError

_NEVER_IGNORED = ("permission", "sandbox")  # With one of these misspelt, the run would be less safe than was asked.
_FOREIGN_KEYS = {"mcpServers": "mcp"}
# Names that people give rules, with the permission that is meant. No more can be checked, as a tool may have any name.
_PERMISSIONS = {
    **{name: name for name in ("bash", "read", "edit", "grep", "glob", "webfetch", "task", "skill")},
    **dict.fromkeys(("write", "patch", "multiedit", "apply_patch"), "edit"),
    "shell": "bash",
}


def validated(layer: Layer, notices: Notices) -> Layer:
    """The layer without nulls and unknown keys. A value with a variable in it passes until that is filled in."""
    return msgspec.structs.replace(layer, settings=_Validator(layer, notices).section(layer.settings, Settings, ()))


class _Validator:
    def __init__(self, layer: Layer, notices: Notices) -> None:
        self._layer, self._notices = layer, notices

    def section(self, table: Table, section: type[Section], key: Key) -> Table:
        kinds = keys_of(section)
        table = {name: value for name, value in table.items() if value is not None}
        for name in table:
            if name not in kinds:
                self._unknown((*key, name), section)
        if isinstance(rules := table.get("permission"), dict):
            self._check_rule_names(rules, (*key, "permission"))
        for name in list(kinds)[: len(section.__struct_fields__) - len(section.__struct_defaults__)]:
            if name not in table:
                raise self._error(key, f"has no `{name}`. Add it")
        return {name: self._value(value, kinds[name], (*key, name)) for name, value in table.items() if name in kinds}

    def _value(self, value: Any, kind: Any, key: Key) -> Any:
        if isinstance(value, str) and "\0" in value:  # No path or command can hold one.
            raise self._error(key, "holds a NUL character. Remove it")
        if isinstance(value, float) and not math.isfinite(value):  # JSON5 has NaN and Infinity.
            raise self._error(key, f"is {value}. Write a number")
        if kind is Any or (self._layer.base and has_variable(value)):
            return value
        choices = get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)
        for choice in choices:
            origin = get_origin(choice)
            if isinstance(value, dict) and origin is dict:
                inner = get_args(choice)[1]
                return {name: self._value(v, inner, (*key, name)) for name, v in value.items() if v is not None}
            if isinstance(value, dict) and origin is None and issubclass(choice, Section):
                return self.section(value, choice, key)
            if isinstance(value, list) and origin is list:
                return [self._value(item, get_args(choice)[0], key) for item in value]
        if isinstance(value, float) and value.is_integer():  # JSON has one kind of number, so 1e6 is a whole one.
            value = int(value)
        try:
            msgspec.convert(value, kind)
        except msgspec.ValidationError as error:
            words = [f'"{word}"' for choice in choices if get_origin(choice) is Literal for word in get_args(choice)]
            remedy = f"Write one of {', '.join(words)}" if words else "Give a value of the expected kind"
            raise self._error(key, f"is wrong: {error}. {remedy}") from None
        return value

    def _check_rule_names(self, rules: Table, key: Key) -> None:
        for name in rules:
            meant = _PERMISSIONS.get(name.lower(), name)
            if meant != name and meant not in rules:
                self._notices.idle_rule(self._layer.source, dotted((*key, name)), meant)

    def _unknown(self, key: Key, section: type[Section]) -> None:
        source, meant = self._layer.source, nearest(_FOREIGN_KEYS.get(key[-1], key[-1]), list(keys_of(section)))
        if not meant:  # Commands that were written for another agent all have the same keys: each is named once.
            self._notices.unsupported(source, f"{key[-1]} in commands" if section is CommandConfig else dotted(key))
        elif meant in _NEVER_IGNORED or key[0] in _NEVER_IGNORED:
            raise self._error(key, f"is not a setting. Did you mean `{meant}`? Rename it, or remove it")
        else:
            self._notices.misspelt(source, dotted(key), meant)

    def _error(self, key: Key, problem: str) -> ConfigError:
        return ConfigError(f"{self._layer.source}: `{dotted(key)}` {problem}.")
