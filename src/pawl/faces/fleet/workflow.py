"""One workflow for each task. Its history holds a session's id and a few events, however long the task runs."""

from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

ACTIVITY = "pawl-attempt"
MAX_ATTEMPTS = 30  # A task that brings its worker down must not go round the fleet for ever.
RETRIES = RetryPolicy(timedelta(seconds=0.2), backoff_coefficient=1, maximum_attempts=MAX_ATTEMPTS)


@workflow.defn(name="pawl-task", sandboxed=False)
class TaskWorkflow:
    @workflow.run
    async def run(self, session: str, takeover: float) -> None:
        await workflow.execute_activity(
            ACTIVITY,
            session,
            start_to_close_timeout=timedelta(days=30),
            heartbeat_timeout=timedelta(seconds=takeover),
            retry_policy=RETRIES,
            cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
        )
