"""What an editor lets its user choose: the agent, which the protocol calls a mode, the model and its effort."""

from collections.abc import Iterable
from typing import Any

from acp import schema as s

from pawl.app.config import AgentConfig
from pawl.app.providers.tuning import variants
from pawl.app.session import AgentSession
from pawl.core.errors import PawlError


class Choices:
    def __init__(self, session: AgentSession) -> None:
        self._session = session
        self._effort = session.agent.variant or "default"
        self.models: list[str] = []

    def choose(self, option: str, value: str) -> None:
        session = self._session
        match option:
            case "mode":
                if value not in (agents := self._agents()):
                    raise PawlError(f"There is no mode named `{value}`. The modes are: {', '.join(agents)}.")
                session.use_agent(value)
                self._effort = (session.agent.variant or "default") if session.agent.model else self._effort
            case "model":
                session.use_model(value)
                self._effort = "default"
            case "effort":
                session.use_model(session.model.name, value)
                self._effort = value
            case _:
                raise PawlError(f"There is no option named `{option}`. The options are: mode, model, effort.")

    def state(self) -> dict[str, Any]:
        """For a session that has just been opened. Older editors know only `modes`."""
        modes = [s.SessionMode(id=name, name=name, description=a.description) for name, a in self._agents().items()]
        current = s.SessionModeState(current_mode_id=self._session.agent.name, available_modes=modes)
        return {"modes": current, "config_options": self.options()}

    def options(self) -> list[s.SessionConfigOptionSelect | s.SessionConfigOptionBoolean]:
        session = self._session
        efforts = variants(session.project.config.model_settings(session.model.name))
        return [
            _select("mode", "mode", session.agent.name, self._agents()),
            _select("model", "model", session.model.name, self.models),
            _select("effort", "thought_level", self._effort, ["default", *efforts]),
        ]

    def _agents(self) -> dict[str, AgentConfig]:
        session = self._session
        return {agent.name: agent for agent in (*session.project.config.primary_agents, session.agent)}


def _select(id: str, category: str, current: str, values: Iterable[str]) -> s.SessionConfigOptionSelect:
    options = [s.SessionConfigSelectOption(value=value, name=value) for value in dict.fromkeys([*values, current])]
    return s.SessionConfigOptionSelect(
        id=id, name=id.title(), category=category, current_value=current, options=options
    )
