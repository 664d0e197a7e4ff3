import asyncio

from gauntlet.script import HttpError
from pawl.core.parts import Failure
from pawl.core.stream import StepFinish, StreamError
from pawl.faces.batch.rate_limits import Pauses, Throttle, ThrottledModel
from tests.simulation.clock import SimulatedLoop


class Limited:
    """Takes five requests a second, and asks for a second's wait past that."""

    name = "provider/model"

    def __init__(self):
        self.taken, self.refused = [], []

    async def stream(self, request):
        now = asyncio.get_running_loop().time()
        full = sum(at > now - 1 for at in self.taken[-5:]) == 5
        (self.refused if full else self.taken).append(now)
        await asyncio.sleep(0.05 if full else 0.5)
        yield StreamError(Failure("transient", "Slow down.", 429, 1.0)) if full else StepFinish()


def test_a_hundred_tasks_settle_near_the_limit_and_none_runs_out_of_retries():
    provider = Limited()
    model, streaks = ThrottledModel(provider, Throttle("provider", Pauses())), []

    async def task():
        for _ in range(10):
            streak = 0
            while [event async for event in model.stream(None)] != [StepFinish()]:
                streak += 1
            streaks.append(streak)

    async def all_tasks():
        await asyncio.gather(*(task() for _ in range(100)))

    with asyncio.Runner(loop_factory=SimulatedLoop) as runner:
        runner.run(all_tasks())
    assert not [at for at in provider.taken + provider.refused for no in provider.refused if no + 0.06 < at < no + 1]
    assert (max(streaks) < 5, len(provider.refused) < 250) == (True, True)  # 95 at the very start.
    assert provider.taken[-1] < 1000 / 5 * 1.4


def test_a_rate_limit_is_no_error(batch):
    batch.tasks(["echo 1"], ["echo 1"])
    refusals = iter([[HttpError(429, "rate_limit_error", "Slow down.", {"retry-after": "0.1"})]] * 3)
    batch.model.interfere = lambda request: next(refusals, None)
    batch.run()
    assert [result["steps"] for result in batch.results().values()] == [2, 2]
