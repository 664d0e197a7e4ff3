"""pawl's calls, under the names that a hook for Claude Code expects."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from pawl.links.mcp.tools import McpCall
from pawl.links.wrapping import edited
from pawl.ports import Intent, Output

# The first is the one that a hook is told. A matcher may use any, or pawl's own.
_NAMES = {
    **{name: (name.title(),) for name in ("bash", "read", "write", "glob", "grep", "skill")},
    "edit": ("Edit", "MultiEdit"),
    "apply_patch": ("Edit", "Write", "MultiEdit"),
    "task": ("Agent", "Task"),
    "webfetch": ("WebFetch",),
    "todowrite": ("TodoWrite",),
    "question": ("AskUserQuestion",),
}
_FIELDS = {
    "read": {"filePath": "file_path"},
    "write": {"filePath": "file_path"},
    "edit": {
        "filePath": "file_path",
        "oldString": "old_string",
        "newString": "new_string",
        "replaceAll": "replace_all",
    },
    "apply_patch": {"patchText": "patch_text"},
    "bash": {"background": "run_in_background"},
    "grep": {"include": "glob"},
    "skill": {"name": "skill"},
}


class View(Struct, frozen=True):
    """One call as hooks see it. A patch has an input for each file, so that a hook that guards a path sees it."""

    names: tuple[str, ...]
    inputs: list[dict[str, Any]]

    def events(self, key: str, output: Output | None = None) -> Iterator[dict[str, Any]]:
        """The fields for each run of a hook: before the call or, with its `output`, after it."""
        for fields in self.inputs:
            event = {"tool_name": self.names[0], "tool_input": fields, "tool_use_id": key}
            yield event | {"tool_response": _response(self.names[0], fields, output)} if output else event


def view(tool: str, arguments: dict[str, Any], args: Any, intent: Intent) -> View:
    if isinstance(args, McpCall):
        return View((f"mcp__{args.server.name}__{args.tool.remote}", args.tool.spec.name), [args.arguments])
    fields = {_FIELDS.get(tool, {}).get(name, name): value for name, value in arguments.items()}
    paths = edited(intent) or [need.subject for need in intent.needs if tool == need.permission == "read"]
    return View((*_NAMES.get(tool, ()), tool), [{**fields, "file_path": path} for path in paths] or [fields])


def updated(tool: str, arguments: dict[str, Any], args: Any, updates: dict[str, Any]) -> dict[str, Any]:
    """The tool's own arguments, with a hook's changes."""
    if isinstance(args, McpCall) and tool != args.tool.spec.name:
        return {**arguments, "arguments": args.arguments | updates}
    ours = {theirs: name for name, theirs in _FIELDS.get(tool, {}).items()}
    return arguments | {ours.get(name, name): value for name, value in updates.items()}


def _response(tool: str, fields: dict[str, Any], output: Output) -> dict[str, Any]:
    particular = {"stdout": output.text, "stderr": "", "interrupted": False} if tool == "Bash" else {}
    path = {"filePath": fields["file_path"]} if "file_path" in fields else {}
    return {**output.details, "output": output.text, "success": True, **particular, **path}
