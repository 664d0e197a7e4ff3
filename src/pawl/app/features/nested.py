"""Instruction files in subfolders. The model gets each one when it first touches a file that it applies to."""

from collections.abc import Iterator
from contextlib import suppress

from pawl.app.config import nested_instructions
from pawl.app.features.base import Feature
from pawl.core.messages import Note, Step
from pawl.core.transcript import Transcript


class NestedInstructions(Feature):
    """It goes by the history, so a file comes again after a compaction or an undo, and never after a mere restart."""

    async def before_step(self, transcript: Transcript) -> str | None:
        project, history = self.session.project, transcript.history
        step = next((message for message in reversed(history) if isinstance(message, Step)), None)
        found = {
            f"Instructions from {path}, for the files in its folder:\n": text
            for file in (self._touched(step) if step else ())
            for path, text in nested_instructions(project.config, project.directory, file)
        }
        notes = [message.text for message in history if isinstance(message, Note)] if found else []
        return "\n\n".join(head + text for head, text in found.items() if not any(head in note for note in notes))

    def _touched(self, step: Step) -> Iterator[str]:
        """The paths that the step's successful calls read or changed."""
        for call, result in zip(step.reply.calls, step.results, strict=True):
            if result.outcome == "ok":
                with suppress(Exception):  # The tools may no longer be those that the step had.
                    needs = self.session.processor.toolbox.bind(call).intent.needs
                    yield from (need.subject for need in needs if need.permission in ("read", "edit"))
