"""The user's rules and remembered answers, and how they meet pawl's built-in caution."""

import os
import re
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from pawl.core.parts import Value
from pawl.core.permissions import Action
from pawl.core.rules import Rule, matches
from pawl.realpath import realpath
from pawl.safety.acts import HOLE

MAX_CLAUSE = 500

LITERAL_ONLY = ("doom_loop", "unsandboxed")
"""A wildcard in the place of a permission's name does not reach these."""


class Finding(Value, frozen=True):
    """What one rule says of one thing that a call would do."""

    action: Action
    permission: str
    subject: str
    reason: str  # A sentence, less its capital and its full stop.
    always: str = ""
    built_in: bool = False
    outside: bool = False  # It cannot be done inside the sandbox.
    topic: str = ""  # Of the built-in concern.

    @property
    def clause(self) -> str:
        """The reason, on one line. A long one keeps its ends, which name the command and the rule."""
        text, half = " ".join(self.reason.replace(HOLE, "…").split()), MAX_CLAUSE // 2
        return text if len(text) <= MAX_CLAUSE else f"{text[:half]} … {text[-half:]}"


class Concern(Value, frozen=True):
    """A reason for pawl to ask, of its own accord. A rule answers for it only if its pattern has `word` in it."""

    topic: str
    what: str
    word: str
    always: str
    outside: bool = False


class Opinion(Value, frozen=True):
    """The rules that match one subject, in order. The last decides."""

    permission: str
    subject: str
    rules: list[Rule]

    @property
    def action(self) -> Action | None:
        return self.rules[-1].action if self.rules else None

    def finding(self, what: str, always: str | None = None) -> Finding:
        """`what` is a noun, such as "reading a.txt". Unless told otherwise, "always" answers for the whole rule."""
        if not self.rules:
            return Finding("allow", self.permission, self.subject, f"{what} is allowed by default")
        rule = self.rules[-1]
        verb = {"allow": "is allowed by", "ask": "needs approval under", "deny": "is denied by"}[rule.action]
        pattern = rule.pattern if always is None else always
        return Finding(rule.action, self.permission, self.subject, f"{what} {verb} {rule}", pattern)

    def weigh(self, concern: Concern, also: Sequence[Rule] = ()) -> Finding:
        """`also` are rules of other permissions that match the same act."""
        named = [rule for rule in (*also, *self.rules) if names(rule.pattern, concern.word)]
        lifted = bool(named) and named[-1].action == "allow"
        outcome = (
            f"but {named[-1]} names it" if lifted else f"so the built-in rule on {concern.topic} asks for approval"
        )
        return Finding(
            "allow" if lifted else "ask",
            self.permission,
            self.subject,
            f"{concern.what}, {outcome}",
            concern.always,
            built_in=True,
            outside=concern.outside,
            topic=concern.topic,
        )


class Rulebook:
    def __init__(self, rules: Sequence[Rule], remembered: Sequence[Rule]) -> None:
        self._rules = [replace(rule, action="allow") if rule.waiver else rule for rule in rules]
        self._remembered = remembered

    def about(self, permission: str) -> list[Rule]:
        """The user's rules for a permission, in order."""
        if permission in LITERAL_ONLY:
            return [rule for rule in self._rules if rule.permission == permission]
        return [rule for rule in self._rules if matches(rule.permission, permission)]

    def opinion(self, permission: str, subject: str, covers: Callable[[Rule], bool]) -> Opinion:
        rules: list[Rule] = []
        for rule in filter(covers, self.about(permission)):
            rules = [other for other in rules if other.source != rule.source] if rule.waiver else [*rules, rule]
        if not rules or rules[-1].action != "deny":
            rules += [rule for rule in self._remembered if rule.permission == permission and covers(rule)]
        return Opinion(permission, subject, rules)


def names(pattern: str, word: str) -> bool:
    """Whether `word` is in `pattern`, and not only as a part of a longer one."""
    return not word or bool(re.search(rf"(?:(?<!\w)|(?=\W)){re.escape(word)}(?!\w)", pattern))


def at_home(pattern: str) -> str:
    """Expands a leading `~` or `$HOME`."""
    if not pattern.startswith(("~", "$HOME")):
        return pattern
    return re.sub(r"^(~|\$HOME)(?=/|$)", lambda _: realpath(os.path.expanduser("~")), pattern)
