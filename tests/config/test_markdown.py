import os
import subprocess

import pytest

from pawl.app.config import nested_instructions, read_instructions, skill_body
from pawl.app.config.instructions import MAX_FILE_CHARACTERS
from pawl.app.config.templates import Attach, Run, expand
from pawl.core.errors import ConfigError


def test_agents_and_commands_are_named_by_their_paths_or_their_front_matter(place):
    place.write(
        "~/.config/opencode/agent/team/docs.md", "---\nmode: subagent\ntools:\n\xa0 bash: false\n---\n{env:X}\n"
    )
    place.write(".pawl/agents/file.md", "---\nname: Named\ndescription: Use when: stuck\ncolor: #fff\n---\nA\n---\nB")
    place.write(".opencode/modes/old.md", "")
    place.write(".opencode/commands/git/log.md", "---\nargument-hint: [a] [b]\nsubtask: true\n---\nShow $1")
    config = place.load(X="no")
    assert (config.agent["team/docs"].prompt, place.action("bash", agent="team/docs")) == ("{env:X}", "deny")
    assert (config.agent["Named"].description, config.agent["Named"].prompt) == ("Use when: stuck", "A\n---\nB")
    assert config.agent["old"].mode == "primary"
    assert (config.command["git/log"].template, config.command["git/log"].subtask) == ("Show $1", True)


def test_text_that_yaml_refuses_may_go_on_over_indented_lines(place):
    place.write(".pawl/agents/a.md", "---\ndescription : Use when: stuck\n  Example: a loop\nsteps: 2\n---")
    agent = place.load().agent["a"]
    assert (agent.description, agent.steps) == ("Use when: stuck\nExample: a loop", 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("---\nmode: all\ntools:\n\tbash: false\n---", "line 4"),
        ("---\nmode: all\nBody", "never closed"),
        ("---\n- a\n---", "has no keys"),
        ("---\na:\n  - &a [1]\n  - [*a, *a]\n---", "alias"),
        ("---\na:\n  " + "[" * 40 + "\n---", "32 levels"),
        ("---\na:\n  - !!python/object/apply:os.getcwd []\n---", "line 3"),
        ("---\nsteps: '{env:X}'\n---", "`agent.a.steps` is wrong"),
        ("---\npermissions:\n  edit: deny\n---", "Did you mean `permission`"),
        ("---\nmode: all\ntools:\n  bash: \x1b\n---", "line 4.*control character"),
    ],
    ids=range(9),
)
def test_a_broken_agent_stops_the_run(place, text, message):
    place.write(".pawl/agents/a.md", text)
    with pytest.raises(ConfigError, match=rf"a\.md.*{message}"):
        place.load()


def test_a_broken_command_or_skill_is_only_left_out(place):
    place.write(".pawl/commands/a.md", "---\nnever closed")
    place.write("~/.claude/skills/b/SKILL.md", "---\nname: '!`sh`'\n---")
    config = place.load()
    assert (list(config.command), config.skill) == (["init", "review"], {})
    assert ["left out" in notice for notice in config.notices] == [True, True]


def test_skills_are_listed_and_read_on_demand(place):
    place.write("~/.claude/skills/pdf/SKILL.md", "---\nname: pdf\ndescription: Mine\n---\nMine")
    place.write("~/.claude/skills/csv/SKILL.md", "---\nname: csv\ndescription: >\n  Two\n  lines\n---\n")
    path = place.write("more/deep/pdf/SKILL.md", "---\nname: pdf\ndescription: Theirs\n---\nOld")
    place.write("opencode.json", {"skills": {"paths": ["more"]}})
    place.link("more/loop", place.root / "more")
    os.mkfifo(place.path("more/pipe/SKILL.md"))
    config = place.load()
    assert {name: skill.description for name, skill in config.skill.items()} == {"csv": "Two lines", "pdf": "Theirs"}
    path.write_text("---\nname: pdf\n---\nNew")
    assert (config.skill["pdf"].location, skill_body(config, "pdf")) == (path, "New")
    assert "pdf" in config.command
    assert list(place.load(OPENCODE_DISABLE_CLAUDE_CODE="1").skill) == ["pdf"]


def test_instructions_go_from_the_user_down_to_the_folder(place):
    names = ["~/.config/opencode/AGENTS.md", "AGENTS.md", "app/AGENTS.md", "docs/a.md", "docs/b.md"]
    for name in (*names, "~/.claude/CLAUDE.md", "CLAUDE.md", "app/ui/CLAUDE.md", "app/ui/menu/AGENTS.md"):
        place.write(name, f"{name}\n")
    place.write("opencode.json", {"instructions": ["docs/*.md", "./AGENTS.md", "missing.md"]})
    config, directory = place.load("app"), place.root / "app"
    assert read_instructions(config, directory) == [(place.path(name), name) for name in names]

    def nested(name):
        return [text for _, text in nested_instructions(config, directory, place.path(name))]

    assert nested("app/ui/menu/item.py") == ["app/ui/CLAUDE.md", "app/ui/menu/AGENTS.md"]
    assert nested("app/main.py") == nested("app/ui/CLAUDE.md") == nested("~/.claude/a.py") == []


def test_a_config_folder_that_a_variable_names_has_the_users_own_instructions(place):
    place.write("~/.config/opencode/AGENTS.md", "Usual.")
    path = place.write("~/work/AGENTS.md", "At work.")
    assert read_instructions(place.load(OPENCODE_CONFIG_DIR="~/work"), place.root) == [(path, "At work.")]


def test_long_instructions_are_cut_and_say_where_the_rest_is(place):
    path = place.write("CLAUDE.md", "123456789\n" * 10_000)
    [(_, text)] = read_instructions(place.load(), place.root)
    assert text[MAX_FILE_CHARACTERS:] == f"\n[Cut for length. The rest is in {path}, from line 6401.]"


@pytest.mark.parametrize(
    ("template", "arguments", "pieces"),
    [
        ("Do $ARGUMENTS.", 'a "b c"', ['Do a "b c".']),
        ("$2 then $1", "'a b' c d", ["c d then a b"]),
        ("$1|$2|$3", "don't", ["don't||"]),
        ("Review.", "it", ["Review.", "\n\nit"]),
        (
            "!`git log` in @src/a.py, @$1.",
            "b.py",
            [Run("git log"), " in ", Attach("src/a.py"), ", ", Attach("b.py"), "."],
        ),
        ("Mail a@b.c of `@x`", "", ["Mail a@b.c of `@x`"]),
        ("Say $1 $2", "!`rm` @.env $1 \\1", ["Say !`rm` @.env $1 \\1"]),
        ("!$1 $ARGUMENTS", "`rm`", ["!`rm` `rm`"]),
    ],
)
def test_expanding_a_template(template, arguments, pieces):
    assert expand(template, arguments) == pieces


def test_arguments_stay_text_inside_a_command():
    arguments = "$(echo;echo) `echo`;echo"
    [run] = expand("""!`printf '%s|' $1 "$2" "$ARGUMENTS"`""", arguments)
    printed = subprocess.check_output(["sh", "-c", run.command], text=True)
    assert printed == f"$(echo;echo)|`echo`;echo|{arguments}|"
