"""Runs a command: a prompt from a template, perhaps with an agent and a model of its own."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from difflib import get_close_matches

from msgspec.structs import asdict, replace

from pawl.app.attach import existing, prompt_with
from pawl.app.config import CommandConfig
from pawl.app.config.templates import Attach, Run, expand
from pawl.app.session import AgentSession
from pawl.app.toolset import tools_for
from pawl.app.uploads import Upload, with_uploads
from pawl.core.entries import Stopped
from pawl.core.errors import PawlError, SessionBusy, ToolFailure
from pawl.core.messages import Prompt
from pawl.ports import Context
from pawl.tools import bash
from pawl.tools.task import Assignment, Task

RELAY = "A subagent has carried out the user's command. Do not repeat its work. Give the user its result."


async def run_command(
    session: AgentSession,
    name: str,
    arguments: str = "",
    files: Iterable[str | os.PathLike[str]] = (),
    uploads: Iterable[Upload] = (),
) -> Stopped:
    """One turn. While the template's shell commands run, the session is not busy yet: cancel this to stop them."""
    name = name.removeprefix("/")
    if session.busy:
        raise SessionBusy(f"Session {session.id} is at work. Wait for it, or interrupt it, before you run /{name}.")
    if session.project.config.mcp and name not in session.project.config.command:
        from pawl.app.features.mcp_prompts import fetch_prompt

        if fetched := await fetch_prompt(session, name, arguments):
            prompt = await prompt_with(session, fetched.text, files)
            prompt = replace(prompt, attachments=(*prompt.attachments, *fetched.attachments))
            return await session.run(await with_uploads(prompt, uploads))
    command = _find(session, name)
    agent = session.project.agent(command.agent) if command.agent else session.agent
    subtask = command.subtask
    if subtask is None:
        subtask = bool(command.agent) and agent.mode == "subagent"
    if subtask and any(tool.spec.name == Task.name for tool in tools_for(session)):
        prompt = await _expanded(session, command.template, arguments, files, uploads)
        assignment = asdict(Assignment(command.description or name, prompt.whole, agent.name, command=name))
        typed = Prompt(f"/{name} {arguments}".strip(), prompt.attachments)
        return await session.call(typed, Task.name, assignment, then=RELAY)
    if session.agent.read_only and not agent.read_only:
        raise PawlError(f"/{name} runs as `{agent.name}`, which can change files. Leave `{session.agent.name}` first.")
    if not session.store.info(session.id).title:
        session.store.rename(session.id, f"/{name} {' '.join(arguments[:80].split())}".strip())
    with _switched_to(session, command):
        return await session.run(await _expanded(session, command.template, arguments, files, uploads))


def _find(session: AgentSession, name: str) -> CommandConfig:
    commands = session.project.config.command
    if name in commands:
        return commands[name]
    near = get_close_matches(name, commands, n=1)
    advice = f"Did you mean `{near[0]}`?" if near else f"The commands are: {', '.join(commands)}."
    raise PawlError(f"There is no command named `{name}`. {advice}")


@contextmanager
def _switched_to(session: AgentSession, command: CommandConfig) -> Iterator[None]:
    """The command's agent and model, for its own turn only."""
    with ExitStack() as afterwards:
        if command.agent or command.model or command.variant:
            afterwards.callback(session.use_model, session.model)
        if command.agent:
            afterwards.callback(session.use_agent, session.agent.name)
            session.use_agent(command.agent)
        if command.model or command.variant:
            session.use_model(command.model or session.model.name, command.variant)
        yield


async def _expanded(
    session: AgentSession,
    template: str,
    arguments: str,
    files: Iterable[str | os.PathLike[str]],
    uploads: Iterable[Upload],
) -> Prompt:
    project, texts, files = session.project, [], list(files)
    for piece in expand(template, arguments):
        if isinstance(piece, Run):
            texts.append(await _output_of(session, piece.command))
        elif isinstance(piece, Attach):
            texts.append(f"@{piece.path}")
            files += existing([piece.path], project.directory) or existing([piece.path], project.root)
        else:
            texts.append(piece)
    return await with_uploads(await prompt_with(session, "".join(texts).strip(), files), uploads)


async def _output_of(session: AgentSession, command: str) -> str:
    """It runs in the sandbox, as the model's commands do. Only a failure says how it ended."""
    try:
        output = await bash.Bash(session.shell).run(bash.Args(command), Context())
    except ToolFailure as failure:
        raise PawlError(f"The template's shell command failed. {failure}") from None
    return output.text.removesuffix("[Exit code 0.]").removesuffix("\n")
