"""The docs' examples run, their links lead somewhere, and their commands and flags exist."""

import ast
import asyncio
import inspect
import re
import shlex
from pathlib import Path

import click
import pytest

import pawl as library
from gauntlet.script import Text
from pawl.app.config import load_config
from pawl.faces.cli import COMMANDS, cli

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "gauntlet/README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(*languages):
    for page in PAGES:
        for number, found in enumerate(re.finditer(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S)):
            if found[1] in languages:
                yield pytest.param(found[2], id=f"{page.stem}-{number}")


def is_pawls_config(block):
    return re.match(r'{\s+"', block.values[0]) and not block.id.startswith("acp")  # That page's are editors'.


@pytest.mark.parametrize("code", list(blocks("python")))
def test_python_examples_run(code, pawl, monkeypatch):
    for name, value in pawl.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(pawl.project)
    pawl.write("screenshot.png", "not really a picture")
    pawl.server.play(iter(lambda: [Text('["an answer"]')], None))
    outcome = eval(compile(code, "example", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), {"agent": library.Agent()})
    if inspect.iscoroutine(outcome):
        asyncio.run(outcome)
    assert pawl.server.violations == []


@pytest.mark.parametrize("text", list(filter(is_pawls_config, blocks("json", "jsonc"))))
def test_config_examples_load_with_no_complaint(text, pawl, home):
    pawl.write(home / ".keys/anthropic", "a-key")
    pawl.write(home / ".config/pawl/pawl.json", text)
    assert load_config(pawl.project, {}).notices == []


@pytest.mark.parametrize("script", list(blocks("sh", "console")))
def test_commands_and_flags_exist(script):
    for line in re.findall(r"(?:^|[|&$] )(?:\w+=\S+ )*pawl ((?:'[^']*'|[^|&>#\n])*)", script.replace("\\\n", ""), re.M):
        words, command = shlex.split(line), cli
        if words and words[0] not in COMMANDS:
            words.insert(0, "chat" if cli._fits("chat", click.Context(cli), words) else "run")
        while isinstance(command, click.Group) and words:
            command = command.get_command(click.Context(command), words.pop(0))
        assert command, line
        command.make_parser(click.Context(command)).parse_args(words)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], anchor
