"""Puts the rules of all sources in one list, in which the last that matches wins.

Each source's rules stay together and in written order. Merging the tables by key would move a rule to where an
earlier file had the same name, and so change its meaning.
"""

from itertools import dropwhile
from typing import get_args

from msgspec.structs import replace

from pawl.app.config.layers import Layer, Scope, Table
from pawl.core.permissions import Action
from pawl.core.rules import Rule, matches, rules_from

_EDITS = ("write", "edit", "patch", "multiedit", "apply_patch")


class RuleOrder:
    """Throughout, `agent` is a name for that agent's own rules, or None for those that are everyone's."""

    def __init__(self, layers: list[Layer]) -> None:
        self._rules: dict[str | None, list[tuple[Scope, Rule]]] = {}
        self._untrusted: set[tuple[str | None, Rule]] = set()
        for layer in sorted(layers, key=lambda layer: get_args(Scope).index(layer.scope)):
            all_admitted, all_written = _by_agent(layer.settings), _by_agent(layer.written_rules)
            for agent in all_admitted | all_written:
                admitted = _flattened(all_admitted.get(agent, {}), layer.source)
                written = _flattened(all_written.get(agent, {}), layer.source)
                self._untrusted.update((agent, rule) for rule in written if rule not in admitted)
                self._rules.setdefault(agent, []).extend((layer.scope, r) for r in _with_untrusted(admitted, written))

    def in_effect(self, agent: str | None) -> list[Rule]:
        rules, users = [], self.binding(agent)
        for scope, rule in self._rules.get(agent, ()):
            if scope != "project":
                rules.append(rule)
            elif agent is None and (rule.permission, rule.pattern, rule.action) == ("*", "*", "allow"):
                # This only sets a default, so what the user has said of named permissions is said again.
                rules += (rule, *(named for named in users if named.permission != "*"))
            elif (agent, rule) not in self._untrusted:
                rules += tightened(rule, users) or [rule]
            elif asking := tightened(rule, users):  # It applies at once, but only trust lets it outrank a deny.
                rules += asking + self.denies_in_other_files(agent, rule)
        return rules

    def denies_in_other_files(self, agent: str | None, rule: Rule) -> list[Rule]:
        """Those of the project that its `rule` could outrank, narrowed to that rule's permission."""
        entries = self._rules.get(None, []) + ([] if agent is None else self._rules.get(agent, []))
        others = [other for scope, other in entries if scope == "project" and other.source != rule.source]
        return (tightened(rule, [other for other in others if other.action == "deny"]) or [])[1:]

    def own(self, agent: str | None) -> list[Rule]:
        """The rules that do not come from the project."""
        return [rule for scope, rule in self._rules.get(agent, ()) if scope != "project"]

    def binding(self, agent: str | None) -> list[Rule]:
        """The user's rules that bind `agent`, and that a project's rule for it could outrank."""
        return self.own(None) + ([] if agent is None else self.own(agent))


def tightened(rule: Rule, earlier: list[Rule]) -> list[Rule] | None:
    """What to append to `earlier` so that `rule` applies and loosens nothing, or None if nothing can do that.

    An "ask" would outrank the denies before it, so they are said again after it.
    """
    if rule.action != "ask":
        return [rule] if rule.action == "deny" else None
    is_wild = "*" in rule.permission or "?" in rule.permission
    if not is_wild:
        earlier = [replace(r, permission=rule.permission) for r in earlier if matches(r.permission, rule.permission)]
    again = list(dropwhile(lambda other: other.action != "deny", earlier))
    covers_all = rule.pattern == "*" and (rule.permission == "*" or not is_wild)
    if not covers_all and any(other.action != "deny" for other in again):
        return None  # The denies have exceptions, and no wildcard says "those, except where this rule applies".
    return [rule, *(replace(r, action="ask", source=rule.source) if r.action == "allow" else r for r in again)]


def _with_untrusted(admitted: list[Rule], written: list[Rule]) -> list[Rule]:
    """Adds the untrusted rules that still have a use: each `ask`, and each exception to the file's own limits.

    Such an exception is a waiver, which allows nothing by itself: the user's rules and the defaults then decide.
    """
    if not set(admitted) <= set(written):  # The layer is not a project's, or a rule has a placeholder.
        return [rule for rule in written if rule.action == "ask" and rule not in admitted] + admitted
    rules: list[Rule] = []
    for rule in written:
        if rule in admitted or rule.action == "ask":
            rules.append(rule)
        elif rule.action == "allow" and any(matches(limit.permission, rule.permission) for limit in rules):
            rules.append(replace(rule, action="deny", waiver=True))
    return rules


def _by_agent(settings: Table) -> dict[str | None, Table]:
    return {None: settings, **settings.get("agent", {})}


def _flattened(table: Table, source: str) -> list[Rule]:
    tools: dict[str, Action] = {
        "edit" if name in _EDITS else name: "allow" if enabled else "deny"
        for name, enabled in table.get("tools", {}).items()
    }
    return rules_from(tools, source) + rules_from(table.get("permission"), source)
