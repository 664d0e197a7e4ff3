"""`restrict.py open|closed thawed|frozen ACCESS:PATH... -- PROGRAM...`: becomes the program, in a Landlock domain.

Landlock only grants, and a grant holds for all below a folder. So a folder that holds something with a tighter rule is
split: it gets only what that rule allows, and each of its other entries gets a grant of its own.

This runs as a script in a bare interpreter, so it imports nothing from pawl.
"""

import ctypes
import errno
import os
import stat
import struct
import sys

ORDER = ("none", "read", "write")

# From <linux/landlock.h>.
CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
EXECUTE, WRITE_FILE, READ_FILE, READ_DIR, TRUNCATE, RESOLVE_UNIX = 1, 1 << 1, 1 << 2, 1 << 3, 1 << 14, 1 << 16
ALL_OF_VERSION_3 = (1 << 15) - 1
OF_FILES = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | RESOLVE_UNIX
SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS = 0b11
RIGHTS = {
    "none": READ_DIR,  # Or the folders above a hidden one could not be listed.
    "read": READ_DIR | READ_FILE | EXECUTE,
    "write": ALL_OF_VERSION_3,
}

PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS = 22, 38
MACHINES = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198)}  # AUDIT_ARCH, and the number of socket(2).

# The calls that change a file's mode, owner, times or extended attributes.
SET_ATTRIBUTES = {
    "x86_64": (90, 91, 92, 93, 94, 132, 188, 189, 190, 197, 198, 199, 235, 260, 261, 268, 280, 452, 463, 466),
    "aarch64": (5, 6, 7, 14, 15, 16, 52, 53, 54, 55, 88, 452, 463, 466),
}

# A filter's step is an operation, the steps to skip if true and if false, and an operand.
Step = tuple[int, int, int, int]
LOAD, IF_EQUAL, IF_AT_LEAST, GIVE = 0x20, 0x15, 0x35, 0x06
ALLOW, REFUSE = (GIVE, 0, 0, 0x7FFF0000), (GIVE, 0, 0, 0x00050000 | errno.EPERM)

_libc = ctypes.CDLL(None, use_errno=True)


def version() -> int:
    return int(_libc.syscall(CREATE_RULESET, None, 0, 1))


def split_folders(rules: dict[str, str]) -> dict[str, str]:
    """The folders that hold a rule tighter than their own, each with the tightest."""
    split: dict[str, str] = {}
    for path, access in rules.items():
        while path != "/":
            path = os.path.dirname(path)
            if ORDER.index(access) < ORDER.index(split.get(path) or _access(rules, path)):
                split[path] = access
    return split


def _access(rules: dict[str, str], path: str) -> str:
    return rules.get(path) or _access(rules, os.path.dirname(path))


def _grants(rules: dict[str, str]) -> dict[str, str]:
    split, grants = split_folders(rules), {}
    for folder in split:
        names = os.listdir(folder) if os.path.isdir(folder) and os.access(folder, os.R_OK) else []
        grants.update(dict.fromkeys((os.path.join(folder, name) for name in names), _access(rules, folder)))
    # A path that has become a link since it was resolved would put its grant somewhere else.
    return grants | {path: access for path, access in (rules | split).items() if os.path.realpath(path) == path}


def _enter_domain(rules: dict[str, str]) -> None:
    handled = ALL_OF_VERSION_3 | (RESOLVE_UNIX if version() >= 9 else 0)
    scopes = SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS if version() >= 6 else 0
    ruleset = _checked(_libc.syscall(CREATE_RULESET, struct.pack("QQQ", handled, 0, scopes), 24, 0))
    for path, access in _grants(rules).items():
        try:
            target = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        except OSError:
            continue
        mode = os.fstat(target).st_mode
        # Of others' sockets, only the system's services: not tmux's in /tmp. A domain can always reach its own.
        sockets = RESOLVE_UNIX if access != "none" and f"{path}/".startswith("/run/") else 0
        rights = (RIGHTS[access] | sockets) & handled & (-1 if stat.S_ISDIR(mode) else OF_FILES)
        if rights and not stat.S_ISLNK(mode):
            _libc.syscall(ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, target), 0)  # A failure only grants less.
        os.close(target)
    _checked(_libc.syscall(RESTRICT_SELF, ruleset, 0))


def _close_network() -> None:
    """Landlock's own rules know only TCP on most kernels, so a seccomp filter refuses every socket but a local one."""
    socket, af_unix, first_argument = MACHINES[os.uname().machine][1], 1, 16
    _filter([(IF_EQUAL, 0, 2, socket), (LOAD, 0, 0, first_argument), (IF_EQUAL, 0, 1, af_unix), ALLOW, REFUSE])


def _freeze_attributes() -> None:
    """Landlock has no rule for these calls. A filter sees no path, so it refuses them for every file."""
    calls = SET_ATTRIBUTES[os.uname().machine]
    _filter([*(step for call in calls for step in ((IF_EQUAL, 0, 1, call), REFUSE)), ALLOW])


def _filter(rules: list[Step]) -> None:
    """`rules` begin with the call's number loaded. Every other way to make a call is refused."""
    io_uring_setup, first_of_x32 = 425, 1 << 30
    steps = [
        (LOAD, 0, 0, 4),
        (IF_EQUAL, 0, 3, MACHINES[os.uname().machine][0]),
        (LOAD, 0, 0, 0),
        (IF_AT_LEAST, 1, 0, first_of_x32),
        (IF_EQUAL, 0, 1, io_uring_setup),
        REFUSE,
        *rules,
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    _checked(_libc.prctl(PR_SET_SECCOMP, 2, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0))


def _checked(result: int) -> int:
    if result < 0:
        sys.exit(f"Landlock: {os.strerror(ctypes.get_errno())}")
    return result


def main(network: str, attributes: str, *words: str) -> None:
    end = words.index("--")
    _checked(_libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
    # Empty sets of capabilities. With no new privileges, not even root gets them back by running a program.
    _checked(_libc.capset(struct.pack("Ii", 0x20080522, 0), bytes(24)))
    _enter_domain({path: access for access, _, path in (word.partition(":") for word in words[:end])})
    if network == "closed":
        _close_network()
    if attributes == "frozen":
        _freeze_attributes()
    os.execv(words[end + 1], words[end + 1 :])


if __name__ == "__main__":
    main(*sys.argv[1:])
