"""Tells the model when the sandbox may be why a command failed. No kind reports that, so it goes by the output."""

from pawl.workspace.sandbox.confinement import Confinement

FILE_ERRORS = (
    "read-only file system",
    "permission denied",
    "operation not permitted",
    "device or resource busy",
    "can only add regular files",  # Git, of a hidden file.
)
FILE_CODES = ("erofs", "eacces", "eperm", "readonly database", "could not write config file")
NETWORK_ERRORS = ("network is unreachable", "resolve host", "name resolution", "connect", "eai_again", "dns error")


def explain_refusal(output: str, code: int | None, confinement: Confinement) -> str | None:
    output = output.lower()
    if code == 0:  # It may only have printed a file that speaks of such errors.
        signs = tuple(f"{before}{error}" for error in FILE_ERRORS for before in (": ", "] "))
    else:
        signs = FILE_ERRORS + FILE_CODES + (() if confinement.network else NETWORK_ERRORS)
    if not any(sign in output for sign in signs):
        return None
    network = "" if confinement.network else " The network is closed."
    if confinement.read_only:
        return f"The sandbox may have blocked this: in plan mode, commands can write only in $TMPDIR.{network}"
    return (
        "The sandbox may have blocked this. Commands can write only in the project, temporary folders (use mktemp) and "
        "package caches, and cannot read credentials or .env files, or change Git's hooks and config."
        f"{network} If the task needs more, run it again with `unsandboxed: true`, and the user will be asked."
    )
