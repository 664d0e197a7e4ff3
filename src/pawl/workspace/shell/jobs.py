"""The commands that live on between calls."""

from typing import TYPE_CHECKING

from pawl.core.errors import ToolFailure
from pawl.core.parts import Value

if TYPE_CHECKING:
    from pawl.workspace.shell.command import Command

MAX_RUNNING = 32
MAX_ENDED = 16  # Each may hold megabytes of output that nobody has read.


class JobInfo(Value, frozen=True):
    """`state` is "running", "stopped", "killed" or "exit code N"."""

    id: int
    command: str
    state: str


class Jobs:
    def __init__(self) -> None:
        self._commands: dict[int, Command] = {}

    @property
    def full(self) -> bool:
        return sum(not command.ended.done() for command in self._commands.values()) >= MAX_RUNNING

    def add(self, command: "Command") -> int:
        command.job = max(self._commands, default=0) + 1
        for old in [id for id, command in self._commands.items() if command.ended.done()][:-MAX_ENDED]:
            del self._commands[old]
        self._commands[command.job] = command
        return command.job

    def get(self, id: int) -> "Command":
        if id not in self._commands:
            raise ToolFailure(f"There is no job {id}. Jobs end when pawl exits. List them to see which there are.")
        return self._commands[id]

    def list(self) -> list[JobInfo]:
        return [JobInfo(id, command.text, command.state) for id, command in self._commands.items()]
