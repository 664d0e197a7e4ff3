"""Runs Git so that it only reads: no hook, filter, monitor or fetch, whatever a repository's config says."""

import os
import subprocess

TIMEOUT = 60
Error = (OSError, subprocess.SubprocessError)


def start(*args: str | bytes, configured: bool = True) -> "subprocess.Popen[bytes]":
    """`configured` lets Git find the user's own settings. It gets nothing else of the environment, which has keys."""
    names = ("PATH", "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL") if configured else ("PATH",)
    env = {name: os.environ[name] for name in names if name in os.environ}
    env |= {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1", "GIT_NO_REPLACE_OBJECTS": "1"}
    if not configured:
        env |= {"GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
    return subprocess.Popen(
        ["git", "-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null", *args],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        cwd="/",
        env=env,
        start_new_session=True,  # Ctrl-C ends the call, whose changes are still to be recorded.
    )


def run(*args: str | bytes, stdin: bytes = b"", configured: bool = True, success: tuple[int, ...] = (0,)) -> bytes:
    with start(*args, configured=configured) as process:
        try:
            output, _ = process.communicate(stdin, TIMEOUT)
        finally:
            process.kill()
    if process.returncode not in success:
        raise subprocess.CalledProcessError(process.returncode, "git")
    return output


def within(folder: bytes, git_dir: bytes) -> tuple[bytes, ...]:
    """The options that pin Git to one worktree, so that it looks for no other."""
    return b"-C", folder, b"--git-dir", git_dir, b"--work-tree", folder
