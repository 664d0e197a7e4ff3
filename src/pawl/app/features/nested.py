"""Instruction files in subfolders. The model gets each one when it first touches a file that it applies to."""

import os

from pawl.app.config import nested_instructions
from pawl.app.features.base import Feature
from pawl.core.messages import Note, Step
from pawl.core.transcript import Transcript

FILE_TOOLS = ("read", "edit", "write", "apply_patch")  # Their titles begin with a path from the project's root.


class NestedInstructions(Feature):
    """It goes by the history, so a file comes again after a compaction or an undo, and never after a mere restart."""

    async def before_step(self, transcript: Transcript) -> str | None:
        project, history = self.session.project, transcript.history
        step = next((message for message in reversed(history) if isinstance(message, Step)), None)
        pairs = zip(step.reply.calls, step.results, strict=True) if step else ()
        files = [result.title for call, result in pairs if call.name in FILE_TOOLS and result.outcome == "ok"]
        found = {
            f"Instructions from {path}, for the files in its folder:\n": text
            for file in files
            if "/" in file
            for path, text in nested_instructions(project.config, project.directory, os.path.join(project.root, file))
        }
        notes = [message.text for message in history if isinstance(message, Note)] if found else []
        return "\n\n".join(head + text for head, text in found.items() if not any(head in note for note in notes))
