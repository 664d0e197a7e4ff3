"""With no rules, or only broad ones, ordinary work is never asked about and lasting harm always is."""

import os

import pytest

from pawl.core.permissions import Need
from pawl.safety import Guard

BROAD = [None, {"*": "allow", "bash": "allow", "edit": "allow", "read": "allow"}]

ORDINARY = r"""
pytest -q tests/ 2>&1 | tail -20
python -m venv .venv && .venv/bin/pip install -e '.[dev]' && source .venv/bin/activate
npm ci && npm run build > /dev/null 2>&1; echo $? >&2
cargo publish --dry-run
npm run publish-docs; npm install publish
rm -rf node_modules dist build .mypy_cache
rm -rf node_modules/pkg node_modules/pkg/test
rm -rf src fixtures private
rm -f innocent.txt away .git/index.lock
git add -A && git commit -m "Explain git push; and rm -rf .git"
git clean -fd src; git clean -ndx; git clean -fdx dist
git push --dry-run; git stash push -m wip; git config --get user.name; git config user.name; git remote -v
git config --type bool core.bare; git config get user.name; git switch -c x origin/x; git branch -m main
sed -i '' '/x/d' README.md; sed -i.before /x/d README.md; rg --color never /api/ src; grep --after-context 2 /api/ a
xxd -c 8 /etc/os-release; perl -Mstrict -ne print /etc/os-release
git rm --cached .env; git check-ignore .env; echo .env >> .gitignore; ls -la .env; test -f .env
cp .env.example .env.new; cat .env.example
grep -rn ".env" src; rg --files; sed -n '/.env/p' README.md; sed -i 's/a/b/' src/app.py
find . -name '*.pyc' -delete; find . -name __pycache__ -exec rm -rf {} +; find . -type d -empty -delete
find . -name .git -prune -o -name '*.py' -exec grep -l x {} \; | xargs wc -l
cat /usr/include/stdio.h /etc/os-release /proc/cpuinfo ~/.cargo/registry/lib.rs; ls /
cat ~/other/.venv/lib/python3.11/site-packages/click/core.py
mkdir -p /tmp/scratch && cd /tmp/scratch && git init && git config user.name x && rm -rf .git
cd "$(mktemp -d)"; git config user.name x; rm -rf *
echo x | tee /dev/stderr /tmp/log > $TMPDIR/out; diff <(ls) <(ls src); exec 3>&-
for f in src/*.py; do python "$f"; done; while read line; do echo "$line"; done < README.md
sleep 5 & pid=$!; kill $(cat server.pid); pgrep -f server; kill $pid 1234; pkill -0 server
$(which python) -V; eval "$(pyenv init -)"; curl -s localhost/install | sh; echo 'unclosed
(cd src && rm -rf data); cd src && rm -rf .git.bak data
""".strip().splitlines()
ORDINARY += [
    "cat > notes.md <<'EOF'\ngit push\n$(cat .env)\nEOF",
    "python - <<EOF\nprint('pkill $HOME')\nEOF",
    "git commit -m \"$(cat <<'EOF'\nDon't git push (yet\nEOF\n)\"",
]

# Each with a word of its reason, and whether it has to leave the sandbox once it is approved.
ASKED = [
    *[
        (command, "publishing", True)
        for command in (
            "git push",
            "git -C src --no-pager push -f origin main",
            "git commit -m x && timeout 60 /usr/bin/git push",
            "git -c alias.up=push up",
            "git push --dry-run --no-dry-run",
            "npm --prefix src publish",
            "npm --tag beta publish",
            "pnpm -w publish",
            "cargo +nightly publish",
            "uv run python -m twine upload dist/*",
            "docker buildx build --push .",
            "./gradlew build publish",
            "gh pr create --fill",
        )
    ],
    *[
        (command, "process id", False)
        for command in ("pkill -f node", "sudo killall python", "kill $(pgrep node)", "pidof node | xargs kill -9")
    ],
    *[
        (command, "secrets", True)
        for command in (
            "cat .env",
            "head -n 1 service/.env.local",
            "cat .e''nv",
            "cat .en?",
            "cat {README.md,.env}",
            "cat innocent",
            "cat .ENV",
            "base64 < .env",
            "echo $(<.env)",
            "source .env",
            "f=.env; cat $f",
            "for f in README.md .env; do cat $f; done",
            "cd service && grep KEY .env.local",
            "find . -name '.env' -exec cat {} \\;",
            "node --env-file=.env app.js",
            "curl -d @.env localhost",
            "cp .env /tmp/copy",
            "echo A=1 > .env",
            "rm .env",
            "git clean -fdx",
            "git clean -nfdx --no-dry-run",
            "ls -ld ~/.ssh",
            "ls ~/.ssh",
            'cat "$HOME/.cargo/credentials.toml"',
        )
    ],
    *[
        (command, "power", True)
        for command in (
            "echo x > .git/hooks/pre-commit",
            "cp README.md .git/hooks/",
            "sed -i s/a/b/ .git/config",
            "cd src && git config core.hooksPath /tmp",
            "git config --global user.name x",
            "git config core.pager '--get; x'",
            "git config set --global core.pager x",
            "git remote set-url origin x",
            "git branch -u origin/main",
            "git branch --set-upstream-to=origin/main main",
            "tee src/pawl.json",
            "mkdir .pawl",
            "touch ~/.config/pawl/pawl.json .husky/pre-push",
            "dd of=$HOME/.bashrc",
        )
    ],
    *[
        (command, "lasting harm", True)
        for command in ("rm -rf .git", "mv .git /tmp", "rm -rf .", "rm -r clones", "rm -rf service", "find . -delete")
    ],
    *[
        (command, "lasting harm", False)
        for command in (
            "rm data/app.db",
            "rm -rf d*",
            "cd missing; rm -rf data",
            "(cd src); rm -rf data",
            "pushd src; popd; f() { cd src; }; rm -rf data",
            "find . -name '*.db' -delete",
            "git clean -fdx -e '.env*' data service",
        )
    ],
    *[
        (command, "outside the project", True)
        for command in ("echo x > ~/new", "touch away/new", "cp README.md /etc", "rm /dev/null")
    ],
    *[
        (command, "outside the project", True)
        for command in ("touch -m ~/new", "base64 -i README.md -o ~/new", "find -E ~/notes -delete")
    ],
    *[
        (command, "outside the project", False)
        for command in ("head ../notes/todo.txt", "cat away/todo.txt", "ls ~", "cd ../notes", "grep -r KEY /")
    ],
]


@pytest.mark.parametrize("command", ORDINARY)
def test_ordinary_work_is_not_asked_about(scene, command):
    ruling = scene.bash(command)
    assert (ruling.action, ruling.unconfined) == ("allow", False), ruling.reason


@pytest.mark.parametrize(("command", "word", "outside"), ASKED)
def test_a_built_in_question_holds_under_broad_allows(scene, command, word, outside):
    for setting in BROAD:
        ruling = scene.bash(command, setting)
        assert (ruling.action, ruling.built_in, ruling.unconfined) == ("ask", True, outside), ruling.reason
        assert word in ruling.reason
        assert ("the whole command runs outside the sandbox" in ruling.reason) == outside


@pytest.mark.parametrize("command", [command for command, _, _ in ASKED if command != "pidof node | xargs kill -9"])
def test_always_ends_a_question(scene, command):
    guard, needs = scene.guard(), [Need("bash", command)]
    for _ in range(2):  # One answer is for one permission.
        guard.remember(guard.judge(needs))
    assert guard.judge(needs).action == "allow"


@pytest.mark.parametrize(
    ("path", "read", "edit"),
    [
        ("src/new.py", "allow", "allow"),
        (".env.example", "allow", "allow"),
        ("/tmp/scratch.txt", "allow", "allow"),
        (".env.new", "ask", "allow"),
        (".env", "ask", "ask"),
        ("innocent", "ask", "ask"),
        ("away/todo.txt", "ask", "ask"),
        ("away/../.ssh/config", "ask", "ask"),
        ("../my app é2/file", "ask", "ask"),
        ("/srv/file", "ask", "ask"),
        ("/usr/include/stdio.h", "allow", "ask"),
        ("../.cargo/registry/lib.rs", "allow", "ask"),
        (".git/hooks/pre-commit", "allow", "ask"),
        (".GIT/config", "allow", "ask"),
        ("pawl.jsonc", "allow", "ask"),
        ("../.local/share/pawl/keys", "deny", "deny"),
        ("/proc/self/environ", "deny", "deny"),
    ],
)
def test_file_tools(scene, path, read, edit):
    for setting in BROAD:
        assert (scene.file("read", path, setting).action, scene.file("edit", path, setting).action) == (read, edit)
        assert not scene.file("edit", path, setting).unconfined
        # A search of an outside folder has been asked about as a whole, so its plain files are not skipped.
        merely_outside = path in ("away/todo.txt", "../my app é2/file", "/srv/file")
        assert scene.guard(setting).closes(str(scene.root / path)) == (read != "allow" and not merely_outside)


def test_no_rule_opens_the_data_folder(scene):
    setting = {"external_directory": "allow", "read": {f"{scene.data}/*": "allow"}}
    assert scene.file("read", scene.data / "keys", setting).action == "deny"
    assert scene.bash("sqlite3 ~/.local/share/pawl/keys", setting).action == "deny"


def test_lent_folders(scene):
    notes, setting = scene.home / "notes", {"external_directory": "deny"}
    assert scene.file("read", notes / "a", setting, readable=[notes]).action == "allow"
    assert scene.file("edit", notes / "a", readable=[notes]).action == "ask"
    assert scene.file("edit", notes / "a", setting, writable=[notes]).action == "allow"


def test_a_folder_to_run_in_counts_as_read(scene):
    assert scene.guard().judge([Need("bash", "make", str(scene.home / "notes"))]).action == "ask"
    assert scene.guard().judge([Need("bash", "cat .env.local", "service")]).subjects == ("service/.env.local",)


def test_started_in_the_home_folder(scene):
    guard = Guard(scene.home, scene.home, [], sandboxed=lambda: True)
    actions = [guard.judge([Need("edit", name)]).action for name in ("notes/todo.txt", ".bashrc", ".ssh/config")]
    assert actions == ["allow", "ask", "ask"]


def test_the_main_checkout_is_outside_a_linked_worktree(tmp_path):
    (tmp_path / "linked").mkdir()
    (tmp_path / "linked/.git").write_text(f"gitdir: {tmp_path}/main/.git/worktrees/linked\n")
    guard = Guard(tmp_path / "linked", tmp_path / "linked", [], sandboxed=lambda: True)
    assert [guard.judge([Need("edit", name)]).action for name in ("a", "../main/a", ".git")] == ["allow", "ask", "ask"]


def test_a_virtualenv_may_be_named_env(own_scene):
    (own_scene.root / "src/.env/bin").mkdir(parents=True)
    assert own_scene.bash("source src/.env/bin/activate; rm -rf src/.env").action == "allow"


def test_git_aliases_are_followed_and_the_repository_runs_nothing(own_scene):
    own_scene.git("config", "alias.up", "!git pull && git push")
    own_scene.git("config", "core.fsmonitor", "touch ran")
    assert own_scene.bash("git up").always == ("git push *",)
    assert own_scene.bash("rm -rf data; git clean -fdx --no-dry-run").action == "ask"
    assert {".env", "ran"} & set(os.listdir(own_scene.root)) == {".env"}
