"""Which failures are worth another try, and after how long."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # A command's options import this module, before they need msgspec.
    from pawl.core.parts import Failure

MAX_RETRIES = 16  # With the delays below, these outlast an outage of about five minutes.
FIRST_DELAY = 0.5
LONGEST_DELAY = 30.0
LONGEST_HINT = 600.0  # A server that asks for more has a spent quota, and the user should hear so now.


def may_retry(failure: "Failure", tries: int, max_retries: int) -> bool:
    """`tries` counts this step's failures of the same kind, this one included."""
    match failure.kind:
        case "transient":
            return tries <= max_retries and (failure.retry_after or 0) <= LONGEST_HINT
        case "unreachable":
            return tries <= min(max_retries, 1)
        case "reasoning" | "attachment":
            return tries == 1  # What was refused is gone from the history, so this is a new request.
        case _:
            return False


def delay(failure: "Failure", tries: int, jitter: float) -> float:
    """Seconds to wait. `jitter`, from 0 to 1, keeps clients that failed together from coming back together."""
    if failure.kind in ("reasoning", "attachment"):
        return 0.0
    if failure.retry_after:
        return failure.retry_after + min(failure.retry_after / 10, 2.0) * jitter
    return min(FIRST_DELAY * 2.0 ** min(tries - 1, 16), LONGEST_DELAY) * (0.75 + jitter / 2)
