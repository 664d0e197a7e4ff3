"""Runs Git so that it only reads: no hook, filter, monitor or fetch, whatever a repository's config says."""

import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from subprocess import PIPE
from tempfile import TemporaryFile
from typing import IO

TIMEOUT = 60
Error = (OSError, subprocess.SubprocessError)
Stream = IO[bytes] | int


def start(
    *args: str | bytes,
    configured: bool = True,
    stdin: Stream = PIPE,
    stdout: Stream = PIPE,
    stderr: Stream = PIPE,
) -> "subprocess.Popen[bytes]":
    """`configured` lets Git find the user's own settings. It gets nothing else of the environment, which has keys."""
    names = ("PATH", "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL") if configured else ("PATH",)
    env = {name: os.environ[name] for name in names if name in os.environ}
    env |= {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1", "GIT_NO_REPLACE_OBJECTS": "1"}
    if not configured:
        env |= {"GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
    return subprocess.Popen(
        ["git", "-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null", *args],
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        cwd="/",
        env=env,
        start_new_session=True,  # Ctrl-C ends the call, whose changes are still to be recorded.
    )


def run(*args: str | bytes, stdin: bytes = b"", configured: bool = True, success: tuple[int, ...] = (0,)) -> bytes:
    with start(*args, configured=configured) as process:
        return _finish(process, stdin, success)


@contextmanager
def running(*args: str | bytes, stdin: bytes = b"") -> Iterator[Callable[[], bytes]]:
    """Git works beside the block, on files, since a full pipe would stop it. The function waits for its output."""
    with TemporaryFile() as source, TemporaryFile() as sink:
        source.write(stdin)
        source.seek(0)

        def output() -> bytes:
            _finish(process)
            sink.seek(0)
            return sink.read()

        with start(*args, stdin=source, stdout=sink) as process:
            try:
                yield output
            finally:
                process.kill()


def _finish(process: "subprocess.Popen[bytes]", stdin: bytes | None = None, success: tuple[int, ...] = (0,)) -> bytes:
    try:
        output, complaint = process.communicate(stdin, TIMEOUT)
    finally:
        process.kill()
    if process.returncode not in success:
        reason = complaint[-500:].decode(errors="replace").strip()
        raise subprocess.SubprocessError(reason or f"Git exited with status {process.returncode}")
    return output


def within(folder: bytes, git_dir: bytes) -> tuple[bytes, ...]:
    """The options that pin Git to one worktree, so that it looks for no other."""
    return b"-C", folder, b"--git-dir", git_dir, b"--work-tree", folder
