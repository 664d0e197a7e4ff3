import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pawl.app.config.rules import tightened
from pawl.app.project import Project
from pawl.core.errors import ConfigError
from pawl.core.permissions import Need
from pawl.core.rules import Rule, matches
from pawl.safety import Guard


def test_each_files_rules_keep_their_written_order_and_their_source(place):
    first = place.write("~/.config/opencode/opencode.json", {"permission": {"bash": "ask"}})
    second = place.write(place.USER, {"permission": {"*": "deny", "bash": "allow"}, "tools": {"write": False}})
    assert place.load(PAWL_PERMISSION='{"read": "ask"}', OPENCODE_PERMISSION='"allow"').rules == [
        Rule("bash", "*", "ask", str(first)),
        Rule("edit", "*", "deny", str(second)),
        Rule("*", "*", "deny", str(second)),
        Rule("bash", "*", "allow", str(second)),
        Rule("*", "*", "allow", "$OPENCODE_PERMISSION"),
        Rule("read", "*", "ask", "$PAWL_PERMISSION"),
    ]


def test_a_project_tightens_at_once_and_loosens_once_trusted(place):
    place.write(place.USER, {"permission": {"bash": "allow", "webfetch": "deny"}})
    place.write("opencode.json", {"permission": {"bash": {"rm *": "deny", "git *": "ask"}, "webfetch": "allow"}})
    assert [place.action("bash", command) for command in ("rm a", "git log", "ls")] == ["deny", "ask", "allow"]
    assert place.action("webfetch") == "deny"
    place.trust()
    assert place.action("webfetch") == "allow"


def test_an_untrusted_ask_does_not_loosen_a_deny(place):
    place.write(place.USER, {"permission": {"bash": {"git *": "deny", "git log": "allow"}}})
    place.write("pawl.json", {"permission": "ask", "agent": {"build": {"permission": {"bash": "ask"}}}})
    actions = [place.action("bash", command, PAWL_PERMISSION='{"bash": {"rm *": "deny"}}') for command in COMMANDS]
    assert actions == ["deny", "ask", "deny", "ask"]
    assert place.held() == []


def test_a_trusted_catch_all_leaves_the_users_named_rules_standing(place):
    place.write(place.USER, {"permission": {"*": "ask", "bash": "deny"}})
    place.write("opencode.json", {"permission": {"*": "allow"}})
    place.trust()
    assert (place.action("bash"), place.action("edit")) == ("deny", "allow")


def test_no_allow_unlocks_the_plan_agent(place):
    place.write(place.USER, {"permission": "allow", "agent": {"plan": {"permission": "allow"}}})
    project = Project(place.root)
    guard = project.guard(project.agent("plan"))
    assert {guard.judge([need]).action for need in (Need("edit", "a"), Need("bash", "touch a"))} == {"deny"}
    assert not guard.offers("edit")


COMMANDS = ("git push", "git log", "rm a", "ls")
STRICTNESS = ["allow", "ask", "deny"]
rules = st.builds(
    Rule,
    st.sampled_from(["*", "bash", "b*", "edit"]),
    st.sampled_from(["*", "git *", "git push", "* a"]),
    st.sampled_from(STRICTNESS),
)


@settings(max_examples=300)
@given(st.lists(rules, max_size=5), rules)
def test_a_tightening_rule_gives_exactly_the_stricter_of_the_two(own, rule):
    def strictness(rules, permission, subject):
        found = [r.action for r in rules if matches(r.permission, permission) and matches(r.pattern, subject)]
        return STRICTNESS.index(found[-1]) if found else 0

    if added := tightened(rule, own):
        for call in ((permission, command) for permission in ("bash", "edit") for command in COMMANDS):
            assert strictness(own + added, *call) == max(strictness(own, *call), strictness([rule], *call))


def test_an_untrusted_project_can_make_exceptions_to_its_own_rules_and_no_others(place):
    place.write(place.USER, {"permission": {"bash": {"rm *": "deny", "make *": "ask"}}})
    allowed = dict.fromkeys(("git *", "git push *", "rm *", "make *"), "allow")
    place.write("pawl.json", {"permission": {"*": "deny", "bash": allowed, "read": "allow"}})
    guard = Guard(place.root, place.root, place.load().rules, sandboxed=lambda: True)
    rulings = [guard.judge([Need("bash", line)]).action for line in (*COMMANDS, "make", "PATH=. git log")]
    assert rulings == ["ask", "allow", "deny", "deny", "ask", "deny"]
    assert (guard.offers("read"), guard.offers("edit")) == (True, False)


@pytest.mark.parametrize("settings", [{"agent": "?"}, {"agent": {"a": "?"}}, {"tools": "?"}, {"permission": "?"}])
def test_a_placeholder_in_the_place_of_rules_is_no_crash(place, settings):
    place.write("pawl.json", json.dumps(settings).replace('"?"', "{env:RULES}"))
    with suppress(ConfigError):
        assert place.load().rules == []
