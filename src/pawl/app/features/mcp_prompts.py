"""The prompts of MCP servers, as commands named `SERVER:PROMPT`."""

from contextlib import suppress
from typing import TYPE_CHECKING

from pawl.app.config import CommandConfig
from pawl.app.config.templates import words_of
from pawl.app.features.mcp import Mcp, address_of
from pawl.core.errors import ConfigError, PawlError
from pawl.links.child import LinkError
from pawl.links.mcp.listing import ListedPrompt, Memory, safe_name
from pawl.links.mcp.results import EMPTY, output_of
from pawl.links.mcp.server import Server
from pawl.ports import Output

if TYPE_CHECKING:
    from pawl.app.project import Project
    from pawl.app.session import AgentSession


def known_prompts(project: "Project") -> dict[str, CommandConfig]:
    """Those that the servers last listed. It starts none. The templates only show how many arguments there are."""
    prompts: list[ListedPrompt] = []
    for name in project.config.enabled_mcp:
        with suppress(ConfigError):
            listing, _ = Memory(address_of(project, name)).recall()
            prompts += listing.prompts if listing else ()
    return {
        prompt.command: CommandConfig(
            template=" ".join(f"${n + 1}" for n in range(len(prompt.arguments))), description=prompt.description
        )
        for prompt in prompts
    }


async def fetch_prompt(session: "AgentSession", command: str, arguments: str) -> Output | None:
    """None if the command names no server. Raises `PawlError`."""
    for server in (server for feature in session.features if isinstance(feature, Mcp) for server in feature.servers):
        if command.startswith(f"{safe_name(server.name)}:"):
            try:
                return await _fetch(server, command, arguments)
            except LinkError as error:
                raise PawlError(f"The MCP server {server.name} {str(error).rstrip('.')}.") from None
    return None


async def _fetch(server: Server, command: str, arguments: str) -> Output:
    prompts = {prompt.command: prompt for prompt in await server.prompts()}
    if not (prompt := prompts.get(command)):
        raise LinkError(f"has no prompt `{command}`. It has: {', '.join(prompts) or 'none'}")
    words = words_of(arguments, len(prompt.arguments))
    given = {name: word for name, word in zip(prompt.arguments, words, strict=False) if word}
    if any(name not in given for name in prompt.required):
        usage = (name.upper() if name in prompt.required else f"[{name.upper()}]" for name in prompt.arguments)
        raise PawlError(f"An argument is missing. Write it as: /{command} {' '.join(usage)}")
    blocks = await server.prompt(prompt.remote, given)
    if not prompt.arguments:  # The words then follow it, as they follow a template with no placeholder.
        blocks.append({"text": f"\n{arguments}"})
    if (output := await output_of({"content": blocks})).text == EMPTY:
        raise LinkError(f"gave no text for `{command}`, so nothing was sent")
    return output
