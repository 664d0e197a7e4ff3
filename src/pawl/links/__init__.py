"""Other programs that a session talks to: MCP servers, language servers, formatters and hooks."""
