"""A coding agent that never gets stuck, never repeats a side effect and never loses work."""

__version__ = "0.1.0"

TYPE_CHECKING = False  # Type checkers know this name, and importing `typing` for it would slow every start.
if TYPE_CHECKING:
    from pawl.app.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        # The command starts by importing this package, and needs only a part of the library.
        if name.startswith("_") and name != "__all__":
            raise AttributeError(name)
        from importlib import import_module

        return getattr(import_module("pawl.app.api"), name)
