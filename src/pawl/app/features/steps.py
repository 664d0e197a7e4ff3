"""An agent's `steps`: how many replies of its own it may give in one run."""

from typing import TYPE_CHECKING

from pawl.app.features.base import Feature
from pawl.core.transcript import Transcript
from pawl.core.verdict import Stop

if TYPE_CHECKING:
    from pawl.runtime.loop import Loop

LAST = "This is your last reply. Call no tool: say what you have found or done, and what is left."


class StepLimit(Feature):
    _run: "Loop | None" = None
    _start = 0

    async def before_step(self, transcript: Transcript) -> str | Stop | None:
        agent = self.session.agent
        if self._run is not self.session.loop:
            self._run, self._start = self.session.loop, transcript.facts.steps
        if agent.steps is None or (left := agent.steps - (transcript.facts.steps - self._start)) > 1:
            return None
        return LAST if left == 1 else Stop("max_steps", f"The `{agent.name}` agent has used its {agent.steps} steps.")
