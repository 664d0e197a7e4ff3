"""Runs one session's children side by side, under its rules and its budget."""

import asyncio
from functools import partial
from hashlib import sha256
from typing import Literal

from msgspec.structs import replace

from pawl.app.config import AgentConfig, CommandConfig
from pawl.app.config.rules import tightened
from pawl.app.features.subagents import Subagents
from pawl.app.options import Options
from pawl.app.session import AgentSession, opened
from pawl.app.subagents.changes import adopt_changes
from pawl.app.subagents.errand import Errand
from pawl.core.entries import Stopped
from pawl.core.errors import PawlError, SessionBusy, ToolFailure
from pawl.core.events import Event
from pawl.core.messages import Prompt, Result
from pawl.core.rules import Rule
from pawl.ports import Context, Output
from pawl.runtime.budget import Limits
from pawl.tools.task import Assignment

MAX_RUNNING = 8  # For each parent. The rest wait their turn.
HALTING: dict[str, Literal["rejected", "looped"]] = {"blocked": "rejected", "loop": "looped"}  # They stop the parent.


def child_id(parent: str, key: str) -> str:
    """The session that a `task` call creates. It follows from the call, so it is known at once, and after a crash."""
    return parent[:16] + sha256(f"{parent} {key}".encode()).hexdigest()[:14]


def own_ids(parent: AgentSession) -> set[str]:
    return {info.id for info in parent.store.sessions(parent=parent.id)}


class Children:
    def __init__(self, feature: Subagents) -> None:
        self._feature, self.parent, self.depth = feature, feature.session, feature.depth + 1
        self._slots = asyncio.Semaphore(MAX_RUNNING)
        self._running: list[Errand] = []
        self._finished: dict[str, str] = {}  # The keys of the calls whose changes are not adopted yet, by child.

    async def delegate(self, assignment: Assignment, context: Context) -> Output:
        parent = self.parent
        errand = Errand(context.key, assignment, child_id(parent.id, context.key))
        self._check(assignment)
        if self._command(assignment):
            given = next(message for message in reversed(parent.transcript.history) if isinstance(message, Prompt))
            errand.prompt = Prompt(assignment.prompt, given.attachments)
        if not assignment.task_id:
            folder, title = str(parent.project.directory), parent.processor.recorder.mask(assignment.description)
            parent.store.create(folder, title=title[:200], parent=parent.id, id=errand.id).close()
        errand.progress = context.progress
        stopped = await self.run(errand)
        details, halt = {"sessionId": errand.id, "parentSessionId": parent.id}, HALTING.get(stopped.reason)
        return Output(errand.report(stopped), details, failed=stopped.reason != "done", halt=halt, unique=errand.id)

    async def run(self, errand: Errand) -> Stopped:
        """Cancelling this interrupts the child, and waits until it has been closed."""
        self._running.append(errand)
        work = asyncio.create_task(self._conduct(errand))
        try:
            return await asyncio.shield(work)
        except asyncio.CancelledError:
            errand.interrupt()
            await asyncio.wait([work])
            raise
        finally:
            self._running.remove(errand)
            self._finished[errand.id] = errand.key
            if not self._running:  # Only now is it known which of their writes overlapped.
                finished, self._finished = self._finished, {}
                adopt_changes(self.parent, finished)

    def bind(self, child: AgentSession) -> None:
        """What binds the parent binds the child. Only an `allow` in its own agent lifts a rule, and none plan mode."""
        parent, project = self.parent, self.parent.project
        agent = project.agent(child.agent.name)
        child.agent = replace(agent, read_only=agent.read_only or parent.guard.read_only)
        kept_back = [Rule(name, "*", "deny", "primary_tools") for name in project.config.experimental.primary_tools]
        child.guard.rules = [*project.config.rules, *self._agent_rules(agent), *kept_back, *parent.options.rules]
        child.guard.read_only, child.guard.remembered = child.agent.read_only, parent.guard.remembered
        child.shell.confinement = project.confinement(child.agent)
        gate, parents = child.processor.gate, parent.processor.gate
        gate.asking, gate.auto = parents.asking, parents.auto

    def _agent_rules(self, agent: AgentConfig) -> list[Rule]:
        """Those of the agents above a child, then its own. An `ask` needs no trust, so it may outrank no deny."""
        above, parents = self._feature.siblings, self.parent.agent
        inherited = above._agent_rules(parents) if above else parents.rules
        rules = list(inherited)
        for rule in agent.rules:
            rules += [rule] if rule.action != "ask" else tightened(rule, inherited) or [replace(rule, action="deny")]
        return rules

    def _command(self, assignment: Assignment) -> CommandConfig | None:
        return self.parent.project.config.command.get(assignment.command or "")

    def _check(self, assignment: Assignment) -> None:
        parent, name = self.parent, assignment.subagent_type
        agent, command = parent.project.config.agent.get(name), self._command(assignment)
        commanded = command and command.subtask and name == (command.agent or parent.agent.name)
        if agent is None or (agent.mode == "primary" and not commanded):
            raise ToolFailure(f"There is no subagent named `{name}`. Use one of: {', '.join(self._feature.offered)}.")
        if not assignment.prompt.strip():
            raise ToolFailure("`prompt` is empty. Say what the subagent should do.")
        if assignment.task_id and assignment.task_id not in own_ids(parent):
            raise ToolFailure(f"This session has no task {assignment.task_id}. Leave `task_id` out to start a new one.")

    async def _conduct(self, errand: Errand) -> Stopped:
        try:
            async with self._slots:
                return Stopped("interrupted") if errand.interrupted else await self._run_child(errand)
        except SessionBusy:
            return Stopped("error", "It is at work already. Send it one call at a time.")
        except PawlError as error:
            return Stopped("error", str(error))

    async def _run_child(self, errand: Errand) -> Stopped:
        store, options = self.parent.store, self._options(errand)
        async with opened(store, store.open(errand.id), self.parent.project, options) as errand.child:
            child = errand.child
            next(feature for feature in child.features if isinstance(feature, Subagents)).siblings = self
            self.bind(child)
            child.listen(errand.show)
            child.listen(partial(self._hear, errand))
            return Stopped("interrupted") if errand.interrupted else await child.run(errand.prompt)

    def _hear(self, errand: Errand, event: Event) -> None:
        if isinstance(event, Result) and event.outcome == "rejected":
            self._interrupt_all_but(errand.id)

    def _interrupt_all_but(self, child: str) -> None:
        """The user has said no, and need not say it to each. The child and those above it stop for that reason."""
        for errand in self._running:
            if errand.id != child:
                errand.interrupt()
        if above := self._feature.siblings:
            above._interrupt_all_but(self.parent.id)

    def _options(self, errand: Errand) -> Options:
        """The parent's time limit needs no share: it interrupts the children."""
        parent, assignment, approver = self.parent, errand.assignment, self.parent.processor.gate.approver
        choosers = (self._command(assignment), parent.project.agent(assignment.subagent_type))
        chooser = next((chooser for chooser in choosers if chooser and chooser.model), None)
        return replace(
            parent.options,
            agent=assignment.subagent_type,
            model=chooser.model if chooser else parent.model,
            variant=chooser.variant if chooser else None,
            approver=partial(errand.ask, approver) if approver else None,
            limits=Limits(),
            shared_budget=parent.loop.budget if parent.loop else None,
        )
