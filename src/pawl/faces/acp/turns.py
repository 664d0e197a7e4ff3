"""Slash commands, and how the end of a turn is reported."""

from acp import RequestError
from acp import schema as s

from pawl.app.commands import run_command
from pawl.app.session import AgentSession
from pawl.core.entries import Stopped, StopReason
from pawl.faces import describe
from pawl.faces.acp.narrator import plan
from pawl.faces.acp.outbox import Outbox
from pawl.faces.acp.prompts import Draft
from pawl.faces.text import one_line

BUILT_IN = {
    "compact": "Summarise the history, to make room in the window",
    "undo": "Take back the last turn: its files and its conversation",
    "redo": "Bring back the turn that was undone",
}
STOP_REASONS: dict[StopReason, s.StopReason] = {
    "done": "end_turn",
    "blocked": "end_turn",
    "loop": "end_turn",
    "refused": "end_turn",  # "refusal" would say that the prompt has left the history, and an editor would erase it.
    "too_long": "max_tokens",
    "output_limit": "max_tokens",
    "max_steps": "max_turn_requests",
    "max_cost": "max_turn_requests",
    "max_time": "max_turn_requests",
    "interrupted": "cancelled",
}
INTERNAL_ERROR = -32603


def commands(session: AgentSession) -> s.AvailableCommandsUpdate:
    hint = s.AvailableCommandInput(s.UnstructuredCommandInput(hint="arguments"))
    listed = {name: s.AvailableCommand(name=name, description=about) for name, about in BUILT_IN.items()}
    for name, command in session.project.commands.items():
        about = command.description or one_line(command.template, 80)
        listed[name] = s.AvailableCommand(name=name, description=about, input=hint)
    return s.AvailableCommandsUpdate(available_commands=list(listed.values()))


def command_in(session: AgentSession, draft: Draft) -> str:
    """Any other text that begins with a slash, such as a path, is a prompt."""
    name = draft.text.split(maxsplit=1)[0][1:] if draft.text.startswith("/") else ""
    return name if name in BUILT_IN or name in session.project.commands else ""


def is_revert(session: AgentSession, command: str) -> bool:
    return command in ("undo", "redo") and command not in session.project.commands


async def obey(session: AgentSession, command: str, draft: Draft) -> Stopped:
    if command in session.project.commands:
        arguments = draft.text.removeprefix(f"/{command}").strip()
        return await run_command(session, command, arguments, draft.files, draft.uploads)
    return await session.compact()


def response(stopped: Stopped) -> s.PromptResponse:
    if stopped.reason not in STOP_REASONS:
        raise RequestError(INTERNAL_ERROR, stopped.text)
    return s.PromptResponse(stop_reason=STOP_REASONS[stopped.reason])


async def revert(session: AgentSession, name: str, outbox: Outbox) -> Stopped:
    reverted = await (session.undo() if name == "undo" else session.redo())
    lines = [f'{"Undid" if name == "undo" else "Redid"} "{one_line(reverted.prompt.text, 80)}".']
    lines += [f"{verb.capitalize()} {what}." for verb, what in describe.reverted(reverted, session.files.name)]
    lines += map(describe.unsent, reverted.unsent)
    outbox.notify("\n".join(lines), "warning" if reverted.left or reverted.unsent else "info")
    outbox.put(plan(session.transcript.facts.todos))
    return Stopped("done")
