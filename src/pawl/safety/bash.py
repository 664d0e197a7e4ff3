"""Judges a command line: each command that it would run, and each file that those plainly touch."""

import os
from collections.abc import Iterator

from msgspec.structs import replace

from pawl.core.permissions import Need
from pawl.core.rules import Rule, matches, overlaps
from pawl.realpath import realpath
from pawl.safety.acts import CHANGES, HOLE, Command, Harm, TooComplex, Touch
from pawl.safety.commands import mark_kills
from pawl.safety.deadline import Deadline, check_time
from pawl.safety.files import POWER, FileJudge, holds_secret, resolve
from pawl.safety.rulebook import Concern, Finding, Opinion, Rulebook, at_home, names
from pawl.safety.shell import commands_in
from pawl.safety.spellings import always, forbidding, permitting
from pawl.safety.zones import Zones

MAX_SECONDS = 10

_STREAMS = ("/dev/null", "/dev/zero", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/stdin", "/dev/stdout")
_SOCKETS = ("/dev/tcp/", "/dev/udp/")
_STREAM_PREFIXES = ("/dev/stderr", "/dev/fd/", "/proc/self/fd/", *_SOCKETS)


class BashJudge:
    def __init__(self, zones: Zones, book: Rulebook, *, sandboxed: bool, read_only: bool) -> None:
        self._zones, self._book, self._files = zones, book, FileJudge(zones, book)
        self._sandboxed, self._read_only = sandboxed, read_only

    def findings(self, need: Need, directory: str) -> list[Finding]:
        """A finding that is `outside` and no denial takes the whole command line out of the sandbox."""
        try:
            with Deadline(MAX_SECONDS, TooComplex(f"takes more than {MAX_SECONDS} s to check")):
                return self._line(need, directory)
        except TooComplex as error:
            reason = f"the command {error}, which is more than pawl checks; split it up, or put it in a script"
            return [Finding("deny", "bash", need.subject, reason, built_in=True)]

    def _line(self, need: Need, directory: str) -> list[Finding]:
        known = {"HOME": self._zones.home, "TMPDIR": self._zones.temporary, "!": "$!"}
        commands = commands_in(need.subject, directory, known)
        mark_kills(commands)
        found = [*self._place(directory), *(finding for command in commands for finding in self._command(command))]
        if need.unconfined and self._sandboxed:
            found += self._leaving(commands, need.subject)
        if not any(finding.outside for finding in found):
            return found
        barred = any(self._opinion("unsandboxed", command).action == "deny" for command in commands)
        can_leave = self._sandboxed and not self._read_only and not barred
        alone = self._is_alone(commands, need.subject)

        def leaves(finding: Finding) -> bool:
            return can_leave and (alone or finding.action == "ask" or finding.permission == "unsandboxed")

        return [replace(finding, outside=finding.outside and leaves(finding)) for finding in found]

    def _place(self, directory: str) -> list[Finding]:
        """Of the folder that the call names to run in, only where it lies counts."""
        inside = self._zones.zone(realpath(directory)) == "project"
        return [] if inside else list(self._files.findings(Touch("mention", directory)))

    def _command(self, command: Command) -> Iterator[Finding]:
        check_time()
        opinion = self._opinion("bash", command)
        if command.words:
            yield opinion.finding(f"`{command.label}`", always(command))
            yield from self._doubts(command, opinion)
        if command.harm:
            yield opinion.weigh(_harm_concern(command, command.harm))
        touches = [touch for touch in dict.fromkeys(command.touches) if _is_file(touch)]
        for touch in touches:
            yield from self._touch(command, touch, opinion)
        if self._read_only or not self._sandboxed:
            yield from self._changes(command, [resolve(touch) for touch in touches if touch.access in CHANGES], opinion)

    def _changes(self, command: Command, changed: list[str], opinion: Opinion) -> Iterator[Finding]:
        """Plan mode denies a command that may change something. With no sandbox, it asks."""
        what = f"`{command.label}`"
        if self._sandboxed:
            unsafe = bool(command.harm) or any(self._zones.zone(path) != "temporary" for path in changed)
        else:
            unsafe = bool(changed) or not self._is_plain(command)
        if unsafe and self._read_only:
            why = "would change something" if self._sandboxed else "is not plainly read-only and there is no sandbox"
            yield Finding("deny", "bash", opinion.subject, f"{what} {why}, so plan mode denies it", built_in=True)
        elif unsafe and not opinion.rules and (changed or not command.incidental):
            concern = Concern("commands without a sandbox", f"{what} is not plainly read-only", "", always(command))
            yield opinion.weigh(concern)

    def _touch(self, command: Command, touch: Touch, opinion: Opinion) -> Iterator[Finding]:
        check_time()
        for finding in self._files.findings(touch, opinion.rules):
            # The question is about the one setting: "always" for the whole file would let any other in.
            narrowed = self._is_known_config(touch) and finding.built_in and finding.action == "ask"
            yield opinion.weigh(_setting_concern(command)) if narrowed else finding
        if touch.access == "search" or command.name == "rg":
            yield from self._files.searched(touch, command.only)

    def _is_known_config(self, touch: Touch) -> bool:
        """The project's or the user's. A command could have made a nested repository, whose config leads anywhere."""
        if touch.setting and touch.path.endswith("/.git/config"):
            return touch.path == resolve(touch) == f"{self._zones.root}/.git/config"
        return bool(touch.setting)

    def _opinion(self, permission: str, command: Command) -> Opinion:
        def covers(rule: Rule) -> bool:
            if rule.pattern == "*":
                return rule.action == "allow" or (bool(command.words) and not command.incidental)
            texts = permitting(command) if rule.action == "allow" else forbidding(command)
            return any(matches(at_home(rule.pattern), text) for text in texts)

        return self._book.opinion(permission, command.label, covers)

    def _doubts(self, command: Command, opinion: Opinion) -> Iterator[Finding]:
        """Asks if a rule that would outrank the deciding one might match, once the command's holes are filled."""
        unknown = [text for text in forbidding(command) if HOLE in text]
        for rule in reversed(self._book.about("bash") if unknown else []):
            if rule in opinion.rules:
                return
            if rule.action != "allow" and rule.pattern != "*" and any(overlaps(rule.pattern, t, HOLE) for t in unknown):
                reason = f"`{command.label}` cannot be worked out before it runs, and {rule} might apply to it"
                yield Finding("ask", "bash", opinion.subject, reason)
                return

    def _leaving(self, commands: list[Command], text: str) -> Iterator[Finding]:
        if self._read_only:
            yield Finding("deny", "bash", text, "plan mode keeps every command inside the sandbox", built_in=True)
        for command in [command for command in commands if not self._is_plain(command)] or commands:
            opinion, what = self._opinion("unsandboxed", command), f"running `{command.label}` with no sandbox"
            if opinion.rules:
                yield replace(opinion.finding(what, always(command)), outside=True)
            elif not command.incidental:
                concern = Concern("the sandbox", f"{what} gives it all the user's rights", "", always(command))
                yield replace(opinion.weigh(concern), outside=True)

    def _is_alone(self, commands: list[Command], text: str) -> bool:
        """Whether a rule may let this line out unasked: nothing may come along with the thing that the rule names.

        A variable, or a second command that touches files, could change where a path leads after it was judged.
        """
        return (
            not set("$`") & set(text.replace("$HOME/", ""))
            and sum(bool(command.touches) for command in commands) <= 1
            and all(self._is_plain(command) or self._may_publish(command) for command in commands)
        )

    def _is_plain(self, command: Command) -> bool:
        """Whether all that it does has been judged, so that it needs no sandbox."""
        if self._sandboxed and command.name == "git" and not command.setting:
            return False  # Even `git status` obeys a nested repository's config, which any command can write unasked.
        return (
            command.understood
            and not command.steered
            and not any(HOLE in touch.path or touch.path.startswith(_SOCKETS) for touch in command.touches)
            and not any(
                touch.access == "search" and holds_secret(touch.path, command.only) for touch in command.touches
            )
        )

    def _may_publish(self, command: Command) -> bool:
        # A repository in a temporary folder has hooks that the model may write unasked.
        at_work = self._zones.zone(realpath(command.directory)) == "project"
        return command.harm is not None and at_work and not command.steered


def _harm_concern(command: Command, harm: Harm) -> Concern:
    if harm.kind == "publishing":
        what = f"`{command.label}` publishes something that undo cannot take back"
    else:
        what = f"`{command.label}` could end the user's own processes (`kill` with a process id would not)"
    return Concern(harm.kind, what, harm.word, _naming(command, harm.word), outside=harm.kind == "publishing")


def _setting_concern(command: Command) -> Concern:
    what = f"`{command.label}` changes Git's config"
    return Concern(POWER, what, command.setting, _naming(command, command.setting), outside=True)


def _naming(command: Command, word: str) -> str:
    """A pattern for the command that spells out `word`."""
    return next((pattern for pattern in (always(command), command.written) if names(pattern, word)), "")


def _is_file(touch: Touch) -> bool:
    if touch.path in _STREAMS or (touch.path.startswith(_STREAM_PREFIXES) and ".." not in touch.path):
        return touch.access in ("move", "delete")
    return touch.access != "mention" or os.path.lexists(touch.path)
