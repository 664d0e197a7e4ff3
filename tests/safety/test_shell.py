"""A rule applies to every command that would run. Bash itself says which those are, with a stub to run."""

import os
import re
import subprocess
from pathlib import Path

import pytest
import tree_sitter_bash
from hypothesis import given, settings
from hypothesis import strategies as st
from tree_sitter import Language

from pawl.safety import grammar, shell
from pawl.safety.shell import commands_in

NO_ZAP = {"bash": {"zap *": "deny"}}

RUNS = r"""
true && zap x
false || zap x; true
echo | zap x & wait
A=1 B="2 3" zap x
z\ap x
'z'"ap" x
$'\x7a\141p' x
z{a,}p x
./bin/zap x
bin/za? x
> /dev/null zap x
env > /dev/null zap x
! zap x
time zap x
time { zap x; }
time (zap x)
(zap x)
{ zap x; } 2>&1
if zap x; then :; fi
until zap x; do :; done
case a in a) zap x;; esac
f() { zap "$@"; }; f x
for c in echo zap; do $c x; done
c=zap; $c x
c="zap x"; $c
zap${IFS}x
echo $(zap x)
echo "a $(echo "$(zap x)")"
echo `true` `zap x`
echo `echo \`zap x\``
echo ${u:-$(zap x)}
echo "${u:-`zap x`}"
echo $((1 + $(zap x; echo 1)))
cat <(zap x)
[[ a =~ ^$(zap x) ]]
a=$(zap x)
a=(1 $(zap x))
export a=$(zap x)
[[ -n $(zap x) ]]
[ -n "`zap x`" ]
cat <<< "$(zap x)"
echo > "out$(zap x)"
env -u A B=1 nohup nice -n 5 timeout -s KILL 5 zap x
env -S 'zap x'
command exec zap x
echo x | xargs -n 1 zap
echo x | xargs -I % sh -c 'zap %'
find . -maxdepth 0 -exec zap {} \;
echo x | xargs -iN --max-chars 99 zap N
stdbuf --output L zap x
sh -c 'zap x'
bash +x -c 'zap x'
bash -e -o pipefail -c "sh -c 'true; zap x'"
eval 'za''p' x
trap 'zap x' EXIT
sh <<< 'zap x'
source /dev/stdin <<< 'zap x'
git -c alias.z='!zap' z x
""".strip().splitlines()
RUNS += [
    "z\\\nap x",
    "true\n\\zap x",
    "true a\n\\\nzap x",
    "echo a\\\n#; zap x",
    "echo a\r#; zap x",
    "for c in zap # note\ndo $c x; done",
    "echo é '\\' ; zap x",
    "sh <<'EOF'\nzap x\nEOF",
    "cat <<EOF\n  $(zap x)\nEOF",
    "cat <<-EOF\n\t`zap x`\n\tEOF",
    "cat <<EOF > /dev/null && zap x\ntext\nEOF",
    "cat <<EOF | zap x\ntext\nEOF",
    "cat <<EOF 2>&1 | zap x\ntext\nEOF",
]

HIDDEN = r"""
$(echo zap) x
c=echo; true && c=zap; $c x
c=echo; read c <<< zap; $c x
c=true; while true; do $c x; [ $c = zap ] && break; c=zap; done
echo 'zap x' | sh
eval "$(echo zap x)"
echo zap | xargs env
{zap,x}
""".strip().splitlines()
HIDDEN += ["cat <<EOF; zap x\ntext\nEOF", "a=\\\n zap x", "a\\\n== zap x", "${u:-zap} x"]

RUNS_NOT = r"""
echo zap x
echo 'a; zap x' "b && zap x" \; zap x
echo '$(zap x)' "\$(zap x)" # zap x
command -v zap
echo $UNSET "$(date)" | xargs echo
zapper x
[[ a =~ ^(a|b)$ ]] && echo ${u:-zap} $((1 + 2))
c=echo; $c zap
""".strip().splitlines()
RUNS_NOT += ["cat <<'EOF'\n$(zap x)\nzap x\nEOF", "cat <<\\EOF\n`zap x`\nEOF", 'cat <<EOF\nzap "x\nEOF']


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/zap").write_text(f"#!/bin/sh\n: > '{tmp_path}/ran'\n")
    (tmp_path / "bin/zap").chmod(0o755)
    return tmp_path


@pytest.mark.parametrize(
    ("command", "action"),
    [*((line, "deny") for line in RUNS), *((line, "ask") for line in HIDDEN), *((line, "allow") for line in RUNS_NOT)],
)
def test_a_deny_holds_however_a_command_is_spelled(scene, folder, command, action):
    env = {"PATH": f"{folder}/bin:{os.environ['PATH']}"}
    subprocess.run(["bash", "-c", command], cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True)
    assert (folder / "ran").exists() == (action != "allow")
    assert scene.bash(f"cd {folder}\n{command}", NO_ZAP).action == action
    assert scene.bash(f"cd {folder}\n{command}").action == "allow"


WRAPPED = r"""
sudo -u root zap x
uv run --with y zap x
flock --timeout 5 f -c 'zap x'
watch zap
unshare -n zap x
git rebase --exec 'zap x' main
""".strip().splitlines()


@pytest.mark.parametrize("command", WRAPPED)
def test_a_deny_holds_inside_other_programs(scene, command):
    assert scene.bash(command, NO_ZAP).action == "deny"


@pytest.mark.parametrize(
    ("command", "action"),
    [
        ("git status", "allow"),
        ("cd src && CI=1 timeout 5 /usr/bin/git -C . 'status' 2>&1", "allow"),
        ("sh -c 'git log' && uv run pytest", "allow"),
        ("git log $REF", "allow"),
        ("git status && touch x", "ask"),
        ("git status; touch x", "ask"),
        ("git log $(touch x)", "ask"),
        ("./git status", "ask"),
        ("./timeout 5 git status", "ask"),
        ("sudo git status", "ask"),
        ("PATH=. git status", "ask"),
        ("PATH=.; git status", "ask"),
        ("env GIT_PAGER=x git log", "ask"),
        ("git log 'unclosed", "ask"),
        ("git $VERB", "ask"),
        ("git -C src reset --hard", "deny"),
        ("git log > out", "deny"),
    ],
)
def test_an_allow_covers_only_what_it_says(scene, command, action):
    rules = {"*": "ask", "git *": "allow", "uv run *": "allow", "git reset --hard": "deny", "git log* > *": "deny"}
    if "$" in command:
        del rules["git log* > *"]
    assert scene.bash(command, {"bash": rules}).action == action


PIECES = ["a", "é", " ", "\\ ", "\\\\", "\\a", "''", "'b c'", '""', '"d $v"', "$v.", "${v}", "$'\\t\\x41'", "{x,y}"]
PIECES += ["*", "'*'", "b?n", "[a-c]in", "/x", " ~/x", "=", ",", '"\\"\\a"', "\\\n"]


def test_words_come_out_as_in_bash(folder):
    @given(st.lists(st.lists(st.sampled_from(PIECES), max_size=5).map("".join), min_size=8, max_size=8))
    @settings(max_examples=40)
    def check(words):
        lines = "".join(f"\nprintf '%s\\0' - {word} -" for word in words)
        script = f"v='1 2'{lines}"
        real = subprocess.run(["bash", "-c", script], cwd=folder, env={"HOME": "/h"}, capture_output=True, text=True)
        commands = commands_in(script, str(folder), {"HOME": "/h"})
        ours = [word for command in commands for word in command.words[2:]]
        assert ours == real.stdout.split("\0")[:-1]

    check()


SYNTAX = [*" \n\"'`\\;&|(){}[]<>$#*~=\0\ud800", "$(", "${", "<<E", "\nE\n", "<(", "$'", "a", "-", "-c", "sh ", "cd "]
SYNTAX += ["for a in ", "do ", "done", "if ", "then ", "fi", "git ", "find ", "-exec ", "xargs ", "rm ", "a=", "env "]


def test_any_text_gets_a_ruling(scene):
    @given(st.lists(st.sampled_from(SYNTAX), max_size=14).map("".join))
    @settings(max_examples=200)
    def check(text):
        assert scene.bash(f"zap x\n\n{text}", NO_ZAP).action != "allow"

    check()


@pytest.mark.parametrize(
    ("command", "limit"),
    [
        ("echo " + "a" * 1_000_001, "characters"),
        ("echo " + "$(echo " * 200 + ")" * 200, "nested"),
        ("env " * 500 + "ls", "nested"),
        ("a='eval $a'; eval $a", "nested"),
        ("echo " + "{a,b}{a,b}{a,b}{a,b}{a,b}{a,b}{a,b} " * 400, "words"),
        (":;" * 10_001, "commands"),
    ],
    ids=lambda value: value[:12],
)
def test_past_a_limit_a_command_is_refused(scene, command, limit):
    ruling = scene.bash(command)
    assert ruling.action == "deny"
    assert limit in ruling.reason


def test_every_kind_of_node_that_is_looked_for_is_in_the_grammar():
    language = Language(tree_sitter_bash.language())
    source = Path(grammar.__file__).read_text() + Path(shell.__file__).read_text()
    kinds = {*grammar.SIMPLE, *grammar.CHAINS, *grammar.WORDS, *grammar.PATTERNS, *grammar.REDIRECTS}
    kinds |= set(re.findall(r'\.type [=!]= "(\w+)"', source))
    assert [kind for kind in kinds if not language.id_for_node_kind(kind, True)] == []


def test_long_but_ordinary_lines_are_followed(scene):
    assert scene.bash(" && ".join(["true"] * 500) + " && zap", NO_ZAP).action == "deny"
    assert scene.bash("for a in 1 2 3 4 5 6 7 8 9; do " * 9 + "b=$a$b$b" + "; done" * 9).action == "allow"
    assert scene.bash("cat > a.sh <<EOF\n" + "  $(date) text\n" * 200 + "EOF", NO_ZAP).action == "allow"
