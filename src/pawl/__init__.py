"""A coding agent that never gets stuck, never repeats a side effect and never loses work."""

__version__ = "0.1.0"
