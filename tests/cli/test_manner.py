"""The commands' flags, help and errors are of one piece."""

import json
import os
import re
import subprocess

import click
import pytest

from pawl.core.entries import Compacted, Facts
from pawl.faces import describe
from pawl.faces.cli import cli


def helps(command, ctx):
    yield command.get_help(ctx)
    for name in command.list_commands(ctx) if isinstance(command, click.Group) else ():
        child = command.get_command(ctx, name)
        yield from helps(child, click.Context(child, ctx, name))


def test_no_help_shows_a_formula_or_a_type():
    for text in helps(cli, click.Context(cli, info_name="pawl")):
        assert not re.search(r"x[<>]|<=x|RANGE|INTEGER|FLOAT", text), text


@pytest.mark.parametrize(
    ("words", "wanted"),
    [
        ("run Hi --max-steps 0", "a whole number of 1 or more, not '0'"),
        ("run Hi --max-steps 1.5", "a whole number of 1 or more, not '1.5'"),
        ("run Hi --max-cost nan", "a number above 0, not 'nan'"),
        ("run Hi --max-time 0", "a number above 0, not '0'"),
        ("serve --port 70000", "a whole number from 0 to 65535, not '70000'"),
    ],
)
def test_a_bad_number_is_told_what_is_wanted(pawl, words, wanted):
    assert f"Give {wanted}." in pawl(*words.split(), code=2).stderr


@pytest.mark.parametrize(
    ("words", "meant"),
    [
        ("login", "auth login"),
        ("logout openai", "auth logout"),
        ("resume", "--continue"),
        ("sessions", "session"),
        ("udno", "undo"),
        ("exec Hi --model x", "run"),
        ("upgrade", "--help"),
        (". --agent plan", "--dir ."),
    ],
)
def test_a_guessed_command_is_not_sent_to_the_model(pawl, words, meant):
    assert f"Did you mean `pawl {meant}`?" in pawl(*words.split(), code=2).stderr
    assert pawl.server.turns == []


def test_a_sentence_that_begins_like_one_is_a_task(pawl):
    assert pawl("login", "fails", "twice").stdout == "ALL-DONE\n"


def test_config_trust_and_permission_take_a_folder(pawl):
    pawl.write("other/pawl.json", '{"permission": {"bash": {"make *": "deny", "git push *": "allow"}}}')
    assert 'bash "make *": deny' in pawl("config", "--dir", "other").stdout
    assert pawl("permission", "explain", "--dir", "other", "make all").stdout.startswith("deny")
    assert "git push" in pawl("trust", "--dir", "other", "--yes").stdout
    assert pawl("trust", "--dir", "other", "--revoke").stdout == "Trust is revoked.\n"


def test_export_names_a_session_as_the_other_commands_do(pawl):
    pawl("run", "First")
    first = pawl("session", "list").stdout.split()[0]
    pawl("run", "Second")
    assert json.loads(pawl("export", "-s", first).stdout)["info"]["id"] == first


def test_a_summary_that_saved_nothing_says_so():
    grown = Compacted((), Facts(), tokens_before=1_800, tokens=1_900, summary="Hi.")
    assert "saved nothing" in describe.compacted(grown)


def test_the_lines_that_install_completion_work_in_a_new_home(pawl, home):
    lines = pawl("completion", "--help").stdout.split("\n\n")[2]
    script = re.sub(r"(?m)^ *(bash|zsh|fish) ", "", lines)
    env = os.environ | {"PATH": f"{os.path.dirname(os.environ['PAWL'])}:{os.environ['PATH']}"}
    subprocess.run(["bash", "-ec", script], env=env, check=True)
    for name in (".pawl.bash", ".pawl.zsh", ".config/fish/completions/pawl.fish"):
        assert "_PAWL_COMPLETE" in (home / name).read_text()


def test_another_agents_flag_for_json_is_told_ours(pawl):
    assert "`--format json`" in pawl("run", "--json", "Hi", code=2).stderr


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ('mkdir gone; cd gone; rmdir ../gone; "$PAWL" run Hi', "The current folder has been deleted"),
        ('mkdir gone; cd gone; rmdir ../gone; "$PAWL" diff', "The current folder has been deleted"),
        ('"$PAWL" config 1</dev/null', "Bad file descriptor"),
    ],
)
def test_trouble_with_the_system_is_one_line(pawl, line, said):
    ended = subprocess.run(["sh", "-c", line], cwd=pawl.project, capture_output=True, text=True, input="")
    assert (ended.returncode, said in ended.stderr, len(ended.stderr.splitlines())) == (1, True, 1), ended.stderr


def test_stats_of_a_mistyped_folder_are_not_those_of_the_project(pawl):
    subprocess.run(["git", "init", "-q"], cwd=pawl.project, check=True)
    pawl("run", "Hi")
    assert pawl("stats", "--project", "nope").stderr == "No session matches.\n"


def test_a_fallback_with_no_key_is_named_by_a_run_and_by_doctor(pawl):
    pawl.configure(fallback=["openai/gpt-5.5"])
    for said in (pawl("run", "Hi", code=1).stderr, pawl("doctor", code=1).stdout):
        assert "`fallback` in the config" in said and "OPENAI_API_KEY" in said
