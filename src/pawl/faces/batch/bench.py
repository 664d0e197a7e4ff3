"""Takes one task from wherever it stands to its result."""

import resource
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from pawl.app.options import Options
from pawl.app.session import AgentSession, opened
from pawl.app.wiring import Project
from pawl.core.entries import Entry, Stopped
from pawl.core.errors import ConfigError, JournalError, PawlError
from pawl.core.messages import Prompt, Reply
from pawl.core.parts import Usage
from pawl.faces.batch.check import run_check
from pawl.faces.batch.copy import WorkingCopy
from pawl.faces.batch.git import Git
from pawl.faces.batch.member import Member
from pawl.faces.batch.mirrors import Mirrors
from pawl.faces.batch.pace import Holds, Pace, Paced
from pawl.faces.batch.results import Result
from pawl.faces.batch.site import Site
from pawl.faces.batch.spending import Spending, seconds_worked
from pawl.faces.batch.tasks import Task
from pawl.ports import Journal, Model
from pawl.runtime.budget import Budget, Limits

DESCRIPTORS = 10_000  # macOS allows a process 256 at first, and a task at work holds about six.
UNSETTLED = ("interrupted", "error", "max_cost")  # Stops that a later run may get past.


class Bench:
    """One process's place of work: a folder, and what the tasks that run there share.

    `secrets` and `key_files` are the process's own, which tasks must not see any more than a provider's key.
    """

    def __init__(
        self,
        folder: Path,
        env: Mapping[str, str],
        holds: Holds,
        secrets: Sequence[str] = (),
        key_files: Sequence[Path] = (),
    ) -> None:
        self.folder, self._holds, self._secrets, self._key_files = folder.resolve(), holds, secrets, key_files
        self._own = self.folder / "git"
        (self._own / ".git").mkdir(mode=0o700, parents=True, exist_ok=True)  # Keeps out the config of folders above.
        self._env = env
        self.project = self._project(self._own)  # The user's own settings, without any repository's.
        self._git = Git(self.project.child_env)
        self.mirrors = Mirrors(self._own, self._git)
        self._paces: dict[str, Pace] = {}
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, DESCRIPTORS)), hard))

    def copy(self, session: str) -> WorkingCopy:
        return WorkingCopy(self._git, self.folder / session, self._own / session)

    async def perform(self, site: Site) -> Result | None:
        """None if the batch's money ran out first. Cancel it to interrupt the task, which can go on later."""
        if site.budget.spent():
            return None
        task, copy, spending = site.task, self.copy(site.session), Spending(self.project)
        with closing(site.claim(str(copy.files))) as journal:
            try:
                result = await self._work(site, journal, copy, spending)
            except JournalError:
                raise
            except Exception as error:  # One task's fault must not cost the others.
                cause = str(error) if isinstance(error, PawlError) else f"{type(error).__name__}: {error}"
                result = Result(id=task.id, reason="error", text=cause, session=site.session)
            if result is None:
                return None
            seconds = round(seconds_worked(journal.entries()), 2)
            cost = round(spending.cost, 8) if spending.priced else None
            result = replace(result, steps=spending.steps, tokens=spending.tokens, cost=cost, seconds=seconds)
            await site.keep(result)
        if result.final:
            await copy.remove()
        return result

    async def _work(self, site: Site, journal: Journal, copy: WorkingCopy, spending: Spending) -> Result | None:
        task, entries = site.task, journal.entries()
        spending.recall(site.store, journal.id)
        site.spend(spending.cost)
        news = await site.furnish(copy, begun=spending.steps > 0)
        budget = Budget(Limits(task.max_steps, task.max_cost), site.budget)
        budget.steps, budget.cost = spending.steps, spending.cost
        member = partial(Member, paced=self._paced, meter=partial(spending.hear, report=site.spend), news=news)
        options = Options(
            model=task.model,
            variant=task.variant,
            agent=task.agent,
            auto=site.auto,
            limits=Limits(seconds=task.max_time and round(max(task.max_time - seconds_worked(entries), 0), 1)),
            shared_budget=budget,
            features=[member, *site.features],
        )
        async with opened(site.store, journal, self._project(copy.files), options) as session:
            if task.max_cost or site.budget.limits.cost:
                require_price(session.model)
            begun = session.transcript.history or session.transcript.facts.queue
            stopped = _conclusion(entries) or await session.run(None if begun else task.prompt)
            if stopped.reason == "max_cost" and not _is_used_up(budget):
                if _is_used_up(site.budget):
                    return None
                raise ConfigError(stopped.text)  # A subagent's model, or a fallback, has no price.
            return await _result(task, session, copy, stopped)

    def _project(self, directory: Path) -> Project:
        config = Project(directory, self._env).config
        config = replace(
            config,
            snapshot=False,  # The patch does their job.
            config_paths=[*config.config_paths, self._own],
            secrets=[*config.secrets, *self._secrets],
            key_files=[*config.key_files, *self._key_files],
        )
        return Project(directory, self._env, config)

    def _paced(self, model: Model) -> Model:
        provider = model.name.partition("/")[0]
        return Paced(model, self._paces.setdefault(provider, Pace(provider, self._holds)))


def require_price(model: Model) -> None:
    if model.price(Usage(input=1)) is None:
        remedy = "Set the model's `cost` in the config, or drop the limit."
        raise ConfigError(f"A cost limit cannot be kept: {model.name} has no known price. {remedy}")


def _is_used_up(budget: Budget) -> bool:
    return budget.limits.cost is not None and budget.cost >= budget.limits.cost


def _conclusion(entries: list[Entry]) -> Stopped | None:
    """How the session ended, if an attempt got that far and was cut short while it took the patch or the check."""
    last = next((entry for entry in reversed(entries) if isinstance(entry, Stopped | Reply | Prompt)), None)
    return last if isinstance(last, Stopped) and last.reason not in UNSETTLED else None


async def _result(task: Task, session: AgentSession, copy: WorkingCopy, stopped: Stopped) -> Result:
    if session.shell.jobs.list():
        await session.shell.close()
    # What a check writes is no part of the patch, also when the check was cut short and runs again.
    sealed = copy.own / f"patch-{session.transcript.facts.steps}"
    try:
        patch, left_out = msgspec.json.decode(sealed.read_bytes(), type=tuple[str, tuple[str, ...]])
    except (FileNotFoundError, msgspec.DecodeError):
        patch, left_out = await copy.patch(), tuple(copy.left_out)
    check = None
    if task.check and stopped.reason != "error":
        sealed.write_bytes(msgspec.json.encode((patch, left_out)))
        check = await run_check(session, task.check, task.check_time)
    return Result(
        id=task.id,
        reason=stopped.reason,
        text=stopped.text,
        patch=patch,
        left_out=left_out,
        check=check,
        model=session.transcript.facts.model,
        session=session.id,
    )
