"""/copy."""

import asyncio
import base64
import subprocess
from collections.abc import Mapping
from contextlib import suppress

from pawl.core.messages import Step
from pawl.faces.terminal.conversation import Conversation
from pawl.faces.text import printable

# Each program, and the variable that says there is a clipboard for it. By default tmux ignores a program's OSC 52,
# but with -w it sends its own to the terminal.
PROGRAMS = {
    "pbcopy": "HOME",
    "wl-copy": "WAYLAND_DISPLAY",
    "xclip -selection clipboard": "DISPLAY",
    "tmux load-buffer -w -": "TMUX",
}


async def copy(talk: Conversation, _: str) -> None:
    """Asks the terminal, which also works over SSH, and the desktop, for terminals that will not."""
    steps = (message for message in reversed(talk.session.transcript.history) if isinstance(message, Step))
    if not (answer := next((step.reply.text for step in steps if step.reply.text.strip()), "")):
        talk.screen.say("There is no answer to copy yet.")
        return
    data = printable(answer).encode()
    talk.screen.send(f"\x1b]52;c;{base64.b64encode(data).decode()}\a")
    await asyncio.to_thread(_give_to_programs, data, talk.session.project.child_env)
    talk.screen.say("Sent the last answer to the clipboard.")


def _give_to_programs(data: bytes, env: Mapping[str, str]) -> None:
    quiet = subprocess.DEVNULL
    for command, variable in PROGRAMS.items():
        if variable in env:
            with suppress(OSError, subprocess.TimeoutExpired):  # Most are not installed.
                subprocess.run(command.split(), input=data, stdout=quiet, stderr=quiet, env=env, timeout=2)
