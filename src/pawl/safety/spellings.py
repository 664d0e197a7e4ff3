"""The texts by which a rule can name a command."""

from pawl.safety import programs
from pawl.safety.acts import HOLE, Command


def forbidding(command: Command) -> set[str]:
    """An `ask` or `deny` rule holds if it matches any of these."""
    named = (" ".join(words) for words in ([command.name, *command.words[1:]], command.plain) if words)
    return {command.label, " ".join(command.words), *named}


def permitting(command: Command) -> set[str]:
    """An `allow` rule must match one of these: `git *` permits neither `./git status` nor `PATH=. git status`."""
    if not command.steered:
        return forbidding(command)
    return {command.label} if command.written or _by_path(command) else set()


def always(command: Command) -> str:
    """The pattern that the answer "always" allows. Empty if none would be narrow enough."""
    words = command.plain or [command.name, *command.words[1:]]
    count = programs.SUBCOMMAND_WORDS.get(":".join(words[:2])) or programs.SUBCOMMAND_WORDS.get(words[0], 1)
    if command.steered and _by_path(command):
        words = command.words
    elif command.steered or not command.words:
        return command.written if "*" not in command.written else ""
    if command.setting:
        count = next((at for at, word in enumerate(words, 1) if word.partition("=")[0] == command.setting), len(words))
    prefix = " ".join(words[:count])
    return "" if HOLE in prefix or "*" in prefix else f"{prefix} *"


def _by_path(command: Command) -> bool:
    """Whether it starts with a path, as `.venv/bin/pytest` does, so that a rule can name the program exactly."""
    return bool(command.words) and "/" in command.words[0] and command.label.startswith(command.words[0])
