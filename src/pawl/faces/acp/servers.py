"""The editor's MCP servers, which join those of the config."""

from collections.abc import Sequence

from acp import schema as s
from msgspec.structs import replace

from pawl.app.config import Config
from pawl.app.config.schema import McpConfig
from pawl.core.errors import PawlError
from pawl.models.endpoint import header_secrets

McpServer = s.HttpMcpServer | s.SseMcpServer | s.AcpMcpServer | s.McpServerStdio


def with_servers(config: Config, servers: Sequence[McpServer]) -> Config:
    """Where names meet, the editor's server is used. Its tokens are masked like any others."""
    given = {server.name: _settings(server) for server in servers}
    secrets = [secret for server in given.values() for secret in header_secrets(server.headers | server.environment)]
    return replace(config, mcp=config.mcp | given, secrets=[*config.secrets, *secrets])


def _settings(server: McpServer) -> McpConfig:
    if isinstance(server, s.McpServerStdio):
        environment = {variable.name: variable.value for variable in server.env}
        return McpConfig(type="local", command=[server.command, *server.args], environment=environment)
    if isinstance(server, s.HttpMcpServer | s.SseMcpServer):
        return McpConfig(
            type="remote", url=server.url, headers={header.name: header.value for header in server.headers}
        )
    raise PawlError(f"The MCP server `{server.name}` is inside the editor. pawl connects over stdio, HTTP and SSE.")
