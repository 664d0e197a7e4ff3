"""What the caller of the library, or a command's flags, say about a session."""

from collections.abc import Collection, Sequence

from msgspec import Struct

from pawl.core.retry import MAX_RETRIES
from pawl.core.rules import Rule
from pawl.ports import Approver, Model, Tool
from pawl.runtime.budget import Limits


class Options(Struct, frozen=True, kw_only=True):
    model: str | Model | None = None
    variant: str | None = None
    agent: str | None = None
    instructions: str = ""
    tools: Sequence[Tool] = ()
    builtin_tools: Collection[str] | None = None
    rules: Sequence[Rule] = ()
    approver: Approver | None = None
    auto: bool = False
    limits: Limits = Limits()
    max_retries: int = MAX_RETRIES
    trace: bool = False
