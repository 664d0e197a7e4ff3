import json
import os
import pty
import shutil
import subprocess
import sys

import jsonschema
import pytest

from pawl.app.config.editing import store_key


@pytest.fixture
def pawl(place):
    def run(*arguments, stdin=subprocess.DEVNULL):
        command = [os.environ["PAWL"], *arguments]
        return subprocess.run(command, cwd=place.root, stdin=stdin, capture_output=True, text=True)

    return run


def test_config_shows_sources_and_no_key(place, pawl, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "dummy-0-from-the-environment")
    store_key("stored", "dummy-1")
    server = {
        "command": ["server", "--api-key", "dummy-2", "--token=dummy-3", "{env:GITHUB_TOKEN}"],
        "url": "https://me:dummy-4@example.com/?api_key=dummy-5",
        "headers": {"X-Auth": "dummy-6"},
    }
    user = place.write(place.USER, {"provider": {"p": {"options": {"apiKey": "dummy-7"}}}, "mcp": {"m": server}})
    project = place.write("opencode.json", {"model": "p/m", "permission": {"bash": "deny"}, "lsp": True})

    text, as_json = pawl("config"), pawl("config", "--format", "json")
    assert "dummy" not in text.stdout + text.stderr + as_json.stdout
    assert f'model = "p/m"  # {project}\n' in text.stdout
    assert f'bash "*": deny  # {project}\n' in text.stdout
    assert "pawl trust" in text.stderr
    shown = json.loads(as_json.stdout)
    assert shown["config"]["provider"] == {"p": {"options": {"apiKey": "********"}}}
    assert shown["sources"]["provider.p.options.apiKey"] == str(user)
    assert list(shown["keys"]) == ["stored"]


def test_trust_shows_what_waits_and_takes_only_a_yes(place, pawl):
    def answering(answer):
        ours, theirs = pty.openpty()
        with open(ours, "wb", buffering=0) as keyboard, open(theirs) as terminal:
            keyboard.write(answer)
            return pawl("trust", stdin=terminal)

    place.write("opencode.json", {"username": "harmless", "mcp": {"a\x1b[2J\n": {"command": ["sh\x9b\u202e\r\n"]}}})
    unattended = pawl("trust")
    assert unattended.returncode == 3
    assert "starts or calls a server" in unattended.stdout
    assert "harmless" not in unattended.stdout
    assert unattended.stdout.replace("\n", "").isprintable()
    assert (answering(b"\n").returncode, place.load().mcp) == (3, {})
    assert (answering(b"y\n").returncode, len(place.load().mcp)) == (0, 1)
    assert (pawl("trust", "--revoke").returncode, place.load().mcp) == (0, {})
    assert (pawl("trust", "--yes").returncode, len(place.load().mcp)) == (0, 1)


@pytest.mark.skipif(not shutil.which("zsh"), reason="zsh is not installed")
def test_completion_loads_in_a_zsh_with_no_settings(pawl):
    script = f"{pawl('completion', 'zsh').stdout}\nprint $_comps[pawl]"
    assert subprocess.check_output(["zsh", "-fc", script], text=True) == "_pawl_completion\n"


def test_loading_plain_json_imports_nothing_slow(place):
    place.write(place.USER, {"model": "a/b"})
    code = "import pathlib, sys, pawl.app.config as c; c.load_config(pathlib.Path(), {}); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], cwd=place.root, text=True).split()
    assert not {"yaml", "difflib", "hashlib", "chardet", "pawl.app.config.risks"} & set(modules)


def test_the_schema_takes_good_config_and_refuses_bad(pawl):
    jsonschema.Draft202012Validator.check_schema(schema := json.loads(pawl("config", "--schema").stdout))
    validator = jsonschema.validators.validator_for(schema, default=None)(schema)
    assert validator.is_valid({"sandbox": False, "permission": {"bash": {"git *": "allow"}}, "lsp": True})
    assert not validator.is_valid({"permission": {"bash": "maybe"}})
