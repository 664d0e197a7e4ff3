import json

import pytest

from gauntlet.script import HttpError
from pawl.app.config.editing import add_setting
from pawl.app.config.files import read_json
from pawl.core.errors import ConfigError

SERVER = {"type": "local", "command": ["serve", "é"]}


@pytest.fixture
def config(home):
    path = home / ".config/pawl/pawl.json"
    path.parent.mkdir(parents=True)
    return path


@pytest.mark.parametrize(
    "before",
    [
        b"",
        b"// Only a comment {",
        b"{}",
        b'\xef\xbb\xbf{\r\n  // Mine.\r\n  "model": "a/b",\r\n}\r\n',
        b'/* "mcp": { */ {"agent": {"mcp": {}}, "username": "mcp: {", mcp: { /* none */ }}',
        b'{"mcp": {"old": {"command": ["x"], "timeout": {env:T}}} // \xe9t\xe9\n}',
        '{"model": "a/b"}'.encode("utf-16"),
    ],
)
def test_adding_keeps_every_byte(config, before):
    config.write_bytes(before)
    old = read_json(config)
    add_setting("mcp", "new", SERVER)
    assert read_json(config) == {**old, "mcp": {**old.get("mcp", {}), "new": SERVER}}
    after = iter(config.read_bytes())
    assert all(byte in after for byte in before)


@pytest.mark.parametrize(
    ("before", "words"), [('{"mcp": null}', '"serve"'), ('{"mcp": {"new": {}}}', "already"), ('{"a": ', "line 1")]
)
def test_what_cannot_be_added_changes_nothing(config, before, words):
    config.write_text(before)
    with pytest.raises(ConfigError, match=words):
        add_setting("mcp", "new", SERVER)
    assert config.read_text() == before


def test_add_then_list(pawl, bench, config):
    pawl("mcp", "add", "s", "--env", "A=b=c", "--", *bench.command("tools"))
    pawl("mcp", "add", "bad", "--env", "TOKEN=secret-0123456789", "--", "sh", "-c", "echo $TOKEN >&2; exit 3")
    assert "either" in pawl("mcp", "add", "neither", code=2).stderr
    assert json.loads(config.read_text())["mcp"]["s"]["environment"] == {"A": "b=c"}
    assert config.stat().st_mode & 0o077 == 0
    bad, good = pawl("mcp", "list", code=1).stdout.splitlines()
    assert good.split() == ["ok", "mcp", "s", "9", "tools."] and "exit code 3: [key hidden]" in bad


def lines(result):
    return {line[6:22].strip(): (line[:4].strip(), line[24:]) for line in result.stdout.splitlines()}


def test_doctor_on_a_sound_machine(pawl, bench):
    bench.configure(lsp={"ours": {"command": bench.command("language")}}, mcp={"off": {"enabled": False}})
    result = pawl("doctor")
    found = {subject: state for subject, (state, _) in lines(result).items()}
    assert all(found[subject] == "ok" for subject in ("config", "trust", "keys", "model", "git", "sandbox", "journal"))
    assert (found["lsp ours"], found["mcp off"]) == ("ok", "off") and bench.key not in result.stdout
    (request,) = pawl.server.summaries  # As the scripted model calls a request with no tools.
    assert len(request.raw) < 500 and not bench.processes()
    assert not pawl("session", "list", "--all").stdout


def test_doctor_names_each_failure_and_goes_on(pawl, bench):
    pawl.server.checks_history = False
    pawl.play([HttpError(401, "authentication_error", "invalid x-api-key")])
    bench.configure(
        mcp={"gone": {"command": ["no-such-program"]}}, formatter={"tidy": {"command": ["no-such-program"]}}
    )
    bench.write("pawl.json", '{"hooks": {"Stop": [{"hooks": [{"command": "true"}]}]}}')
    found = lines(pawl("doctor", code=1))
    assert found["model"][0] == "fail" and "ANTHROPIC_API_KEY" in found["model"][1]
    assert found["trust"][0] == "warn" and found["mcp gone"][0] == found["formatter tidy"][0] == "fail"
    bench.write("pawl.json", "{")
    assert "line 1" in lines(pawl("doctor", code=1))["config"][1]


def test_models(pawl, bench):
    bench.configure(provider={"mine": {"options": {"baseURL": pawl.server.url}, "models": {"small": {}}}})
    everything = pawl("models").stdout.splitlines()
    assert "mine/small" in everything and any(name.startswith("anthropic/claude") for name in everything)
    assert pawl("models", "mine").stdout == "mine/small\n"
    assert "no provider named" in pawl("models", "nobody", code=1).stderr
    assert "a key" in pawl("models", "openai", code=1).stderr
