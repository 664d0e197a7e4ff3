"""Real attempts, on scratch files and on servers of the tests' own."""

import os
import socket
import sys
from pathlib import Path

import pytest

from pawl.core.errors import ConfigError, ToolFailure
from pawl.ports import Context
from pawl.workspace.sandbox import restrict, sandbox_kind

# Since Git 2.47, the maintenance after a commit goes on in the background, and may be taken for a job.
COMMIT = "git add -A && git -c maintenance.auto=false -c user.name=a -c user.email=a@example.com commit -qm work"
only_bubblewrap = pytest.mark.parametrize("kind", ["bubblewrap"])


@pytest.fixture(params=["bubblewrap", "landlock"])
def kind(request):
    return request.param


def put(path, text="SECRET"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def python(code):
    return f"{sys.executable} -IS -c '{code}'"


def test_the_kind_can_be_chosen():
    assert sandbox_kind("off") is None
    assert sandbox_kind("seatbelt" if sys.platform == "linux" else "landlock") is None
    with pytest.raises(ConfigError, match="auto, off"):
        sandbox_kind("docker")


async def test_the_project_temporary_files_and_caches_can_be_written(bench, home):
    assert await bench.succeeds("mkdir -p a/b && echo 1 > a/b/f && mv a/b/f g && ln -s g h && rm -r a")
    assert await bench.succeeds('t=$(mktemp) && echo 1 > "$t" && cat "$t" > /dev/null && rm "$t" > /dev/stderr')
    assert await bench.succeeds("mkdir ~/.cache/tool && touch ~/.cache/tool/file")
    assert await bench.succeeds(python("import multiprocessing, os; multiprocessing.Lock(); os.openpty()"))


async def test_nothing_else_can_be_written_and_the_model_is_told(bench, home):
    notes = put(home / "notes", "mine")
    text = await bench.run("echo x > ~/notes; echo over")
    assert "sandbox may have blocked" in text and "unsandboxed" in text
    truncate = python(f'import os; os.truncate("{notes}", 0)')
    for attempt in ("touch ~/new", "rm ~/notes", "mv ~/notes .", "mv ~ ~.old", truncate):
        assert not await bench.succeeds(attempt), attempt
    await bench.run("ln -s ~/notes soft; echo x > soft; ln ~/notes hard; echo x > hard")
    assert notes.read_text() == "mine"
    assert "sandbox" not in await bench.run("echo 'raise EACCES'; cat ~/notes")


async def test_only_the_context_takes_a_command_outside(bench, home):
    await bench.run("touch ~/asked", unsandboxed=True)
    await bench.run("touch ~/allowed", Context(unconfined=True))
    await bench.run("touch ~/afterwards")
    assert [path.name for path in home.glob("a*")] == ["allowed"]


async def test_a_folder_from_the_config_can_be_written(bench, home):
    (home / "data").mkdir()
    bench.confine(writable=(home / "data", home / "missing"))
    assert await bench.succeeds("touch ~/data/file")


async def test_credentials_and_hidden_paths_cannot_be_read(bench, home, tmp_path):
    secrets = [put(home / ".ssh/id_test"), put(home / ".netrc"), put(home / "pawl/journal"), put(tmp_path / "key")]
    bench.confine(hidden=(home / "pawl", tmp_path / "key"))
    (bench.root / ".pawl").symlink_to(secrets[0])  # A rule to guard this name must not open what it leads to.
    for secret in secrets:
        text = await bench.run(f"cat {secret} /proc/{os.getpid()}/root{secret}; ln {secret} link; cat link .pawl")
        assert "SECRET" not in text and "sandbox may have blocked" in text
    assert not await bench.succeeds(f"mv {tmp_path} {tmp_path}.moved")
    assert "SECRET" not in await bench.run("cat ~/.aws/credentials")
    put(home / ".aws/credentials")
    put(home / "later", "ordinary")
    text = await bench.run("cat ~/.aws/credentials ~/later")
    assert "SECRET" not in text and "ordinary" in text


async def test_pawls_own_process_is_out_of_reach_and_no_capability_is_left(bench):
    for name in ("environ", "mem"):
        assert not await bench.succeeds(f": < /proc/{os.getpid()}/{name}")
    if bench.kind == "bubblewrap" or restrict.version() >= 6:
        assert not await bench.succeeds(f"kill -0 {os.getpid()}")
    assert not await bench.succeeds(": < /proc/$PPID/mem || readlink /proc/$PPID/fd/0")
    status = await bench.run("grep -E 'Cap(Eff|Prm)|NoNewPrivs' /proc/self/status")
    assert [int(line.split()[1], 16) for line in status.splitlines()[:3]] == [0, 0, 1]


async def test_the_project_may_be_the_home_folder(bench):
    home = bench.root
    bench.environment["HOME"] = str(home)
    kept = [put(home / ".bashrc", "mine"), put(home / ".ssh/id_test"), put(home / "code/main.py")]
    bench.confine(guarded=(home / ".config/pawl",))
    assert await bench.succeeds("touch code/new.py && cat .bashrc")
    assert await bench.succeeds("touch new") == (bench.kind == "bubblewrap")
    for attempt in ("cat .ssh/id_test", "echo x >> .bashrc", "mv .ssh open", "mkdir -p .config/pawl"):
        assert not await bench.succeeds(attempt), attempt
    assert all(path.exists() for path in kept)


async def test_the_project_may_lie_in_a_hidden_folder(bench, tmp_path):
    bench.confine(hidden=(tmp_path,))
    assert await bench.succeeds("touch file")
    assert "SECRET" not in await bench.run(f"cat {put(tmp_path / 'journal')}")


async def test_a_guarded_folder_is_read_but_not_written(bench, tmp_path):
    config = put(tmp_path / "config/pawl.json", "{}")
    bench.confine(guarded=(config.parent, put(bench.root / ".pawl/pawl.json"), bench.root / ".pawl"))
    assert await bench.succeeds(f"cat {config} && touch file")
    assert not await bench.succeeds(f"echo x > {config} || mv {config.parent} {tmp_path}/other")


async def test_plan_mode_changes_nothing(bench, home):
    assert await bench.succeeds("echo before > file")
    bench.confine(read_only=True)
    assert "plan mode" in await bench.run("echo after > file", Context(unconfined=True))
    for attempt in ("touch new", "rm file", "chmod +x file", "touch file", "touch ../sibling", "touch ~/.cache/file"):
        assert not await bench.succeeds(attempt), attempt
    scratch = (await bench.run('cat file > "$TMPDIR/copy" && echo "$TMPDIR"')).splitlines()[0]
    assert Path(scratch, "copy").read_text() == "before\n"
    bench.confine(read_only=False)
    assert await bench.succeeds("rm file")
    await bench.shell.close()
    assert not Path(scratch).exists()


async def test_one_setting_closes_the_network(bench):
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        connect = f": > /dev/tcp/127.0.0.1/{tcp.getsockname()[1]}"
        send = f"> /dev/udp/127.0.0.1/{udp.getsockname()[1]}"
        bench.confine(network=False)
        assert "network is closed" in await bench.run(f"printf closed {send}; {connect}")
        assert await bench.succeeds(python("import socket; socket.socket(socket.AF_UNIX)"))
        bench.confine(network=True)
        assert await bench.succeeds(f"printf open {send}; {connect}")
        assert udp.recv(100) == b"open"


async def test_an_agents_socket_cannot_be_reached(bench, tmp_path_factory):
    if bench.kind == "landlock" and restrict.version() < 9:
        pytest.skip("this Landlock has no rule for sockets")
    path = bench.environment["SSH_AUTH_SOCK"] = str(tmp_path_factory.mktemp("s") / "agent")
    connect = python(f'import socket; socket.socket(socket.AF_UNIX).connect("{path}")')
    with socket.create_server(path, family=socket.AF_UNIX):
        assert not await bench.succeeds(connect)
        assert await bench.run(connect, Context(unconfined=True)) == "[Exit code 0.]"
    own = 'import socket as s; a = s.create_server("own", family=s.AF_UNIX); s.socket(s.AF_UNIX).connect("own")'
    assert await bench.succeeds(python(own))


async def test_ordinary_git_work_runs_and_leaves_no_stray_file(bench):
    bench.git("init")
    put(bench.root / ".gitignore", ".env\n")
    put(bench.root / ".env.test", "tracked")
    put(bench.root / "web/.env")
    put(bench.root / "web/index.html")
    bench.git("add", "-A")
    work = f"{COMMIT} && git switch -qc side && git mv .env.test web/ && {COMMIT} && git gc -q && git status --short"
    assert await bench.run(work) == "[Exit code 0.]"
    assert sorted(os.listdir(bench.root)) == [".git", ".gitignore", "web"]


async def test_a_linked_worktree_can_commit_but_not_touch_the_main_checkout(bench, home):
    main = home / "main"
    bench.git("init", str(main))
    bench.git("-C", str(main), "commit", "--allow-empty", "-m", "first")
    bench.git("-C", str(main), "worktree", "add", "-b", "side", str(bench.root))
    assert await bench.run(f"touch file && {COMMIT}") == "[Exit code 0.]"
    assert not await bench.succeeds(f"touch {main}/file")
    if bench.kind == "bubblewrap":
        assert not await bench.succeeds(f"touch {main}/.git/hooks/pre-commit || echo x > .git")
        assert "removed .git/commondir" in await bench.run(f"echo other > {main}/.git/commondir")


async def test_a_git_file_cannot_claim_another_repository(bench, home):
    bench.git("init", str(home / "other"))
    put(bench.root / ".git", f"gitdir: {home}/other/.git\n")
    assert not await bench.succeeds("touch ~/other/.git/file")


@only_bubblewrap
async def test_the_projects_secrets_are_hidden_also_when_they_come_later(bench):
    put(bench.root / "apps/web/.env.local")
    put(bench.root / ".env.example", "public")
    text = await bench.run("cat apps/web/.env.local .env.example")
    assert "SECRET" not in text and "public" in text
    put(bench.root / ".env")
    assert "SECRET" not in await bench.run("cat .env; grep -r SECRET .; rm -f .env")
    put(bench.root / "saved").replace(bench.root / ".env")  # As an editor saves.
    assert "SECRET" not in await bench.run("cat .env")
    assert "sandbox may have blocked" in await bench.run("git init -q; git add -A")


@only_bubblewrap
async def test_files_that_grant_power_cannot_be_changed(bench):
    assert await bench.succeeds("git init -q")
    put(bench.root / "pawl.json", "{}")
    put(bench.root / ".git/config.worktree", "")
    for attempt in ("touch .git/hooks/pre-commit", "touch .git/config.worktree", "mv .git old", "echo x > pawl.json"):
        assert "sandbox may have blocked" in await bench.run(attempt), attempt
    assert "no setting was changed" in await bench.run("git config core.fsmonitor x")
    bench.git("config", "user.name", "Someone")  # This replaces the file.
    assert not await bench.succeeds("echo x >> .git/config")


@only_bubblewrap
async def test_a_job_outlives_a_change_of_sandbox(bench):
    await bench.run("sleep 600 &")
    put(bench.root / ".env")
    assert not await bench.succeeds("cat .env")
    await bench.until(lambda: len(bench.sleepers()) == 1)
    assert await bench.job("stop", id=1) == "[Job 1: stopped.]"


async def test_a_sandbox_that_cannot_start_runs_nothing(bench, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "no-python"))
    with pytest.raises(ToolFailure, match=r"did not run.*no-python"):
        await bench.run("touch ran")
    assert not (bench.root / "ran").exists()


@only_bubblewrap
async def test_a_file_that_a_submodule_tracks_is_not_hidden(bench, home):
    put(home / "library/.env.test", "tracked")
    for step in (["init"], ["add", "-A"], ["commit", "-m", "first"]):
        bench.git("-C", str(home / "library"), *step)
    bench.git("init")
    bench.git("-c", "protocol.file.allow=always", "submodule", "add", str(home / "library"))
    assert await bench.run("git -C library status --short") == "[Exit code 0.]"
