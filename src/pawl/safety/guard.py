"""The `Policy`: gathers what every rule says of a call, and gives one ruling."""

import asyncio
import math
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from pawl.core.permissions import Need, Ruling
from pawl.core.places import within
from pawl.core.rules import Rule, matches
from pawl.safety.acts import HOLE, Touch
from pawl.safety.deadline import Deadline, Overdue
from pawl.safety.files import ELSEWHERE, FileJudge
from pawl.safety.rulebook import Concern, Finding, Opinion, Rulebook, at_home
from pawl.safety.zones import Zones

MAX_REASONS = 3
HASTE = 0.002  # Seconds that a ruling may keep the event loop to itself.

_CONCERNS = {
    "network": ("private addresses", "{} is on this machine or a private network"),
    "doom_loop": ("loops", "the model keeps calling {} with the same result"),
}


class Guard:
    """Rules on the calls of one project.

    `rules` are the user's, and the last that matches wins. `readable` are pawl's own folders for the model to read,
    `writable` the user's extra ones, `closed` those that nothing may touch, and `powers` those that hold config.
    `read_only` is plan mode. `rules` and `read_only` may be reassigned.
    """

    def __init__(
        self,
        directory: Path,
        root: Path,
        rules: Sequence[Rule],
        *,
        sandboxed: Callable[[], bool],
        readable: Sequence[Path] = (),
        writable: Sequence[Path] = (),
        closed: Sequence[Path] = (),
        powers: Sequence[Path] = (),
        read_only: bool = False,
    ) -> None:
        self.rules, self.read_only = rules, read_only
        self._directory, self._sandboxed = directory, sandboxed
        self._folders = (root, directory), readable, writable, closed, powers
        self.remembered: list[Rule] = []
        self._warm = False  # The grammar is loaded, and the sandbox has been tried.

    @cached_property
    def _zones(self) -> Zones:
        return Zones(*self._folders)

    @property
    def _book(self) -> Rulebook:
        return Rulebook(self.rules, self.remembered)

    async def decide(self, needs: Sequence[Need]) -> Ruling:
        """As `judge`, but a command that takes long to check is checked again in a thread."""
        if all(need.permission != "bash" for need in needs):
            return self.judge(needs)
        if self._warm:
            with suppress(Overdue), Deadline(HASTE, Overdue()):
                return self.judge(needs)
        with Deadline(math.inf, Overdue()):  # If the call is cancelled, the thread stops.
            ruling = await asyncio.to_thread(self.judge, needs)
        self._warm = True
        return ruling

    def judge(self, needs: Sequence[Need]) -> Ruling:
        """The strictest finding decides."""
        found = [finding for need in needs for finding in self.findings(need)]
        if denials := [finding for finding in found if finding.action == "deny"]:
            return _ruling(denials[:1], outside=False)
        outside = any(finding.outside for finding in found) and any(need.permission == "bash" for need in needs)
        if asks := [finding for finding in found if finding.action == "ask"]:
            return _ruling(sorted(asks, key=lambda finding: finding.built_in), outside=outside)
        if outside:
            return _ruling([finding for finding in found if finding.outside], outside=True)
        return Ruling("allow")

    def remember(self, ruling: Ruling) -> None:
        self.remembered += [
            Rule(ruling.permission, pattern, "allow", 'an answer of "always"') for pattern in ruling.always
        ]

    def closes(self, path: str) -> bool:
        """Whether a search must skip this file. A question that its whole folder raises was put for the search."""
        return any(
            finding.action == "deny" or (finding.action == "ask" and not _about_the_folder(finding))
            for finding in self.findings(Need("read", path))
        )

    def opens(self, path: str) -> bool:
        """Whether this file may be read with no question."""
        return self.judge([Need("read", path)]).action == "allow"

    def granted_folders(self) -> list[Path]:
        """The outside folders that a rule names, and in which no rule limits reading or writing."""
        book, found = self._book, []
        for rule in book.about("external_directory"):
            folder, star, rest = at_home(rule.pattern).partition("/*")
            if not (rule.action == "allow" and star and os.path.isabs(folder) and rest in ("", "*")):
                continue
            others = [other for name in ("external_directory", "edit", "read") for other in book.about(name)]
            limited = any(other.action != "allow" and within(at_home(other.pattern), folder) for other in others)
            if not limited and self.judge([Need("edit", f"{folder}/{HOLE}")]).action == "allow":
                found.append(Path(folder))
        return found

    def offers(self, permission: str) -> bool:
        """False if it is denied whatever the subject."""
        if permission == "edit" and self.read_only:
            return False
        for rule in reversed(self._book.about(permission)):
            if rule.action != "deny" or rule.pattern == "*":
                return rule.action != "deny"
        return True

    def findings(self, need: Need) -> list[Finding]:
        """What each rule that bears on a need says of it."""
        if need.permission == "bash":
            from pawl.safety.bash import BashJudge

            judge = BashJudge(self._zones, self._book, sandboxed=self._sandboxed(), read_only=self.read_only)
            return judge.findings(need, os.path.join(self._directory, need.directory).rstrip("/") or "/")
        if need.permission in ("edit", "effect") and self.read_only:
            reason = "plan mode changes nothing, so it denies this call; describe the change instead"
            return [Finding("deny", need.permission, need.subject, reason, built_in=True)]
        if need.permission == "effect":
            return []
        if need.permission in ("read", "edit"):
            path = os.path.join(self._directory, need.subject)
            touch = Touch("read" if need.permission == "read" else "write", path)
            return list(FileJudge(self._zones, self._book).findings(touch))
        return self._other(need.permission, need.subject)

    def _other(self, permission: str, subject: str) -> list[Finding]:
        opinion = self._book.opinion(permission, subject, lambda rule: matches(rule.pattern, subject))
        what = permission if subject == "*" else f"{permission} for {subject}"
        found = [opinion.finding(what, subject if permission in (*_CONCERNS, "skill") else None)]
        if permission in _CONCERNS:
            topic, what = _CONCERNS[permission]
            named = Opinion(permission, subject, [rule for rule in opinion.rules if rule.permission == permission])
            found += [] if named.rules else [named.weigh(Concern(topic, what.format(subject), "", subject))]
        return found


def _about_the_folder(finding: Finding) -> bool:
    return finding.topic == ELSEWHERE or finding.permission == "external_directory" or finding.always == "*"


def _ruling(found: list[Finding], *, outside: bool) -> Ruling:
    first = found[0]
    alike = [finding for finding in found if finding.permission == first.permission]
    # Whoever approves must hear of pawl's own concerns, however many of the user's rules ask too.
    reasons = list(dict.fromkeys(finding.clause for finding in sorted(found, key=lambda finding: not finding.built_in)))
    clauses = reasons[:MAX_REASONS]
    if len(reasons) > MAX_REASONS:
        clauses.append(f"there are {len(reasons) - MAX_REASONS} more such reasons")
    if outside:
        clauses.append(f"{'if approved, ' * (first.action == 'ask')}the whole command runs outside the sandbox")
    reason = "; ".join(clauses)
    return Ruling(
        first.action,
        first.permission,
        tuple(dict.fromkeys(finding.subject.replace(HOLE, "…") for finding in alike)),
        f"{reason[0].upper()}{reason[1:]}.",
        tuple(dict.fromkeys(finding.always for finding in alike if finding.action == "ask" and finding.always)),
        built_in=first.built_in,
        unconfined=outside,
    )
