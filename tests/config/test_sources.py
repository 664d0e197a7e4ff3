import json

import pytest

from pawl.app.config import sources
from pawl.core.errors import ConfigError

OPENCODE = "~/.config/opencode/opencode.json"


def test_no_config_gives_the_built_in_agents_and_commands(place):
    config = place.load()
    assert {name: (agent.mode, agent.read_only) for name, agent in config.agent.items()} == {
        "build": ("primary", False),
        "plan": ("primary", True),
        "general": ("subagent", False),
        "explore": ("subagent", True),
    }
    assert (list(config.command), config.default_agent) == (["init", "review"], "build")
    assert (config.rules, config.notices) == ([], [])
    assert list(place.home.iterdir()) == []


def test_each_source_outranks_the_ones_before_it(place, monkeypatch):
    monkeypatch.setattr(sources, "MANAGED", place.home / "etc")
    place.path("sub/file")
    env, order = {}, []
    for program in ("opencode", "pawl"):
        prefix, name = program.upper(), f"{program}.json"
        env |= {f"{prefix}_CONFIG": f"~/named-{name}", f"{prefix}_CONFIG_DIR": f"~/folder-{program}"}
        order += [f"~/.config/{program}/{file}" for file in ("config.json", name, f"{name}c")]
        order += [f"~/named-{name}", name, f"{name}c", f"sub/{name}", f"sub/.{program}/{name}", f".{program}/{name}"]
        order += [f"~/.{program}/{name}", f"~/folder-{program}/{name}", f"{prefix}_CONFIG_CONTENT"]
    for source in (*order, "~/etc/opencode/opencode.json", "~/etc/pawl/pawl.json"):
        if source.isupper():
            env[source] = json.dumps({"username": source})
        else:
            place.write(source, {"username": source})
        assert place.load("sub", **env).username == source


def test_tables_merge_lists_replace_and_instructions_and_hooks_add_up(place):
    def settings(word, option):
        return {
            "provider": {"p": {"options": {option: word}}},
            "fallback": [word],
            "instructions": ["both.md", word],
            "hooks": {"Stop": [{"hooks": [{"type": "command", "command": word}]}]},
        }

    place.write(OPENCODE, settings("a", "baseURL"))
    place.write(place.USER, settings("b", "apiKey"))
    config = place.load()
    assert config.provider["p"].options == {"baseURL": "a", "apiKey": "b"}
    assert (config.fallback, config.instructions) == (["b"], ["both.md", "a", "b"])
    assert [group.hooks[0].command for group in config.hooks["Stop"]] == ["a", "b"]


def test_other_spellings(place):
    agents = {"new": {"system": "Hi", "maxSteps": 3, "reasoningEffort": "high", "rules": 1, "top_k": 2}}
    place.write(OPENCODE, {"agents": agents, "mode": {"old": {}}, "snapshots": False, "sandbox": False, "model": None})
    config = place.load()
    new = config.agent["new"]
    assert (new.prompt, new.steps, new.rules, list(new.options)) == ("Hi", 3, [], ["reasoningEffort", "rules", "top_k"])
    assert (config.agent["old"].mode, config.snapshot, config.sandbox.kind) == ("primary", False, "off")


def test_the_spellings_of_opencodes_next_version(place):
    local = {"type": "local", "command": ["a"], "disabled": True, "timeout": {"catalog": 9, "execution": 9}}
    remote = {"type": "remote", "url": "https://example.com", "oauth": {"client_id": "me"}}
    settings = {
        "model": {"providerID": "p", "model": "m"},
        "agents": {"a": {"model": "p/m#high", "request": {"body": {"seed": 1}}}},
        "commands": {"c": {"template": "Go.", "model": {"providerID": "p", "model": "m", "variant": "low"}}},
        "skills": ["more", "https://example.com/skills"],
        "experimental": {"subagent_depth": 2},
        "mcp": {"servers": {"local": local}, "remote": remote, "timeout": {"catalog": 7, "execution": 7}},
    }
    place.write(OPENCODE, settings)
    place.write("more/s/SKILL.md", "---\nname: s\n---")
    config = place.load()
    agent, command, mcp = config.agent["a"], config.command["c"], config.mcp
    assert (config.model, config.subagent_depth, list(config.skill)) == ("p/m", 2, ["s"])
    assert (agent.model, agent.variant, agent.options) == ("p/m", "high", {"seed": 1})
    assert (command.model, command.variant) == ("p/m", "low")
    assert (list(mcp), mcp["local"].enabled, mcp["local"].timeout) == (["local", "remote"], False, 9)
    assert (mcp["remote"].oauth.client_id, config.experimental.mcp_timeout) == ("me", 7)
    assert config.notices == ["Not supported, and ignored: URLs of skills (skills)."]


def test_what_only_looks_like_another_spelling_is_kept(place):
    model = "fireworks/accounts/a/models/m#accounts/a/deployments/d"
    place.write(OPENCODE, {"model": model, "mcp": {"servers": {"command": ["a"]}, "timeout": {"enabled": False}}})
    assert (place.load().model, list(place.load().mcp)) == (model, ["servers", "timeout"])


def test_a_whole_number_may_have_an_exponent(place):
    place.write(OPENCODE, '{"provider": {"p": {"models": {"m": {"limit": {"context": 1e6, "output": 8000.0}}}}}}')
    limit = place.load().model_settings("p/m").limit
    assert repr((limit.context, limit.output)) == "(1000000, 8000)"


UNSUPPORTED = {
    None: "attachment autoshare autoupdate enterprise keybinds layout logLevel media plugin plugins reference "
    "references share shell theme tui warming watcher",
    "compaction": "buffer keep preserve_recent_tokens reserved tail_turns",
    "experimental": "batch_tool disable_paste_summary openTelemetry policies portable_shell_scanner",
    "server": "cors hostname mdns mdnsDomain",
    "skills": "urls",
    "tool_output": "max_lines",
}


def test_each_of_opencodes_other_keys_is_named_and_not_taken_for_a_typo(place):
    tables = {section: dict.fromkeys(names.split(), 1) for section, names in UNSUPPORTED.items()}
    place.write("opencode.json", tables.pop(None) | tables)
    [notice] = place.load().notices
    assert notice.startswith("Not supported")
    assert all(name in notice for names in UNSUPPORTED.values() for name in names.split())


def test_switches_in_the_environment(place):
    place.write("opencode.json", {"username": "project"})
    config = place.load(OPENCODE_DISABLE_PROJECT_CONFIG="true", PAWL_DISABLE_AUTOCOMPACT="1", PAWL_CONFIG="gone.json")
    assert (config.username, config.compaction.auto) == (None, False)
    assert "$PAWL_CONFIG" in config.notices[0]


def test_a_variable_or_file_cannot_change_the_json(place):
    hostile = 'x", "sandbox": false, "y": "\\ {file:~/key} {env:HOME}\n'
    place.write("~/key", 'a"b {env:X}\n')
    place.write(
        place.USER,
        '{// {file:missing}\n"username": "{env:X}", "small_model": "{file:~/{env:NAME}}{env:UNSET}", "model": {env:X},'
        '"server": {"port": {env:PORT}}, "subagent_depth": {env:UNSET},'
        '"permission": {"read": {"{env:NAME}/*": "deny"}}}',
    )
    config = place.load(X=hostile, NAME="key", PORT="80")
    assert (config.username, config.model, config.small_model) == (hostile, hostile, 'a"b {env:X}')
    assert (config.sandbox.kind, config.server.port, config.subagent_depth) == ("auto", 80, 1)
    assert config.rules[0].pattern == "key/*"


def test_unsupported_keys_are_named_once_and_typos_get_a_suggestion(place):
    place.write(OPENCODE, {"plugin": ["a"], "modle": "a/b", "provider": {"p": {"option": {}}}, "agent": {"title": {}}})
    place.write("opencode.json", {"plugin": ["b"], "instructions": ["https://example.com/a.md"], "keys": {"a": "b"}})
    place.write(".opencode/plugins/notify.ts", "")
    config = place.load()
    said = "\n".join(config.notices)
    assert said.count("plugin,") == 1
    for words in ("Did you mean `model`?", "`provider.p.option`", "JavaScript in plugins/", "URLs", "agent.title"):
        assert words in said
    assert config.keys == {}


@pytest.mark.parametrize(
    ("settings", "meant"),
    [
        ({"permission": {"Bash": "deny"}}, ["bash"]),
        ({"agent": {"a": {"permission": {"write": "deny", "shell": "ask"}}}}, ["edit", "bash"]),
        ({"permission": {"write": "deny", "edit": "deny", "GitHub_*": "deny"}}, []),
        ({"mcpServers": {}}, ["mcp"]),
    ],
)
def test_another_agents_name_for_a_rule_or_a_key_is_told_ours(place, settings, meant):
    place.write(place.USER, settings)
    assert [notice.split("`")[-2] for notice in place.load().notices] == meant


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{\n"model": "é"\n"small_model": "b"}', "line 3: '\"' is unexpected"),
        ('{\n\n"model": “a”}', "line 3: '“' is unexpected"),
        ('{\n"model": "a', "line 2: a quote, bracket or comment is never closed"),
        ("{}\n}", "line 2: there is text after"),
        ('{\n"small_model": "C:\\dir"}', "line 2: a backslash"),
        ('{"a":' + "[" * 10_000, "nested more than 32"),
        ("[]", "not a JSON object"),
        (bytes(range(256)) * 4, "is not text"),
        (" " * 5_000_000, "larger than 4 MiB"),
        (
            {"provider": {"p": {"models": {"m.1": {"limit": {"context": "1"}}}}}},
            'p.models."m.1".limit.context` is wrong',
        ),
        ({"permission": {"bash": "denny"}}, 'Write one of "allow", "ask", "deny"'),
        ({"permissions": {"bash": "deny"}}, "Did you mean `permission`?"),
        ({"sandbox": {"netwrok": False}}, "Did you mean `network`?"),
        ('{"agent": {"a": {"top_p": NaN}}}', "`agent.a.top_p` is nan"),
        ({"command": {"a": {}}}, "`command.a` has no `template`"),
        ({"small_model": "{file:missing}"}, "missing is not a file"),
        ({"snapshot": "{env:UNSET}"}, "`snapshot` is wrong"),
    ],
    ids=range(17),
)
def test_a_broken_file_is_named_with_the_place_and_the_cause(place, content, message):
    path = place.write(place.USER, content)
    with pytest.raises(ConfigError) as error:
        place.load()
    assert str(path) in str(error.value)
    assert message in str(error.value)


def test_the_default_agent_must_be_a_primary_one(place):
    place.write(place.USER, {"agent": {"build": {"disable": True}}})
    assert place.load().default_agent == "plan"
    place.write(place.USER, {"default_agent": "plna"})
    with pytest.raises(ConfigError, match="Did you mean 'plan'"):
        place.load()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "gbk"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_files_as_people_save_them(place, encoding, line_end):
    words = "请用中文回答所有的问题，并且在修改代码之前先阅读项目的说明文件。"
    for name, text in {
        "opencode.json": f'// note\n{{\n"username": "{words}", /* and */\n}}\n',
        ".opencode/agents/a.md": f"\n--- \ndescription: {words}\nsteps: 2\n---\nOne\nTwo\n",
    }.items():
        place.write(name, text.replace("\n", line_end).encode(encoding))
    config = place.load()
    assert (config.username, config.agent["a"].description, config.agent["a"].prompt) == (words, words, "One\nTwo")


@pytest.mark.parametrize("text", ["", "\ufeff", " \n// nothing yet\n"])
def test_an_empty_file_sets_nothing(place, text):
    place.write(place.USER, text)
    assert place.load().notices == []
