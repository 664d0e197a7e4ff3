"""Judges what a tool or a command does to one path."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import filterfalse

from pawl.core import places
from pawl.core.places import within
from pawl.core.rules import Rule, matches
from pawl.realpath import realpath
from pawl.safety.acts import CHANGES, HOLE, Access, Touch
from pawl.safety.rulebook import Concern, Finding, Opinion, Rulebook, at_home
from pawl.safety.trees import MAX_ENTRIES, files_in
from pawl.safety.zones import Zones

ELSEWHERE, POWER = "other folders", "files that grant power"  # Two topics of built-in questions.
_DOING: dict[Access, str] = {"list": "listing", "write": "changing", "move": "moving", "delete": "deleting"}


class FileJudge:
    def __init__(self, zones: Zones, book: Rulebook) -> None:
        self._zones, self._book = zones, book

    def findings(self, touch: Touch, also: Sequence[Rule] = ()) -> Iterator[Finding]:
        """`also` are the rules that match the command which touches the path."""
        access, given, path = touch.access, os.path.normpath(touch.path), resolve(touch)
        opinion = self._opinion(access, given, path)
        doing = f"{_DOING.get(access, 'reading')} {opinion.subject}"
        if self._zones.is_closed(path):
            reason = f"{doing} is denied by the built-in rule that closes pawl's own keys and journal"
            yield Finding("deny", opinion.permission, opinion.subject, reason, built_in=True)
            return
        yield opinion.finding(doing)
        if concern := self._concern(access, given, path, doing):
            yield opinion.weigh(concern, also)
        elif access == "delete":
            yield from self._losses(path, opinion, also)
        if access in ("move", "delete") and not os.path.islink(path):
            yield from self._inside(access, files_in(path))
        yield from self._elsewhere(access, path, doing, opinion)

    def searched(self, touch: Touch, only: Sequence[str]) -> Iterator[Finding]:
        """The user's rules for what a command reads in a folder. The sandbox keeps secret files out of that."""
        return self._inside("read", filterfalse(_is_secret, files_in(resolve(touch), only)))

    def _opinion(self, access: Access, given: str, path: str) -> Opinion:
        def covers(rule: Rule) -> bool:
            if rule.pattern == "*":
                return access != "mention" or rule.action == "allow"
            pattern = at_home(rule.pattern)
            # A link's own name can forbid, but only its target can permit.
            paths = {path} if rule.action == "allow" else {path, given}
            forms = paths if pattern.startswith("/") else map(self._zones.relative, paths)
            folder = pattern.endswith("/*") and os.path.isdir(path)
            return any(matches(pattern, f"{form}/" if folder else form) for form in forms)

        return self._book.opinion("edit" if access in CHANGES else "read", self._zones.shown(path), covers)

    def _concern(self, access: Access, given: str, path: str, doing: str) -> Concern | None:
        shown = self._zones.shown(path)
        if store := self._zones.credential(path):
            return Concern("secrets", f"{doing} could expose credentials", store, shown, outside=True)
        # To make a new `.env` exposes nothing, and loses nothing.
        exposes = access != "list" and (access not in CHANGES or os.path.lexists(path))
        if exposes and (_is_secret(path) or _is_secret(given)):
            return Concern("secrets", f"{doing} could expose or lose secrets", _word(path), shown, outside=True)
        if access in CHANGES and (power := self._zones.power(path) or self._zones.power(given)):
            if access != "write" and power == ".git":
                return Concern("lasting harm", f"{doing} could lose history for good", power, shown, outside=True)
            what = f"{doing} could change what runs outside the sandbox"
            return Concern(POWER, what, power, shown, outside=True)
        return None

    def _elsewhere(self, access: Access, path: str, doing: str, opinion: Opinion) -> Iterator[Finding]:
        zone, changes = self._zones.zone(path), access in CHANGES
        if zone in ("project", "lent") or (zone == "shelf" and not changes):
            return
        folder = path if os.path.isdir(path) else os.path.dirname(path)
        subject = os.path.join(folder, "*")
        external = self._book.opinion(
            "external_directory", subject, lambda rule: matches(at_home(rule.pattern), subject)
        )
        if external.rules:
            yield external.finding(f"{doing}, outside the project,", subject)
        holds_home = within(self._zones.home, path) and access in ("search", "move", "delete")
        if not holds_home and (zone == "temporary" or (zone == "system" and not changes) or path == "/"):
            return
        # Here a rule names the place by being about places outside, or by giving a path that leads there.
        naming = [rule for rule in external.rules if rule.permission == "external_directory"]
        naming += [rule for rule in opinion.rules if at_home(rule.pattern).startswith(("/", "../"))]
        always = path if within(self._zones.home, folder) else subject
        concern = Concern(ELSEWHERE, f"{doing} reaches outside the project", "", always, outside=changes)
        yield Opinion(opinion.permission, opinion.subject, naming).weigh(concern)

    def _inside(self, access: Access, paths: Iterable[str]) -> Iterator[Finding]:
        """The user's rules for the files in a folder that is taken whole."""
        rules = self._book.about("edit" if access in CHANGES else "read")
        limits = [at_home(rule.pattern) for rule in rules if rule.action != "allow" and rule.pattern != "*"]
        # Only a path that has a pattern's longest word can match it, and that is far quicker to see.
        words = "|".join(max(re.findall(r"\w*", pattern), key=len) for pattern in limits)
        for path in filter(re.compile(words).search, paths if limits else ()):
            opinion = self._opinion(access, path, path)
            if opinion.action in ("ask", "deny") and opinion.rules[-1].pattern != "*":
                yield opinion.finding(f"{_DOING.get(access, 'reading')} {opinion.subject} with its folder")
                if opinion.action == "deny":
                    return

    def _losses(self, path: str, opinion: Opinion, also: Sequence[Rule]) -> Iterator[Finding]:
        """What would go with `path` that no snapshot holds."""
        from pawl.safety.git import ignored  # Only a command deletes, and most runs start with a file tool.

        # A file directly in a build folder is still checked, as it is when that whole folder goes.
        folder = path if os.path.isdir(path) else os.path.dirname(path)
        deep_in_build = not set(self._zones.relative(folder).split("/")[:-1]).isdisjoint(places.BUILD_FOLDERS)
        if deep_in_build or self._zones.zone(path) == "temporary" or os.path.islink(path):
            return
        paths = [path, *files_in(path)]
        lost = [one for one in paths if one.endswith("/.git")]
        if data := [one for one in paths if _is_secret(one) or places.is_database(os.path.basename(one))]:
            lost += ignored(os.path.dirname(data[0]), [one for one in data if os.path.isfile(one)])
        for one in lost:
            shown = self._zones.shown(one)
            what = f"deleting {shown} cannot be undone" + ("" if one == path else f" (it is in {opinion.subject})")
            concern = Concern("lasting harm", what, _word(one), shown, outside=_is_secret(one) or one.endswith("/.git"))
            yield self._opinion("delete", one, one).weigh(concern, also)
        if len(paths) > MAX_ENTRIES:
            what = f"{opinion.subject} holds too many files to check for what undo cannot bring back"
            yield opinion.weigh(Concern("lasting harm", what, os.path.basename(path), opinion.subject), also)


def resolve(touch: Touch) -> str:
    """Where a touch lands. To move or delete a link leaves its target alone."""
    folder, _, name = touch.path.replace("\0", HOLE).rpartition("/")
    if touch.access in ("move", "delete") and name not in ("", ".", ".."):
        return os.path.join(realpath(folder or "/"), name)
    return realpath(f"{folder}/{name}")


def holds_secret(folder: str, only: Sequence[str]) -> bool:
    return any(map(_is_secret, files_in(folder, only)))


def _word(path: str) -> str:
    """What a pattern must spell out to name a file of this kind."""
    name = os.path.basename(path)
    return ".env" if ".env" in name else os.path.splitext(name)[1] or name


def _is_secret(path: str) -> bool:
    return places.is_secret(os.path.basename(path)) and not os.path.isdir(path)  # A virtualenv may be named `.env`.
