"""Puts the rules of all sources in one list, in which the last that matches wins.

Each source's rules stay together and in written order. Merging the tables by key would move a rule to where an
earlier file had the same name, and so change its meaning.
"""

from itertools import dropwhile
from typing import get_args

from msgspec.structs import replace

from pawl.app.config.tables import Layer, Scope
from pawl.core.permissions import Action
from pawl.core.rules import Rule, matches, rules_from

_EDITS = ("write", "edit", "patch", "multiedit", "apply_patch")


def rules_of(layers: list[Layer], agent: str | None) -> list[Rule]:
    """An agent's own rules, or with None the rules that are everyone's."""
    rules: list[Rule] = []
    for layer in sorted(layers, key=lambda layer: get_args(Scope).index(layer.scope)):
        written = _written(layer, agent)
        if written and layer.scope == "project":
            own = [layer for layer in layers if layer.scope != "project"]
            earlier = rules_of(own, None) + (rules_of(own, agent) if agent is not None else [])
            for rule in written:
                rules += tightened(rule, earlier) or [rule]
                if agent is None and (rule.permission, rule.pattern, rule.action) == ("*", "*", "allow"):
                    rules += (named for named in earlier if named.permission != "*")  # A catch-all is only a default.
        else:
            rules += written
    return rules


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


def _written(layer: Layer, agent: str | None) -> list[Rule]:
    table = layer.settings if agent is None else layer.settings.get("agent", {}).get(agent, {})
    tools: dict[str, Action] = {
        "edit" if name in _EDITS else name: "allow" if enabled else "deny"
        for name, enabled in table.get("tools", {}).items()
    }
    return rules_from(tools, layer.source) + rules_from(table.get("permission"), layer.source)
