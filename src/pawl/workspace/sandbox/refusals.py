"""Tells the model when the sandbox may be why a command failed. No kind reports that, so it goes by the output."""

import re

from pawl.workspace.sandbox.confinement import Confinement

FILE_ERRORS = (
    "read-only file system",
    "permission denied",
    "operation not permitted",
    "device or resource busy",
    "can only add regular files",  # Git, of a hidden file.
)
FILE_CODES = ("erofs", "eacces", "eperm", "readonly database")
# How programs say that they found no credential, no socket, no privilege or no place to write.
SYMPTOMS = (
    *("host key verification failed", "could not read username", "gh auth login", "gpg failed to sign"),
    *("unable to locate credentials", "unable to create temporary object directory", "unsupported file type"),
    *("connect to the docker daemon", "no new privileges"),
)
NETWORK_ERRORS = ("network is unreachable", "resolve host", "name resolution", "connect", "eai_again", "dns error")
SIGNALLING = r"(?:^|[;&|(]|xargs)\s*(?:p?kill|killall|fuser)\s"
TRACKING = r"\bgit\b[^;&|\n]*\s(?:branch|checkout|switch|worktree|push|pull|fetch)\b"  # These may record an upstream.
OUTSIDE = "run it again with `unsandboxed: true`, and the user will be asked."


def explain_refusal(command: str, output: str, code: int | None, confinement: Confinement) -> list[str]:
    output = output.lower()
    if "error: could not write config file" in output and not confinement.read_only:
        return [_about_git_config(command)]
    if code == 0:  # It may only have printed a file that speaks of such errors.
        signs = tuple(f"{before}{error}" for error in FILE_ERRORS for before in (": ", "] "))
    else:
        signs = FILE_ERRORS + FILE_CODES + SYMPTOMS + (() if confinement.network else NETWORK_ERRORS)
    blocked, network = any(sign in output for sign in signs), "" if confinement.network else " The network is closed."
    if confinement.read_only:
        plan = f"The sandbox may have blocked this: in plan mode, commands can write only in $TMPDIR.{network}"
        return [plan] if blocked else []
    if code and re.search(SIGNALLING, command, re.MULTILINE):
        return [f"In the sandbox, a command can end only what your commands started. For another process, {OUTSIDE}"]
    if not blocked:
        return []
    return [
        "The sandbox may have blocked this. Commands can write only in the project, temporary folders (use mktemp) and "
        "package caches, and cannot read credentials or .env files, or change Git's hooks and config."
        f"{network} Run a push as a command of its own. If the task needs more, {OUTSIDE}"
    ]


def _about_git_config(command: str) -> str:
    if re.search(TRACKING, command):
        return (
            "The sandbox keeps Git's config read-only. Git did the rest of its work, but recorded no upstream, "
            "whatever it says. To set one, run `git branch -u REMOTE/BRANCH` by itself, and the user will be asked."
        )
    return f"The sandbox keeps Git's config read-only, so no setting was changed. If the task needs that, {OUTSIDE}"
