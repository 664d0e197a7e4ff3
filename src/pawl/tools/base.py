"""What the built-in tools share: a struct of arguments gives both the schema and the checks."""

import inspect
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, Generic, TypeVar

import msgspec

from pawl.core.errors import ToolFailure
from pawl.core.parts import ToolSpec
from pawl.ports import Context, Intent, Output

Args = TypeVar("Args", bound=msgspec.Struct)


class TypedTool(ABC, Generic[Args]):
    """A subclass's docstring is the description that the model reads."""

    name: str
    arguments: type[Args]

    @property
    def description(self) -> str:
        return " ".join((inspect.getdoc(self) or "").split())

    @cached_property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, schema_of(self.arguments))

    def parse(self, arguments: dict[str, Any]) -> Args:
        try:
            # Not strict: small models write numbers and booleans as strings.
            return msgspec.convert(arguments, self.arguments, strict=False)
        except msgspec.ValidationError as error:
            raise ToolFailure(f"Wrong arguments for `{self.name}`: {error}. Correct them and call it again.") from None

    @abstractmethod
    def intent(self, args: Args) -> Intent: ...

    @abstractmethod
    async def run(self, args: Args, context: Context) -> Output: ...


def schema_of(struct: type[msgspec.Struct]) -> dict[str, Any]:
    """The JSON Schema of a struct, in the plain form that every provider takes."""
    (root,), definitions = msgspec.json.schema_components([struct], ref_template="#/$defs/{name}")
    needed: dict[str, Any] = {}

    def plain(schema: dict[str, Any], within: frozenset[str]) -> dict[str, Any]:
        schema = dict(schema)
        name = schema.get("$ref", "").removeprefix("#/$defs/")
        if name in within:  # A recursive type cannot be written out.
            needed.update(definitions)
        elif name:
            del schema["$ref"]
            return plain({**definitions[name], **schema}, within | {name})
        schema.pop("title", None)
        if "default" in schema and schema["default"] in (None, "", False, []):
            del schema["default"]
        if schema.get("additionalProperties") is False:  # `parse` sees to that.
            del schema["additionalProperties"]
        if "properties" in schema:
            schema["properties"] = {key: plain(field, within) for key, field in schema["properties"].items()}
        for key in ("items", "additionalProperties"):
            if isinstance(schema.get(key), dict):
                schema[key] = plain(schema[key], within)
        if choices := [plain(choice, within) for choice in schema.pop("anyOf", ()) if choice != {"type": "null"}]:
            schema.update(choices[0] if len(choices) == 1 else {"anyOf": choices})
        return schema

    schema = plain(root, frozenset())
    return {**schema, "$defs": needed} if needed else schema
