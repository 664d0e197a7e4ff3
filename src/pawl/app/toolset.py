"""Which tools a session has."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pawl.core.errors import ConfigError
from pawl.ports import Tool
from pawl.tools.bash import Bash
from pawl.tools.edit import Edit
from pawl.tools.glob import Glob
from pawl.tools.grep import Grep
from pawl.tools.job import Job
from pawl.tools.read import Read
from pawl.tools.todowrite import TodoWrite
from pawl.tools.webfetch import WebFetch
from pawl.tools.write import Write
from pawl.workspace.search import Search

if TYPE_CHECKING:
    from pawl.app.session import AgentSession

# Tools whose permission has another name than they do.
PERMISSIONS = {"write": "edit", "apply_patch": "edit", "job": "bash"}
OCCASIONAL = ("apply_patch", "question", "skill", "task")  # Built-in tools that are made only where they are of use.


def tools_for(session: "AgentSession") -> list[Tool]:
    """The user's own tools come last, and so replace built-in ones of the same name."""
    built_in = {tool.spec.name: tool for tool in _built_in(session)}
    if unknown := set(session.options.builtin_tools or ()).difference(built_in, OCCASIONAL):
        names = ", ".join(sorted({*built_in, *OCCASIONAL}))
        raise ConfigError(f"There is no built-in tool `{min(unknown)}`. `builtin_tools` is a list of: {names}.")
    tools = [*(tool for name, tool in built_in.items() if wanted(session, name)), *session.options.tools]
    for feature in session.features:
        tools = feature.tools(tools)
    return [tool for tool in tools if session.guard.offers(PERMISSIONS.get(tool.spec.name, tool.spec.name))]


def wanted(session: "AgentSession", name: str) -> bool:
    """Unless the caller has named the tools, a model gets all, but only the editing tools that it was trained on."""
    if (named := session.options.builtin_tools) is not None:
        return name in named
    return name not in (("edit", "write") if _trained_on_patches(session.model.name) else ("apply_patch",))


def _built_in(session: "AgentSession") -> Iterator[Tool]:
    project, files = session.project, session.files
    search = Search(project.directory, project.root, lambda path: session.guard.closes(path))
    yield from (Read(files), Grep(search), Glob(search), Edit(files), Write(files))
    if wanted(session, "apply_patch"):
        from pawl.tools.apply_patch import ApplyPatch

        yield ApplyPatch(files)
    yield from (Bash(session.shell), Job(session.shell), WebFetch(session.guard.judge), TodoWrite())
    if session.options.asker:
        from pawl.tools.question import AskUser

        yield AskUser(session.options.asker, session.processor.gate.asking)


def _trained_on_patches(model: str) -> bool:
    return "gpt-" in model and "gpt-4" not in model and "oss" not in model
