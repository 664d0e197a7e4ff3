"""Skills: the system prompt lists them, and the `skill` tool loads one."""

from functools import partial

from pawl.app.config import Skill, skill_body
from pawl.app.features.base import Feature
from pawl.app.toolset import wanted
from pawl.core.permissions import Need
from pawl.ports import Tool
from pawl.tools.skill import LoadSkill

MAX_LISTING = 24_000  # Characters of description, shared among the skills.


class Skills(Feature):
    @property
    def _offered(self) -> list[Skill]:
        skills, judge = self.session.project.config.skill.values(), self.session.guard.judge
        return [skill for skill in skills if judge([Need("skill", skill.name)]).action != "deny"]

    def tools(self, tools: list[Tool]) -> list[Tool]:
        locations = {skill.name: skill.location for skill in self._offered}
        tool = LoadSkill(locations, partial(skill_body, self.session.project.config))
        return [tool, *tools] if locations and wanted(self.session, tool.name) else tools

    def sections(self) -> list[str]:
        if "skill" not in self.session.processor.toolbox.tools or not (skills := self._offered):
            return []
        share = MAX_LISTING // len(skills)
        lines = (f"- {skill.name}: {' '.join(skill.description.split())[:share]}" for skill in skills)
        return ["\n".join(["Skills, for the `skill` tool:", *lines])]
