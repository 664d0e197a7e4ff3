"""The user's rules: their format, how they meet the built-in ones, "always", plan mode and having no sandbox."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pawl.core.errors import ConfigError
from pawl.core.permissions import Need, Ruling
from pawl.core.rules import Rule, matches, overlaps, rules_from


def test_a_setting_flattens_in_written_order():
    assert rules_from("ask", "f") == [Rule("*", "*", "ask", "f")]
    assert rules_from({"edit": "deny", "bash": {"b": "ask", "a": "allow"}}, "f") == [
        Rule("edit", "*", "deny", "f"),
        Rule("bash", "b", "ask", "f"),
        Rule("bash", "a", "allow", "f"),
    ]
    with pytest.raises(ConfigError, match=r"f: .*bash.*'never'.*deny"):
        rules_from({"bash": {"rm *": "never"}}, "f")


@pytest.mark.parametrize(
    ("pattern", "yes", "no"),
    [
        ("git *", "git", "gitk"),
        ("a*z", "a/b\nz", "Az"),
        ("a?", "ab", "abc"),
        ("[id].ts", "[id].ts", "i.ts"),
        ("src\\*", "src/a", "a/src/a"),
        ("**/.env", ".env", "a.env"),
        ("*a" * 30 + "b", "a" * 500 + "b", "a" * 500),
    ],
)
def test_wildcards(pattern, yes, no):
    assert matches(pattern, yes)
    assert not matches(pattern, no)


@given(st.text("ab *?", max_size=5), st.lists(st.text("ab ", max_size=2), min_size=3, max_size=3))
def test_overlaps_misses_no_filling(pattern, parts):
    before, filling, after = parts
    assert overlaps(pattern, f"{before}#{after}", "#") or not matches(pattern, before + filling + after)


def test_the_last_match_wins_and_is_named(scene):
    setting = {"bash": {"*": "ask", "git *": "allow", "git reset *": "deny"}}
    assert [scene.bash(line, setting).action for line in ("ls", "git log", "git reset")] == ["ask", "allow", "deny"]
    assert scene.bash("ls && git reset -q", setting).reason == (
        '`git reset -q` is denied by the rule bash: "git reset *": deny in pawl.json.'
    )


def test_a_users_question_outranks_a_built_in_one_and_tells_of_it(scene):
    ruling = scene.bash("cat .env; make", {"bash": {"make *": "ask"}})
    assert (ruling.built_in, ruling.permission, ruling.always) == (False, "bash", ("make *",))
    assert ".env" in ruling.reason


@pytest.mark.parametrize(
    ("command", "too_broad", "naming"),
    [
        ("git push origin", {"bash": {"git *": "allow"}}, {"bash": {"git push *": "allow"}}),
        ("pkill node", {"bash": {"p*": "allow"}}, {"bash": {"pkill node": "allow", "*": "allow"}}),
        ("cat .env", {"bash": {"cat *": "allow"}}, {"bash": {"cat .env": "allow"}}),
        ("cat service/.env.local", {"read": {"service/*": "allow"}}, {"read": {"*.env.*": "allow"}}),
        ("cat ~/.ssh/config", {"read": {"~/*": "allow"}}, {"read": {"$HOME/.ssh/*": "allow"}}),
        ("rm -r data", {"edit": {"data/*": "allow"}}, {"edit": {"*.db": "allow"}}),
        ("touch .git/hooks/x", {"edit": {".*": "allow"}}, {"edit": {".git/hooks/*": "allow"}}),
        ("touch ~/notes/a.md", {"edit": {"*.md": "allow"}}, {"edit": {"~/notes/*": "allow"}}),
        ("touch ~/notes/a.md", {"*": "allow"}, {"external_directory": {"~/notes/*": "allow"}}),
        ("cat ../notes/todo.txt", {"edit": {"../notes/*": "allow"}}, {"read": {"../notes/*": "allow"}}),
    ],
)
def test_only_a_rule_that_names_the_thing_lifts_a_built_in_question(scene, command, too_broad, naming):
    assert scene.bash(command, too_broad).action == "ask"
    assert scene.bash(command, naming).action == "allow"


@pytest.mark.parametrize(
    ("command", "action", "outside"),
    [
        ("git push", "allow", True),
        ("cd src && git push 2>&1 | tail -3", "allow", True),
        ("cat .env", "allow", True),
        ("git push && ./script", "allow", False),
        ("git push $(./script)", "allow", False),
        ("cd /tmp && git push", "allow", False),
        ("mv away here; cat .env here/todo.txt", "allow", False),
        ("./git push", "ask", True),
        ("GIT_SSH_COMMAND=./script git push", "ask", True),
        ("git -c core.hooksPath=. push", "ask", True),
    ],
)
def test_a_rule_lets_nothing_else_out_of_the_sandbox(scene, command, action, outside):
    ruling = scene.bash(command, {"bash": {"git push *": "allow"}, "read": {"*.env": "allow"}})
    assert (ruling.action, ruling.unconfined) == (action, outside)


def test_no_other_git_command_comes_along_out_of_the_sandbox(scene):
    """Even `git status` obeys the config of a nested repository, which a command in the sandbox can write."""
    named = dict.fromkeys(("git config user.name *", "git remote add *", "git push *"), "allow")
    setting = {"bash": named, "unsandboxed": {"docker *": "allow"}}
    for line in ("git config user.name x && git status", "git push; git diff", "git remote add -tm -f a b"):
        assert not scene.bash(line, setting).unconfined, line
    assert scene.bash("docker ps; git status", setting, unconfined=True).action == "ask"


def test_leaving_the_sandbox_on_request(scene):
    ruling = scene.bash("docker ps | head", "allow", unconfined=True)
    assert (ruling.action, ruling.built_in, ruling.unconfined, ruling.always) == ("ask", True, True, ("docker ps *",))
    setting = {"unsandboxed": {"docker *": "allow"}}
    allowed = scene.bash("docker ps | head", setting, unconfined=True)
    assert (allowed.action, allowed.unconfined) == ("allow", True)
    assert not scene.bash("docker ps", setting).unconfined
    assert scene.bash("docker ps; make", setting, unconfined=True).action == "ask"
    assert scene.bash("ls", {"unsandboxed": "deny"}, unconfined=True).action == "deny"
    assert not scene.bash("git push", {"unsandboxed": "deny"}).unconfined


def test_file_rules_hold_for_tools_and_commands(scene):
    setting = {"read": {"private/*": "deny"}, "edit": {"*.py": "deny"}, "external_directory": {"/usr/*": "deny"}}
    assert scene.file("read", "src/../private/key.pem", setting).action == "deny"
    assert scene.file("edit", "src/app.py", setting).action == "deny"
    for command in (
        "head private/*",
        "grep -r x private",
        "openssl rsa -in private/key.pem",
        "cd src && echo x >> app.py",
        "{ echo x; } > new.py",
        "rm -r src",
        "head /usr/include/stdio.h",
    ):
        assert scene.bash(command, setting).action == "deny", command
    assert scene.bash("cat src/app.py > /dev/null; python src/app.py", setting).action == "allow"


def test_a_link_is_permitted_by_its_target_and_forbidden_by_either_name(scene):
    assert scene.file("read", "away/todo.txt", {"read": {f"{scene.root}/away/*": "allow"}}).action == "ask"
    assert scene.file("read", "innocent", {"read": {"innocent": "deny"}}).action == "deny"
    assert scene.file("read", "innocent", {"read": {".env": "deny"}}).action == "deny"


def test_always_is_narrow_and_never_outranks_a_deny(scene):
    guard = scene.guard({"bash": {"*": "ask", "npm run test --force": "deny"}, "edit": "ask"})
    guard.remember(guard.judge([Need("bash", "npm run test -- a")]))
    guard.remember(guard.judge([Need("edit", "a.py")]))
    guard.remember(guard.judge([Need("read", "../notes/todo.txt")]))
    lines = ("npm run test", "npm run lint", "npm run test --force")
    assert [guard.judge([Need("bash", line)]).action for line in lines] == ["allow", "ask", "deny"]
    paths = ("b.py", ".env", "../notes/todo.txt")
    assert [guard.judge([Need("edit", path)]).action for path in paths] == ["allow", "ask", "ask"]
    assert guard.judge([Need("read", "../notes/other.txt")]).action == "allow"


@pytest.mark.parametrize(
    ("command", "always"),
    [
        ("git -C src status -s", "git status *"),
        ("timeout 9 .venv/bin/pytest -q", ".venv/bin/pytest *"),
        ("python -m pytest -q", "python -m pytest *"),
        ("env PATH=. make all", "env PATH=. make all"),
    ],
)
def test_always_keeps_what_says_which_command_it_is(scene, command, always):
    ruling = scene.bash(command, {"bash": "ask"})
    assert ruling.always == (always,)
    assert scene.bash(command, {"bash": {"*": "ask", always: "allow"}}).action == "allow"


@pytest.mark.parametrize(
    ("command", "always"),
    [
        ("git config user.name Someone", "git config user.name *"),
        ("git config --global user.name Someone", "git config --global user.name *"),
        ("git remote add origin url", "git remote add *"),
        ("git branch -u origin/main", "git branch -u *"),
    ],
)
def test_always_for_one_git_setting_allows_no_other(scene, command, always):
    guard = scene.guard({"bash": {"git *": "allow", "git config *": "allow"}})
    ruling = guard.judge([Need("bash", command)])
    assert ruling.always == (always,)
    guard.remember(ruling)
    again = guard.judge([Need("bash", command)])
    assert (again.action, again.unconfined) == ("allow", True)
    others = ("git config core.fsmonitor x", "git config --global core.pager x", "git config -f .git/config a.b c")
    for other in (*others, "git -C clones/lib config user.name x"):
        assert guard.judge([Need("bash", other)]).action == "ask"
    assert scene.bash(command, {"edit": {"*config": "deny"}, "bash": {always: "allow"}}).action == "deny"


def test_only_a_person_or_its_own_name_settles_a_loop(scene):
    def action(setting):
        return scene.guard(setting).judge([Need("doom_loop", "read")]).action

    assert [action(setting) for setting in (None, "allow", "deny", {"doom_*": "allow"})] == ["ask"] * 4
    assert [action({"doom_loop": said, "*": "ask"}) for said in ("allow", "deny")] == ["allow", "deny"]
    guard = scene.guard()
    guard.remember(guard.judge([Need("doom_loop", "read")]))
    assert [guard.judge([Need("doom_loop", tool)]).action for tool in ("read", "bash")] == ["allow", "ask"]


def test_other_permissions(scene):
    need = [Need("network", "intranet")]
    assert scene.guard("allow").judge(need).built_in
    assert scene.guard({"network": {"intra*": "allow"}}).judge(need).action == "allow"
    guard = scene.guard(
        {"*": "deny", "github_*": "ask", "bash": {"ls *": "allow"}, "task": {"a": "allow", "*": "deny"}}
    )
    assert [guard.offers(name) for name in ("edit", "github_x", "bash", "task")] == [False, True, True, False]
    assert guard.judge([Need("github_x"), Need("effect")]).action == "ask"
    assert scene.guard({"edit": {"*.py": "deny"}}).offers("edit")


def test_nothing_unlocks_plan_mode(scene):
    guard = scene.guard({"*": "allow", "bash": {"git push *": "allow"}, "unsandboxed": "allow"})
    guard.remember(Ruling("ask", "edit", always=("*",)))
    guard.read_only = True
    changes = [Need("edit", "/tmp/a"), Need("effect"), Need("bash", "ls", unconfined=True)]
    changes += [Need("bash", line) for line in ("echo x > a", "git push", "pkill x", "rm README.md")]
    assert {guard.judge([need]).action for need in changes} == {"deny"}
    assert guard.judge([Need("bash", "pytest > /dev/null"), Need("read", "README.md")]).action == "allow"
    assert not guard.judge([Need("bash", "cat .env")]).unconfined


READ_ONLY = r"""
ls -la && cat README.md | head -5 2>/dev/null
cd src; git status; git --no-pager log --oneline | wc -l; git branch -a; git config --get user.name
grep -rn x src; rg x; find . -name '*.py'; sed -n '1,5p;/x/p' README.md; awk '{print $1}' README.md
for f in src/*.py; do wc -l "$f"; done; [ -f x ] || echo "$(pwd) $USER"; timeout 5 sh -c 'ls'
""".strip().splitlines()

NOT_READ_ONLY = r"""
make
./ls
echo x > a
(ls) > a
cd src > a
time -o a ls
ls $(make)
ls; PATH=. ; ls
LD_PRELOAD=x ls
env LD_PRELOAD=x ls
cat $FILE
ls | xargs cat
grep -r KEY .
sort --out=a README.md
uniq README.md a
sed -n 'w a' README.md
sed 's/a/b/e' README.md
awk 'BEGIN { system("x") }'
rg --pre ./x y
find . -fprint a
find . -exec make \;
git branch new
git branch -D old
git diff --output=a
git -c core.pager=x log
git config --file a user.name x
echo $((x))
echo x > /dev/tcp/localhost/1
echo 'unclosed
""".strip().splitlines()


@pytest.mark.parametrize("command", READ_ONLY)
def test_without_a_sandbox_plain_reading_goes_ahead(scene, command):
    ruling = scene.bash(command, sandboxed=False, read_only=True)
    assert ruling.action == "allow", ruling.reason
    assert scene.bash(command, sandboxed=False).action == "allow"


@pytest.mark.parametrize("command", NOT_READ_ONLY)
def test_without_a_sandbox_the_rest_asks(scene, command):
    ruling = scene.bash(command, sandboxed=False)
    assert (ruling.action, ruling.built_in, ruling.unconfined) == ("ask", True, False)
    assert scene.bash(command, "allow", sandboxed=False, read_only=True).action == "deny"
    assert scene.bash(command, {"bash": "allow"}, sandboxed=False).action == "allow"


@pytest.mark.parametrize(
    ("command", "action"),
    [
        ("grep -r x .", "deny"),
        ("rg x", "deny"),
        ("cp -r . /tmp/copy", "deny"),
        ("rg x -g '!*.py'", "deny"),
        ("grep -r x . --include='*.py'", "allow"),
        ("rg x -g '*.py'; grep -r x src service; ls -R", "allow"),
    ],
)
def test_a_search_meets_the_rules_for_the_files_in_its_folder(scene, command, action):
    assert scene.bash(command, {"read": {"private/*": "deny", "*.env.*": "deny"}}).action == action


def test_git_is_not_plain_in_a_bare_repository_that_a_clone_brought(own_scene):
    own_scene.git("init", "-q", "--bare", "src/inner")
    lines = ("git -C src log", "grep -r x . --include='*.md'", "git -C src/inner log", "cd src/inner/refs; git status")
    assert [own_scene.bash(line, sandboxed=False).action for line in lines] == ["allow", "allow", "ask", "ask"]
