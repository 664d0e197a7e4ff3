"""What a call needs leave for, what the rules say of it, and what a person is asked."""

from collections.abc import Callable
from typing import Literal

from msgspec.structs import replace

from pawl.core.parts import Value

Action = Literal["allow", "ask", "deny"]


class Need(Value, frozen=True):
    """One thing that a call is about to do, under opencode's name for the permission.

    For "read" and "edit" the subject is an absolute path; for "bash" it is the whole command, run in `directory`.
    """

    permission: str
    subject: str = "*"
    directory: str = ""
    unconfined: bool = False  # The model asks to run it outside the sandbox.


class Ruling(Value, frozen=True):
    """What the rules say of all of one call's needs."""

    action: Action
    permission: str = ""
    subjects: tuple[str, ...] = ()
    reason: str = ""  # A sentence for the person who is asked, or the model that is refused.
    always: tuple[str, ...] = ()  # The patterns that the answer "always" would allow.
    built_in: bool = False  # pawl's own caution asks, and no rule of the user's.
    unconfined: bool = False  # If it goes ahead, it runs outside the sandbox.

    def masked(self, mask: Callable[[str], str]) -> "Ruling":
        subjects, always = tuple(map(mask, self.subjects)), tuple(map(mask, self.always))
        return replace(self, subjects=subjects, reason=mask(self.reason), always=always)


class Question(Value, frozen=True):
    """Asks a person whether a call may go ahead. `detail` is the whole command, diff or cycle."""

    session: str
    key: str
    tool: str
    title: str
    detail: str
    ruling: Ruling


class Answer(Value, frozen=True):
    """A rejection with a message goes to the model, and the run goes on. Without one, the run stops."""

    reply: Literal["once", "always", "reject"]
    message: str = ""
