"""Makes a server's tools fit to offer. A provider refuses the whole request over one bad name or schema."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec
from jsonschema import Draft202012Validator, SchemaError
from mcp_types import Prompt

from pawl.core.parts import ToolSpec
from pawl.links.mcp.listing import Listed, ListedPrompt, Listing, hashed, safe_name

MAX_NAME, MAX_DESCRIPTION, MAX_INSTRUCTIONS, MAX_SCHEMA = 64, 4_000, 2_000, 50_000
_NEVER_ON_TOP = ("anyOf", "oneOf", "allOf", "not", "enum", "$ref")


def listing_of(
    server: str, entries: Sequence[Any], prompts: tuple[ListedPrompt, ...], instructions: str, last: Listing | None
) -> Listing:
    """`last` only saves time: checking a schema takes milliseconds."""
    checked = {tool.remote: tool.spec.parameters for tool in (last.tools if last else ()) if tool.portable}
    tools: dict[str, Listed] = {}
    seen: set[str] = set()
    faults: dict[str, list[str]] = {}

    def note(fault: str, name: str) -> None:
        faults.setdefault(fault, []).append(name)

    for entry in entries:
        if not isinstance(entry, dict) or not isinstance(remote := entry.get("name"), str) or not remote:
            note("left out, for want of a name", repr(entry)[:40])
        elif (schema := object_schema(entry)) is None:
            note("left out, because the arguments are not an object", remote)
        elif remote not in seen:  # Pages may overlap.
            seen.add(remote)
            name = permission = safe_name(f"{server}_{remote}")
            if len(name) > MAX_NAME or name in tools:
                name = hashed(name, remote)
            if not name.endswith(remote):
                note("renamed", f"{remote} to {name}")
            if not (portable := checked.get(remote) == schema or _is_portable(schema)):
                note("offered only through mcp_search, because providers refuse such a schema", remote)
            description = str(entry.get("description") or entry.get("title") or remote)[:MAX_DESCRIPTION]
            hints = entry.get("annotations")
            read_only = isinstance(hints, dict) and hints.get("readOnlyHint") is True
            tools[name] = Listed(ToolSpec(name, description, schema), remote, permission, read_only, portable)
    warnings = tuple(f"Tools {fault}: {_some(names)}." for fault, names in faults.items())
    return Listing(tuple(tools.values()), instructions.strip()[:MAX_INSTRUCTIONS], warnings, prompts=prompts)


def prompt_of(server: str, prompt: Prompt) -> ListedPrompt:
    arguments = prompt.arguments or ()
    return ListedPrompt(
        f"{safe_name(server)}:{safe_name(prompt.name)}",
        prompt.name,
        " ".join((prompt.description or prompt.title or "").split())[:200],
        tuple(argument.name for argument in arguments),
        tuple(argument.name for argument in arguments if argument.required),
    )


def object_schema(entry: dict[str, Any]) -> dict[str, Any] | None:
    """Fills in what servers leave out as obvious."""
    schema = entry.get("inputSchema") or {}
    if not isinstance(schema, dict) or schema.get("type", "object") != "object":
        return None
    kept = {key: value for key, value in schema.items() if key != "$schema" and value is not None}
    return {"type": "object", "properties": {}, **_with_items(kept)}


def _with_items(value: Any) -> Any:
    """Gives every array an `items`, without which OpenAI and Gemini refuse it."""
    if isinstance(value, list):
        return list(map(_with_items, value))
    if not isinstance(value, dict):
        return value
    schema = {key: inner if key in ("default", "const", "enum") else _with_items(inner) for key, inner in value.items()}
    return {**schema, "items": schema.get("items", {})} if schema.get("type") == "array" else schema


def _is_portable(schema: dict[str, Any]) -> bool:
    if any(key in schema for key in _NEVER_ON_TOP) or len(msgspec.json.encode(schema)) > MAX_SCHEMA:
        return False
    try:
        Draft202012Validator.check_schema(schema)
    except (SchemaError, RecursionError):
        return False
    return all(re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", name) for name in schema["properties"])


def _some(names: list[str]) -> str:
    return ", ".join(name[:200] for name in names[:5]) + (f" and {len(names) - 5} more" if names[5:] else "")
