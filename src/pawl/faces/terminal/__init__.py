"""The conversation in a terminal. Finished output goes to the terminal's own scrollback, and is never repainted."""
