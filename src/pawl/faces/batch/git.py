"""Runs Git on folders whose config is pawl's own, so no repository's hook, filter or monitor ever runs."""

import asyncio
import os
import shutil
import signal
import stat
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from pawl.core.errors import PawlError

TIMEOUT = 1800.0
AT_ONCE = 8  # Of each kind, local and remote. More would only cost memory and file descriptors.
SETTINGS = ("core.fsmonitor=", "core.hooksPath=/dev/null", "gc.auto=0", "maintenance.auto=false")
# What would point Git at another repository, as it does when pawl is started from a hook.
PLACES = (
    *("GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_NAMESPACE", "GIT_SHALLOW_FILE", "GIT_GRAFT_FILE"),
    *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH"),
)


class GitError(PawlError):
    """Git failed. The message ends with its own words."""


class Git:
    def __init__(self, env: Mapping[str, str]) -> None:
        common = {"GIT_NO_LAZY_FETCH": "1", "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
        self._bare_env = common | {"PATH": env.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1"}
        self._user_env = {name: value for name, value in env.items() if name not in PLACES} | common
        self._user_env["GIT_ALLOW_PROTOCOL"] = "file:git:http:https:ssh"
        self._local, self._remote = asyncio.Semaphore(AT_ONCE), asyncio.Semaphore(AT_ONCE)

    async def run(self, git_dir: Path, *args: str, files: Path | None = None, stdin: bytes | None = None) -> bytes:
        """With nobody's settings, so that every machine makes the same patch."""
        async with self._local:
            place = ["--work-tree", str(files)] if files else []
            return await _run(git_dir, [*place, *args], files or git_dir, self._bare_env, stdin)

    async def fetch(self, git_dir: Path, repo: str, *refspecs: str) -> None:
        """With the user's own settings, which hold the way in to their servers."""
        options = ("--quiet", "--prune", "--no-tags", "--no-recurse-submodules", "--update-shallow", "--update-head-ok")
        async with self._remote:
            await _run(git_dir, ["fetch", *options, "--", repo, *refspecs], git_dir, self._user_env, None)


async def _run(git_dir: Path, args: list[str], cwd: Path, env: Mapping[str, str], stdin: bytes | None) -> bytes:
    pipe, settings = asyncio.subprocess.PIPE, (word for setting in SETTINGS for word in ("-c", setting))
    process = await asyncio.create_subprocess_exec(
        *("git", *settings, "--git-dir", str(git_dir), *args),
        stdin=pipe if stdin else asyncio.subprocess.DEVNULL,
        stdout=pipe,
        stderr=pipe,
        cwd=cwd,
        env=env,
        start_new_session=True,  # So SSH finds no terminal to ask on, and Ctrl-C is pawl's to handle.
    )
    try:
        output, errors = await asyncio.wait_for(process.communicate(stdin), TIMEOUT)
    except TimeoutError:
        raise GitError(f"Git did not finish in {TIMEOUT / 60:.0f} minutes.") from None
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)  # On this signal it removes its locks.
            await asyncio.wait([asyncio.ensure_future(process.wait())], timeout=5)
    if process.returncode:
        raise GitError(f"Git says: {' '.join(errors.decode(errors='replace').split())[-600:]}")
    return output


def init_repository(git_dir: Path, head: str, borrowing: Path | None = None) -> None:
    """Makes an empty repository, as `git init` would but with no process and no template of hooks."""
    for folder in ("objects/info", "refs", "info"):
        (git_dir / folder).mkdir(parents=True, exist_ok=True)
    if borrowing:
        (git_dir / "objects/info/alternates").write_bytes(bytes(borrowing / "objects") + b"\n")
        with suppress(FileNotFoundError):
            shutil.copy(borrowing / "shallow", git_dir)
    (git_dir / "config").write_text("[core]\n\trepositoryformatversion = 0\n")
    (git_dir / "HEAD").write_text(f"{head}\n")


async def remove(*folders: Path) -> None:
    """Also where a tool has made folders read-only, as Go does."""

    def remove_one(folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        for parent, names, _ in os.walk(folder):
            for path in (os.path.join(parent, name) for name in (".", *names)):
                with suppress(OSError):
                    if not os.path.islink(path):
                        os.chmod(path, stat.S_IRWXU)
        shutil.rmtree(folder, ignore_errors=True)

    for folder in folders:
        if folder.exists():
            await asyncio.to_thread(remove_one, folder)
