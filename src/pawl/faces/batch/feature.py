"""What a session does because it is part of a batch. A subagent's session does the same."""

from collections.abc import Callable

from pawl.app.features.base import Feature
from pawl.app.session import AgentSession
from pawl.core.entries import Brief
from pawl.core.messages import Note, Step
from pawl.core.transcript import is_empty
from pawl.ports import Model
from pawl.runtime.recorder import Listener


class TaskFeature(Feature):
    def __init__(self, session: AgentSession, throttled: Callable[[Model], Model], meter: Listener, news: str) -> None:
        """Its requests share the batch's rate limit, `meter` hears all that it does, and the model gets the `news`."""
        super().__init__(session)
        models = session.rig.models
        session.rig.models = lambda: list(map(throttled, models()))
        session.listen(meter)
        self._news = news

    async def open(self) -> None:
        session, recorder = self.session, self.session.processor.recorder
        brief, history = session.transcript.facts.brief, session.transcript.history
        # The working copy has moved. A note would not do: a summary can drop it, and the old folder would be back.
        if brief.time and f"{session.project.directory}\n" not in brief.system:
            recorder.record(Brief(recorder.mask(session.rig.system()), brief.tools))
        if self._news and history and not _is_answer(history[-1]):
            recorder.record(Note(self._news, "news"))


def _is_answer(message: object) -> bool:
    """News after the last word would only start the model again."""
    if not isinstance(message, Step) or message.results:
        return False
    return message.reply.finish in ("done", "refused") and not is_empty(message.reply)
