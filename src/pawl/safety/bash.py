"""Judges a command line: each command that it would run, and each file that those plainly touch."""

import os
from collections.abc import Iterator

from msgspec.structs import replace

from pawl.core.permissions import Need
from pawl.core.rules import Rule, matches, overlaps
from pawl.realpath import realpath
from pawl.safety import programs
from pawl.safety.acts import CHANGES, HOLE, Command, Deadline, Harm, TooComplex, Touch
from pawl.safety.files import FileJudge, holds_secret, resolve
from pawl.safety.rulebook import Concern, Finding, Opinion, Rulebook, at_home, names
from pawl.safety.shell import Reading
from pawl.safety.zones import Zones

_STREAMS = ("/dev/null", "/dev/zero", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/stdin", "/dev/stdout")
_SOCKETS = ("/dev/tcp/", "/dev/udp/")
_STREAM_PREFIXES = ("/dev/stderr", "/dev/fd/", "/proc/self/fd/", *_SOCKETS)


class BashJudge:
    """Good for one command line."""

    def __init__(self, zones: Zones, book: Rulebook, *, sandboxed: bool, read_only: bool) -> None:
        self._zones, self._book, self._files = zones, book, FileJudge(zones, book)
        self._sandboxed, self._read_only = sandboxed, read_only
        self._deadline = Deadline()

    def findings(self, need: Need, directory: str) -> list[Finding]:
        """A finding that is `outside` and no denial takes the whole command line out of the sandbox."""
        try:
            return self._line(need, directory)
        except TooComplex as error:
            reason = f"the command {error}, which is more than pawl checks; split it up, or put it in a script"
            return [Finding("deny", "bash", need.subject, reason, built_in=True)]

    def _line(self, need: Need, directory: str) -> list[Finding]:
        known = {"HOME": self._zones.home, "TMPDIR": self._zones.temporary, "!": "$!"}
        commands = Reading(need.subject, directory, known, self._deadline).commands
        _mark_kills(commands)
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
        what, opinion = f"`{command.label}`", self._opinion("bash", command)
        if command.words:
            yield opinion.finding(what, _always(command))
            yield from self._doubts(command, opinion)
        if command.harm:
            yield opinion.weigh(_concern(command, command.harm))
        touches = [touch for touch in dict.fromkeys(command.touches) if _is_file(touch)]
        for touch in touches:
            self._deadline.check()
            yield from self._files.findings(touch, opinion.rules)
            if touch.access == "search" or command.name == "rg":
                yield from self._files.searched(touch, command.only)

        changed = [resolve(touch) for touch in touches if touch.access in CHANGES]
        if self._sandboxed:
            unsafe = bool(command.harm) or any(self._zones.zone(path) != "temporary" for path in changed)
        else:
            unsafe = bool(changed) or not self._is_plain(command)
        if unsafe and self._read_only:
            why = "would change something" if self._sandboxed else "is not plainly read-only and there is no sandbox"
            yield Finding("deny", "bash", opinion.subject, f"{what} {why}, so plan mode denies it", built_in=True)
        elif unsafe and not self._sandboxed and not opinion.rules and (changed or not command.incidental):
            concern = Concern("commands without a sandbox", f"{what} is not plainly read-only", "", _always(command))
            yield opinion.weigh(concern)

    def _opinion(self, permission: str, command: Command) -> Opinion:
        exact, loose = _spellings(command)

        def covers(rule: Rule) -> bool:
            if rule.pattern == "*":
                return rule.action == "allow" or (bool(command.words) and not command.incidental)
            return any(matches(at_home(rule.pattern), text) for text in (exact if rule.action == "allow" else loose))

        return self._book.opinion(permission, command.label, covers)

    def _doubts(self, command: Command, opinion: Opinion) -> Iterator[Finding]:
        """Asks if a rule that would outrank the deciding one might match, once the command's holes are filled."""
        unknown = [text for text in _spellings(command)[1] if HOLE in text]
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
                yield replace(opinion.finding(what, _always(command)), outside=True)
            elif not command.incidental:
                concern = Concern("the sandbox", f"{what} gives it all the user's rights", "", _always(command))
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


def _spellings(command: Command) -> tuple[set[str], set[str]]:
    """The ways to write a command that may permit it, and all the ways, which may forbid it."""
    named = {" ".join(words) for words in ([command.name, *command.words[1:]], command.plain) if words}
    literal = " ".join(command.words)
    loose = {command.label, literal, *named}
    if not command.steered:
        return loose, loose
    # `git *` permits neither `./git status` nor `PATH=. git status`.
    return ({command.label} if command.written or _by_path(command) else set()), loose


def _by_path(command: Command) -> bool:
    """Whether it starts with a path, as `.venv/bin/pytest` does, so that a rule can name the program exactly."""
    return bool(command.words) and "/" in command.words[0] and command.label.startswith(command.words[0])


def _always(command: Command) -> str:
    words = command.plain or [command.name, *command.words[1:]]
    count = programs.SUBCOMMAND_WORDS.get(":".join(words[:2])) or programs.SUBCOMMAND_WORDS.get(words[0], 1)
    if command.steered and _by_path(command):
        words = command.words
    elif command.steered or not command.words:
        return command.written if "*" not in command.written else ""
    prefix = " ".join(words[:count])
    return "" if HOLE in prefix or "*" in prefix else f"{prefix} *"


def _concern(command: Command, harm: Harm) -> Concern:
    if harm.kind == "publishing":
        what = f"`{command.label}` publishes something that undo cannot take back"
    else:
        what = f"`{command.label}` could end the user's own processes (`kill` with a process id would not)"
    always = next((pattern for pattern in (_always(command), command.written) if names(pattern, harm.word)), "")
    return Concern(harm.kind, what, harm.word, always, outside=harm.kind == "publishing")


def _mark_kills(commands: list[Command]) -> None:
    """`kill $(pgrep node)` is `pkill node`."""
    finder = None
    for command in commands:
        if command.name in programs.FINDS_BY_NAME:
            finder = command.name
        elif finder and command.name == "kill" and HOLE in "".join(command.words):
            command.harm = Harm("killing", finder)


def _is_file(touch: Touch) -> bool:
    if touch.path in _STREAMS or (touch.path.startswith(_STREAM_PREFIXES) and ".." not in touch.path):
        return touch.access in ("move", "delete")
    return touch.access != "mention" or os.path.lexists(touch.path)
