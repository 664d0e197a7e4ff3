"""`tether OWNER PROGRAM...`: runs a program, and ends all that is left of it when it or the process OWNER ends."""

import _signal as signal  # type: ignore[import-not-found]
import os
import sys

from .family import PR_SET_PDEATHSIG, Family, prctl

GRACE = 0.3


def main() -> int:
    owner, argv = int(sys.argv[1]), sys.argv[2:]
    family = Family(b"pawl-tether")
    received: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda number, _: received.append(number))
    # Only a wake-up call: the kernel also sends it when the thread that started us ends, and the owner lives on.
    prctl(PR_SET_PDEATHSIG, signal.SIGCHLD)
    try:
        family.start(argv)
    except OSError as error:
        print(f"{argv[0]}: {error.strerror}", file=sys.stderr)
        return 127
    os.closerange(0, 3)  # When the program closes a stream, the other end must see it.
    while family.reap() and family.child not in family.exits and os.getppid() == owner and not received:
        family.exits.clear()
        family.wait()
    family.end(GRACE)
    return family.exits.get(family.child, 128 + signal.SIGKILL)
