"""Commands that run on a session's events, in Claude Code's format."""
