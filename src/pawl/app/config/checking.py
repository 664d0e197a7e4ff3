"""Checks one source against the schema, so that a message can name the file and the whole key."""

from collections.abc import Callable
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

import msgspec

from pawl.app.config import schema
from pawl.app.config.placeholders import has_variable
from pawl.app.config.schema import Section, Settings, keys_of
from pawl.app.config.tables import Key, Table, dotted
from pawl.core.errors import ConfigError

_UNSUPPORTED: dict[type[Section], str] = {
    Settings: "attachment autoshare autoupdate enterprise keybinds layout logLevel plugin references share theme tui "
    "watcher",
    schema.CommandConfig: "allowed-tools argument-hint",
    schema.ExperimentalConfig: "batch_tool disable_paste_summary openTelemetry policies",
    schema.ServerConfig: "mdns mdnsDomain",
    schema.SkillsConfig: "urls",
}
_NEVER_IGNORED = ("permission", "sandbox")  # With one of these misspelt, the run would be less safe than was asked.

Ignore = Callable[[str, str], None]
"""Told of an unknown key, and of the known one that it resembles, or ""."""


class Checker:
    """With `unfilled`, a value that holds a variable passes. It is checked again once that has been filled in."""

    def __init__(self, source: str, ignore: Ignore, *, unfilled: bool) -> None:
        self._source, self._ignore, self._unfilled = source, ignore, unfilled

    def settings(self, settings: Table) -> Table:
        """Returns them without nulls and unknown keys."""
        return self._section(settings, Settings, ())

    def _value(self, value: Any, kind: Any, key: Key) -> Any:
        if isinstance(value, str) and "\0" in value:  # No path or command can hold one.
            raise self._error(key, "holds a NUL character. Remove it")
        if kind is Any or (self._unfilled and has_variable(value)):
            return value
        choices = get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)
        for choice in choices:
            origin = get_origin(choice)
            if isinstance(value, dict) and origin is dict:
                inner = get_args(choice)[1]
                return {name: self._value(v, inner, (*key, name)) for name, v in value.items() if v is not None}
            if isinstance(value, dict) and origin is None and issubclass(choice, Section):
                return self._section(value, choice, key)
            if isinstance(value, list) and origin is list:
                return [self._value(item, get_args(choice)[0], key) for item in value]
        try:
            msgspec.convert(value, kind)
        except msgspec.ValidationError as error:
            words = [f'"{word}"' for choice in choices if get_origin(choice) is Literal for word in get_args(choice)]
            remedy = f"Write one of {', '.join(words)}" if words else "Give a value of the expected kind"
            raise self._error(key, f"is wrong: {error}. {remedy}") from None
        return value

    def _section(self, table: Table, section: type[Section], key: Key) -> Table:
        kinds = keys_of(section)
        for name in table:
            if name not in kinds:
                self._unknown((*key, name), section)
        required = section.__struct_encode_fields__[: len(section.__struct_fields__) - len(section.__struct_defaults__)]
        for name in required:
            if table.get(name) is None:
                raise self._error(key, f"has no `{name}`. Add it")
        return {
            name: self._value(value, kinds[name], (*key, name))
            for name, value in table.items()
            if name in kinds and value is not None
        }

    def _unknown(self, key: Key, section: type[Section]) -> None:
        near = "" if key[-1] in _UNSUPPORTED.get(section, "").split() else nearest(key[-1], list(keys_of(section)))
        if near and (near in _NEVER_IGNORED or key[0] in _NEVER_IGNORED):
            raise self._error(key, f"is not a setting. Did you mean `{near}`? Rename it, or remove it")
        self._ignore(f"{key[-1]} in commands" if section is schema.CommandConfig and not near else dotted(key), near)

    def _error(self, key: Key, problem: str) -> ConfigError:
        return ConfigError(f"{self._source}: `{dotted(key)}` {problem}.")


def nearest(name: str, known: list[str]) -> str:
    from difflib import get_close_matches

    return next(iter(get_close_matches(name[:100].lower(), known, 1, 0.75)), "")
