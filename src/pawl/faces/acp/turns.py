"""What a prompt from the editor sets going: a run, or a slash command."""

from acp import RequestError
from acp import schema as s
from msgspec.structs import replace

from pawl.app.commands import run_command
from pawl.app.session import AgentSession
from pawl.core.entries import Stopped, StopReason
from pawl.core.messages import Prompt
from pawl.faces import describe
from pawl.faces.acp.narrator import plan
from pawl.faces.acp.outbox import Outbox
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
    "refused": "refusal",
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
    for name, command in session.project.config.command.items():
        about = command.description or one_line(command.template, 80)
        listed[name] = s.AvailableCommand(name=name, description=about, input=hint)
    return s.AvailableCommandsUpdate(available_commands=list(listed.values()))


def command_in(session: AgentSession, prompt: Prompt) -> str:
    """Any other text that begins with a slash, such as a path, is a prompt."""
    name = prompt.text.split(maxsplit=1)[0][1:] if prompt.text.startswith("/") else ""
    return name if name in BUILT_IN or name in session.project.config.command else ""


async def take_turn(session: AgentSession, prompt: Prompt, outbox: Outbox) -> Stopped:
    name = command_in(session, prompt)
    if name in session.project.config.command:
        stopped = await _command(session, name, prompt)
    elif name == "compact":
        stopped = await session.compact()
    elif name:
        stopped = await _revert(session, name, outbox)
    else:
        stopped = await session.run(prompt)
    while stopped.reason == "done" and session.transcript.facts.queue:  # It came at the last moment.
        stopped = await session.run()
    if stopped.reason in STOP_REASONS and stopped.reason not in ("done", "interrupted"):
        outbox.notify(describe.stopped(stopped))
    return stopped


def response(stopped: Stopped) -> s.PromptResponse:
    if stopped.reason not in STOP_REASONS:
        raise RequestError(INTERNAL_ERROR, stopped.text)
    return s.PromptResponse(stop_reason=STOP_REASONS[stopped.reason])


async def _command(session: AgentSession, name: str, prompt: Prompt) -> Stopped:
    if prompt.context or prompt.attachments:
        session.steer(replace(prompt, text=""))  # What came with the command reaches the model just before it.
    return await run_command(session, name, prompt.text[len(name) + 1 :].strip())


async def _revert(session: AgentSession, name: str, outbox: Outbox) -> Stopped:
    reverted = await (session.undo() if name == "undo" else session.redo())
    lines = [f'{"Undid" if name == "undo" else "Redid"} "{one_line(reverted.prompt.text, 80)}".']
    lines += [f"Restored {session.files.name(path)}." for path in reverted.files]
    lines += [f"Left {session.files.name(path)}: {reason}" for path, reason in reverted.left.items()]
    outbox.notify("\n".join(lines), "warning" if reverted.left else "info")
    outbox.put(plan(session.transcript.facts.todos))
    return Stopped("done")
