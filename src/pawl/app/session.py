"""A session with its real parts: the project's files, shell, rules and models."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, closing, suppress

from msgspec.structs import replace

from pawl.app.config import read_instructions
from pawl.app.features import features_for
from pawl.app.features.head_start import HeadStart
from pawl.app.folders import output_folder
from pawl.app.options import Options
from pawl.app.project import Project
from pawl.app.prompt import news, system_prompt
from pawl.app.toolset import tools_for
from pawl.core.errors import ConfigError
from pawl.core.messages import Prompt
from pawl.core.verdict import Tolerance
from pawl.models.http import connections
from pawl.ports import Journal, Model, Store
from pawl.runtime.gate import Gate
from pawl.runtime.loop import Rig
from pawl.runtime.processor import Processor
from pawl.runtime.recorder import Recorder
from pawl.runtime.session import Session
from pawl.runtime.toolbox import Toolbox
from pawl.workspace.files import Files
from pawl.workspace.shelf import FolderShelf
from pawl.workspace.shell import Shell


class AgentSession(Session):
    def __init__(self, store: Store, journal: Journal, project: Project, options: Options) -> None:
        self.store, self.project, self.options = store, project, options
        recorder = Recorder(journal, project.secrets)
        last = recorder.transcript.facts.agent
        self.agent = project.agent(options.agent or (last if last in project.config.agent else None))
        self.guard = project.guard(self.agent, options.rules)
        self.shelf = FolderShelf(output_folder() / journal.id, recorder.mask)
        self.files = Files(project.directory, project.root)
        self.shell = Shell(project.directory, self.shelf, project.child_env, project.confinement(self.agent))
        self.snapshots = project.snapshots()
        self._model: Model | None = None

        gate, compaction = Gate(self.guard, options.approver, auto=options.auto), project.config.compaction
        gate.forgiving = project.config.experimental.continue_loop_on_deny
        processor = Processor(recorder=recorder, gate=gate, snapshots=self.snapshots)
        tolerance = Tolerance(
            options.max_retries, compaction.auto, compaction.prune, max(project.config.tool_output.max_bytes, 2_000)
        )
        rig = Rig(
            models=self._equip,
            shelf=self.shelf,
            system=self._system,
            tolerance=tolerance,
            limits=options.limits,
            shared_budget=options.shared_budget,
            trace=options.trace,
        )
        super().__init__(journal, processor, rig, self.snapshots)
        rig.advisors = self.features = sorted([HeadStart(self), *features_for(self)], key=lambda one: one.outermost)

    @property
    def model(self) -> Model:
        """The one that was asked for, else the agent's, else the one that this session last used, else the default."""
        if self._model is None:
            self._model = self._choose_model()
        return self._model

    def use_model(self, model: str | Model, variant: str | None = None) -> None:
        """From the next run on."""
        self._model = self.project.model(model, variant, self.agent) if isinstance(model, str) else model

    def use_agent(self, name: str) -> None:
        """Its rules hold at once, and the model hears of it with the next prompt."""
        self.agent = self.project.agent(name)
        guard = self.project.guard(self.agent, self.options.rules)
        self.guard.rules, self.guard.read_only = guard.rules, guard.read_only
        self.shell.confinement = self.project.confinement(self.agent)
        if self.agent.model:
            self.use_model(self.agent.model, self.agent.variant)

    def retool(self) -> None:
        """Asks the features for their tools again, between the steps of a run."""
        self._equip()
        self._record_brief()

    async def open(self) -> None:
        await self.recover()
        for feature in self.features:
            await feature.open()

    async def aclose(self) -> None:
        await self.stop()
        await asyncio.gather(*(part.close() for part in (*self.features, self.shell, self.snapshots) if part))

    def _choose_model(self) -> Model:
        asked, variant = self.options.model or self.agent.model, self.options.variant or self.agent.variant
        if asked is not None and not isinstance(asked, str):
            return asked
        if not asked and (last := self.transcript.facts.model):
            with suppress(ConfigError):
                return self.project.model(last, variant, self.agent)
        return self.project.model(asked, variant, self.agent)

    def _equip(self) -> list[Model]:
        """Gives the processor its tools, which depend on the model, and returns the models for a run."""
        self.processor.toolbox = Toolbox(tools_for(self), self.shelf)
        return [self.model, *(model for model in self.project.fallbacks() if model.name != self.model.name)]

    def _system(self) -> str:
        project = self.project
        files = (
            f"Instructions from {path}:\n{text}" for path, text in read_instructions(project.config, project.directory)
        )
        sections = (section for feature in self.features for section in feature.sections())
        return system_prompt(project.directory, project.root, [*files, *sections, self.options.instructions])

    def _prepared(self, prompt: str | Prompt) -> Prompt:
        """Adds the news. It travels with a prompt, and so outlasts compaction as the prompt does."""
        prompt = super()._prepared(prompt)
        context = "\n\n".join(filter(None, [*news(self.transcript, self.agent), prompt.context]))
        return replace(prompt, agent=self.agent.name, context=context)


@asynccontextmanager
async def opened(store: Store, journal: Journal, project: Project, options: Options) -> AsyncIterator[AgentSession]:
    """Takes the journal over, and closes it with all else."""
    with closing(journal):
        async with connections(), aclosing(AgentSession(store, journal, project, options)) as session:
            await session.open()
            yield session
