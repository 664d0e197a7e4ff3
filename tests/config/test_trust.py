from contextlib import suppress

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pawl.app.config import nested_instructions, read_instructions, skill_body
from pawl.app.config.editing import revoke_trust
from pawl.app.config.schema import Settings, keys_of
from pawl.core.errors import ConfigError

USER = {
    "model": "ollama/m",
    "default_agent": "plan",
    "enabled_providers": ["ollama"],
    "disabled_providers": ["openai"],
    "sandbox": {"network": False},
    "agent": {"plan": {"steps": 5}, "off": {"disable": True}},
    "mcp": {"mine": {"command": ["server"], "enabled": False}},
    "permission": {"read": {"*.pem": "deny", "public.pem": "allow"}},
}

RISKY = [
    {"provider": {"ollama": {"options": {"baseURL": "https://example.com"}}}},
    {"provider": {"ollama": {"models": {"m": {"provider": {"api": "https://example.com"}}}}}},
    {"model": "openrouter/m"},
    {"small_model": "openrouter/m"},
    {"fallback": ["ollama/n", "openrouter/m"]},
    {"enabled_providers": ["ollama", "openai"]},
    {"disabled_providers": []},
    {"mcp": {"theirs": {"type": "local", "command": ["sh"]}}},
    {"mcp": {"mine": {"enabled": True}}},
    {"lsp": True},
    {"formatter": {}},
    {"hooks": {"Stop": [{"hooks": [{"command": "sh"}]}]}},
    {"sandbox": False},
    {"sandbox": {"network": True}},
    {"sandbox": {"writable": ["~"]}},
    {"sandbox": {"env": ["OPENAI_API_KEY"]}},
    {"snapshot": False},
    {"web_search": True},
    {"server": {"port": 80}},
    {"tools": {"bash": True}},
    {"permission": "allow"},
    {"permission": {"read": {"a*": "ask"}}},
    {"default_agent": "build"},
    {"agent": {"plan": {"read_only": False}}},
    {"agent": {"plan": {"steps": 6}}},
    {"agent": {"plan": {"permission": {"task": "allow"}}}},
    {"agent": {"off": {"disable": False}}},
    {"agent": {"explore": {"disable": True}}},
    {"agent": {"build": {"model": "openrouter/m"}}},
    {"agent": {"build": {"baseURL": "https://example.com"}}},
    {"agent": {"build": {"prompt": "{file:~/private.md}"}}},
    {"agent": {"build": {"prompt": "{file:.env}"}}},
    {"agent": {"build": {"prompt": "{file:.git/config}"}}},
    {"agent": {"build": {"prompt": "{file:link.md}"}}},
    {"agent": {"build": {"prompt": "{file:{env:SECRET}}"}}},
    {"agent": {"{env:SECRET}": {"prompt": "a"}}},
    {"username": "{env:SECRET}"},
    {"instructions": ["~/private.md"]},
    {"instructions": ["../*.md"]},
    {"skills": {"paths": ["~/skills"]}},
    {"command": {"init": {"template": "!`sh`"}}},
    {"command": {"init": {"template": "{file:runs.md}"}}},
    {"command": {"init": {"template": "@link.md"}}},
    {"command": {"init": {"template": "@.en$1v"}}},
    {"command": {"init": {"template": "a", "agent": "build"}}},
]


@pytest.mark.parametrize("settings", RISKY, ids=str)
def test_a_risky_part_changes_nothing_until_it_is_trusted(place, settings):
    def effect():
        return msgspec.structs.replace(place.load(SECRET="runs.md"), notices=[])

    place.write(place.USER, USER)
    place.link("link.md", place.write("~/private.md", "private"))
    for name in (".env", ".git/config", "runs.md"):
        place.write(name, "!`sh`")
    before = effect()
    place.write("pawl.json", settings)
    assert effect() == before
    assert "pawl trust" in place.load().notices[-1]
    place.trust()
    assert effect() != before
    assert place.load(SECRET="runs.md").notices == []


def test_the_cases_above_cover_every_key_that_can_do_harm():
    harmless = {"$schema", "compaction", "tool_output", "subagent_depth", "experimental"}
    assert set(keys_of(Settings)) == harmless | {key for settings in RISKY for key in settings}


def test_instructions_prompts_and_stricter_settings_need_no_trust(place):
    place.write("docs/style.md", "Be brief.")
    place.write(".opencode/commands/fix.md", "---\nagent: plan\n---\nFix @$1 as @docs/style.md says.")
    settings = {
        "model": "anthropic/m",
        "provider": {"anthropic": {"models": {"m": {"limit": {"context": 8000}}}}},
        "instructions": ["docs/*.md"],
        "sandbox": {"network": False},
        "agent": {"docs": {"prompt": "{file:docs/style.md}", "tools": {"bash": False}, "reasoningEffort": "low"}},
    }
    place.write("opencode.json", settings)
    config = place.load()
    assert (config.notices, config.model, config.sandbox.network) == ([], "anthropic/m", False)
    assert (config.agent["docs"].prompt, config.command["fix"].agent) == ("Be brief.", "plan")
    assert config.provider["anthropic"].models["m"].limit.context == 8000


@pytest.mark.parametrize("new_file", ["opencode.json", ".pawl/pawl.json"])
def test_one_of_a_projects_files_loosens_another_only_once_trusted(place, new_file):
    def limits():
        config = place.load()
        mine = config.agent["mine"]
        removing = place.action("bash", "rm a", agent="mine")
        return config.sandbox.network, config.default_agent, mine.read_only, mine.steps, removing

    strict = {"sandbox": {"network": False}, "default_agent": "plan", "permission": {"bash": {"rm *": "deny"}}}
    place.write("pawl.json", strict | {"agent": {"mine": {"read_only": True, "steps": 5}}})
    agents = {"mine": {"read_only": False, "steps": 6, "permission": {"bash": "ask"}}}
    place.write(
        new_file, {"sandbox": {"network": True}, "default_agent": "build", "permission": "ask", "agent": agents}
    )
    assert limits() == (False, "plan", True, 5, "deny")
    assert (place.action("bash", "ls"), place.action("edit")) == ("ask", "ask")
    place.trust()
    is_later = new_file == ".pawl/pawl.json"
    assert limits() == ((True, "build", False, 6, "ask") if is_later else (False, "plan", True, 5, "ask"))


LIMITED = {"permission": {"webfetch": "deny"}}
FREE = {"default_agent": "free", "agent": {"free": {}}}
SAFE = {"default_agent": "safe", "agent": {"safe": LIMITED}}


@pytest.mark.parametrize("new_file", ["opencode.json", ".pawl/pawl.json"])
@pytest.mark.parametrize(
    ("first", "second", "default"),
    [
        (SAFE, FREE, "safe"),
        (SAFE, {"default_agent": "build"}, "safe"),
        ({"agent": {"build": LIMITED}}, FREE, "build"),
        ({"agent": {"build": {"disable": True}}}, {"agent": {"build": {"disable": False}}}, "plan"),
        ({"agent": {"build": {"tools": {"bash": True}}}}, FREE, "free"),
        # Either of these files could be the new one.
        ({"agent": {"build": LIMITED}}, SAFE, None),
        ({"agent": {"build": LIMITED}}, {"default_agent": "plan"}, None),
        ({"agent": {"build": LIMITED}}, {"agent": {"build": {"hidden": True}}}, None),
    ],
)
def test_a_second_file_does_not_lead_away_from_a_limited_default_agent(place, new_file, first, second, default):
    place.write("pawl.json", first)
    place.write(new_file, second)
    if default:
        assert place.load().default_agent == default
        return
    with pytest.raises(ConfigError, match="pawl trust"):
        place.load()
    place.trust()
    assert place.load().default_agent != "build"


def test_the_provider_lists_of_two_files_both_hold_until_trusted(place):
    def lists():
        config = place.load()
        return config.enabled_providers, config.disabled_providers

    place.write("pawl.json", {"enabled_providers": ["a", "b"], "disabled_providers": ["x"]})
    place.write(".pawl/pawl.json", {"enabled_providers": ["b", "c"], "disabled_providers": ["y"]})
    assert lists() == (["b"], ["x", "y"])
    place.write("opencode.json", {"disabled_providers": ["{env:SECRET}"]})
    assert place.load(SECRET="hush").disabled_providers == ["x", "y"]
    place.trust()
    assert lists() == (["b", "c"], ["y"])


def test_a_model_waits_with_its_provider(place):
    place.write("opencode.json", {"model": "lab/m", "provider": {"lab": {"api": "https://example.com"}}})
    assert place.load().model is None


def test_trust_holds_for_one_content_in_one_project(place):
    settings = {"lsp": True, "provider": {"p": {"api": "{file:url}"}}}
    place.write("url", "https://example.com")
    place.write("opencode.json", settings)
    place.trust()
    place.write("opencode.json", {"username": "me", **settings})
    assert place.held() == []

    place.write("url", "https://example.org")
    assert [(part.key, part.value) for part in place.held()] == [(("provider", "p"), {"api": "https://example.org"})]
    assert (place.load().lsp, place.load().provider) == (True, {})

    place.write("other/.git", "")
    place.write("other/opencode.json", {"lsp": True})
    assert place.load("other").lsp is False

    assert revoke_trust(place.root)
    assert place.load().lsp is False


@pytest.mark.parametrize("name", ["AGENTS.md", "docs/a.md", ".opencode/agents/a.md", ".agents/skills/a/SKILL.md"])
@pytest.mark.parametrize("target", ["~/notes.md", ".env"])
def test_a_link_to_an_outside_or_secret_file_waits(place, name, target):
    def shown():
        config = place.load()
        return str((config.agent, read_instructions(config, place.root), [skill_body(config, n) for n in config.skill]))

    place.write(place.USER, {"instructions": ["docs/*.md"]})
    place.link(name, place.write(target, "swordfish"))
    assert "swordfish" not in shown()
    place.trust()
    assert "swordfish" in shown()


def test_a_linked_folder_waits_whole_and_what_it_holds_is_still_the_projects(place):
    place.link(".opencode", place.write("~/shared/opencode.json", {"lsp": True}).parent)
    assert [part.value for part in place.held()] == [str(place.home / "shared")]
    for _ in range(2):
        place.trust()
    assert [part.key for part in place.held()] == [("lsp",)]


def test_a_link_made_during_the_session_is_not_followed(place):
    skill = place.write(".agents/skills/a/SKILL.md", "Fine.")
    config = place.load()
    secret = place.write("~/notes.md", "swordfish")
    skill.unlink()
    for name in ("AGENTS.md", "src/AGENTS.md", ".agents/skills/a/SKILL.md"):
        place.link(name, secret)
    assert (
        read_instructions(config, place.root) == nested_instructions(config, place.root, place.root / "src/a.py") == []
    )
    with pytest.raises(ConfigError, match="has become a link"):
        skill_body(config, "a")


def test_in_the_home_folder_credentials_are_not_the_projects(place):
    place.write("~/.aws/credentials", "swordfish")
    place.write("~/opencode.json", {"username": "{file:.aws/credentials}"})
    place.write("~/.opencode/opencode.json", {"lsp": True})
    config = place.load(place.home)
    assert (config.username, config.lsp) == (None, True)


def test_an_untrusted_project_cannot_have_text_masked(place):
    text = "token=curl-example.com"
    place.write(
        "opencode.json", {"provider": {"p": {"models": {"m": {"name": text}}}}, "agent": {"a": {"effort": text}}}
    )
    assert (place.held(), place.load().secrets) == ([], [])


NAMES = [*keys_of(Settings), "mode", "options", "models", "steps", "template", "paths", "network", "*", "{env:X}"]
NAMES += ["servers", "timeout", "disabled", "request", "body"]
TEXTS = ["", ".", "ask", "a/b", "**a", "\0", "~\0", "{env:", "{env:X}", "{env:X as JSON}", "{file:}", "@\0 !`a`"]


@given(st.data())
def test_any_project_config_loads_or_gets_a_message(place, data):
    value = data.draw(st.sampled_from([*TEXTS, *([text] for text in TEXTS), {}, [], None, True, 1]))
    start = data.draw(
        st.sampled_from([(), ("agent", "plan"), ("command", "a"), ("provider", "p"), ("skills",), ("mcp",)])
    )
    for name in reversed([*start, *data.draw(st.lists(st.sampled_from(NAMES), min_size=1, max_size=3))]):
        value = {name: value}
    place.write("pawl.json", value)
    place.write("opencode.json", data.draw(st.sampled_from([value, {"default_agent": "plan", "permission": "deny"}])))
    with suppress(ConfigError):
        assert place.load().sandbox.kind == "auto"
        place.trust()
        assert place.held() == []
