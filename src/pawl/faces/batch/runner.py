"""Takes one task from wherever it stands to its result."""

import resource
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from pawl.app.config import load_config
from pawl.app.options import Options
from pawl.app.project import Project
from pawl.app.session import opened
from pawl.core.entries import Entry, Stopped
from pawl.core.errors import ConfigError, JournalError, PawlError
from pawl.core.messages import Prompt, Reply
from pawl.core.parts import Usage
from pawl.faces.batch.feature import TaskFeature
from pawl.faces.batch.git import Git
from pawl.faces.batch.job import Job
from pawl.faces.batch.mirrors import Mirrors
from pawl.faces.batch.outcome import result_of
from pawl.faces.batch.rate_limits import Pauses, Throttle, ThrottledModel
from pawl.faces.batch.results import Result
from pawl.faces.batch.spending import Spending, seconds_worked
from pawl.faces.batch.working_copy import WorkingCopy
from pawl.ports import Journal, Model
from pawl.runtime.budget import Budget, Limits

DESCRIPTORS = 10_000  # macOS allows a process 256 at first, and a task at work holds about six.
UNSETTLED = ("interrupted", "error", "max_cost")  # Stops that a later run may get past.


class Runner:
    """Runs jobs in one folder. They share its mirrors, and each provider's rate limit.

    `secrets` and `key_files` are the process's own, which tasks must not see any more than a provider's key.
    """

    def __init__(
        self,
        folder: Path,
        env: Mapping[str, str],
        pauses: Pauses,
        secrets: Sequence[str] = (),
        key_files: Sequence[Path] = (),
    ) -> None:
        self.folder, self._env, self._pauses = folder.resolve(), env, pauses
        self._secrets, self._key_files = secrets, key_files
        self._git_dirs = self.folder / "git"
        # As a project's root, it keeps out the config of the folders above.
        (self._git_dirs / ".git").mkdir(mode=0o700, parents=True, exist_ok=True)
        self.project = self._project(self._git_dirs)  # The user's own settings, without any repository's.
        self._git = Git(self.project.child_env)
        self.mirrors = Mirrors(self._git_dirs, self._git)
        self._throttles: dict[str, Throttle] = {}
        _allow_many_descriptors()

    def copy(self, session: str) -> WorkingCopy:
        return WorkingCopy(self._git, self.folder / session, self._git_dirs / session)

    async def run(self, job: Job) -> Result | None:
        """None if the batch's money ran out first. Cancel it to interrupt the task, which can go on later."""
        if job.batch_budget.spent():
            return None
        task, copy, spending = job.task, self.copy(job.session), Spending(self.project)
        with closing(job.open_journal(str(copy.files))) as journal:
            try:
                result = await self._work(job, journal, copy, spending)
            except JournalError:
                raise
            except Exception as error:  # One task's fault must not cost the others.
                cause = str(error) if isinstance(error, PawlError) else f"{type(error).__name__}: {error}"
                result = Result(id=task.id, reason="error", text=cause, session=job.session)
            if result is None:
                return None
            seconds = round(seconds_worked(journal.entries()), 2)
            cost = round(spending.cost, 8) if spending.priced else None
            result = replace(result, steps=spending.steps, tokens=spending.tokens, cost=cost, seconds=seconds)
            await job.save_result(result)
        if result.final:
            await copy.remove()
        return result

    async def _work(self, job: Job, journal: Journal, copy: WorkingCopy, spending: Spending) -> Result | None:
        task, entries = job.task, journal.entries()
        spending.recall(job.store, journal.id)
        job.record_cost(spending.cost)
        news = await job.prepare_copy(copy, begun=spending.steps > 0)
        budget = Budget(Limits(task.max_steps, task.max_cost), job.batch_budget)
        budget.steps, budget.cost = spending.steps, spending.cost
        meter = partial(spending.hear, report=job.record_cost)
        seconds_left = task.max_time and round(max(task.max_time - seconds_worked(entries), 0), 1)
        options = Options(
            model=task.model,
            variant=task.variant,
            agent=task.agent,
            auto=job.auto,
            limits=Limits(seconds=seconds_left),
            shared_budget=budget,
            features=[partial(TaskFeature, throttled=self._throttled, meter=meter, news=news), *job.features],
        )
        async with opened(job.store, journal, self._project(copy.files), options) as session:
            if task.max_cost or job.batch_budget.limits.cost:
                require_price(session.model)
            begun = session.transcript.history or session.transcript.facts.queue
            stopped = _earlier_stop(entries) or await session.run(None if begun else task.prompt)
            if stopped.reason == "max_cost" and not _is_used_up(budget):
                if _is_used_up(job.batch_budget):
                    return None
                raise ConfigError(stopped.text)  # A subagent's model, or a fallback, has no price.
            return await result_of(task, session, copy, stopped)

    def _project(self, directory: Path) -> Project:
        config = load_config(directory, self._env)
        config = replace(
            config,
            snapshot=False,  # The patch does their job.
            config_paths=[*config.config_paths, self._git_dirs],
            secrets=[*config.secrets, *self._secrets],
            key_files=[*config.key_files, *self._key_files],
        )
        return Project(directory, self._env, config)

    def _throttled(self, model: Model) -> Model:
        provider = model.name.partition("/")[0]
        return ThrottledModel(model, self._throttles.setdefault(provider, Throttle(provider, self._pauses)))


def require_price(model: Model) -> None:
    if model.price(Usage(input=1)) is None:
        remedy = "Set the model's `cost` in the config, or drop the limit."
        raise ConfigError(f"A cost limit cannot be kept: {model.name} has no known price. {remedy}")


def _allow_many_descriptors() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, DESCRIPTORS)), hard))


def _is_used_up(budget: Budget) -> bool:
    return budget.limits.cost is not None and budget.cost >= budget.limits.cost


def _earlier_stop(entries: list[Entry]) -> Stopped | None:
    """How the session ended, if an attempt got that far and was cut short while it took the patch or the check."""
    last = next((entry for entry in reversed(entries) if isinstance(entry, Stopped | Reply | Prompt)), None)
    return last if isinstance(last, Stopped) and last.reason not in UNSETTLED else None
