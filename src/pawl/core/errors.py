"""The exceptions that reach a user. Each message names the cause and the remedy."""


class PawlError(Exception):
    """Something that the user can mend. Faces show the message, and no traceback."""


class ConfigError(PawlError):
    """A setting, a key or a model's name is missing or wrong."""


class JournalError(PawlError):
    """The journal cannot be read or written."""


class SessionNotFound(PawlError):
    """No stored session has that id."""


class SessionBusy(PawlError):
    """The session is at work, here or in another process."""


class PromptRefused(PawlError):
    """A check of the user's own, such as a hook, keeps a prompt from the model."""


class ToolFailure(Exception):
    """Raised by a tool to fail its call. The message is the model's result, so it says what to do next."""
