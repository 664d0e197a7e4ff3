"""What the caller of the library, or a command's flags, say about a session."""

from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from pawl.app.features.base import Feature
from pawl.core.retry import MAX_RETRIES
from pawl.core.rules import Rule
from pawl.ports import Approver, Asker, Model, Tool
from pawl.runtime.budget import Budget, Limits

if TYPE_CHECKING:
    from pawl.app.session import AgentSession


class Options(Struct, frozen=True, kw_only=True):
    model: str | Model | None = None
    variant: str | None = None
    agent: str | None = None
    instructions: str = ""
    tools: Sequence[Tool] = ()
    builtin_tools: Collection[str] | None = None
    rules: Sequence[Rule] = ()
    approver: Approver | None = None
    asker: Asker | None = None
    auto: bool = False
    limits: Limits = Limits()
    max_retries: int = MAX_RETRIES
    trace: bool = False
    shared_budget: Budget | None = None
    features: Sequence[Callable[["AgentSession"], Feature]] = ()  # A child session gets them too.
