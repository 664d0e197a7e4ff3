"""The sandbox as a Seatbelt profile, on macOS.

Of the rules that match, the last one decides. But a rule for one operation, such as `file-read-data`, outranks any rule
for its group, such as `file-read*`. So the rules for paths all name the same groups.
"""

from pawl.workspace.sandbox import project
from pawl.workspace.sandbox.sandbox import Sandbox, succeeds

PROGRAM = "/usr/bin/sandbox-exec"

# Services are named one by one: launchd, Launch Services and Apple events would each run a program outside.
BASE = """\
(version 1)
(deny default)
(deny process-info*)
(allow process-fork process-exec)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow sysctl-write (sysctl-name "kern.grade_cputype"))
(allow ipc-posix-sem ipc-posix-shm user-preference-read pseudo-tty)
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.bsd.dirhelper" "com.apple.logd" "com.apple.system.notification_center")
  (global-name "com.apple.PowerManagement.control" "com.apple.FSEvents"))
(allow system-socket (socket-domain AF_UNIX))"""

NETWORK = """\
(allow system-socket)
(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup
  (global-name "com.apple.SystemConfiguration.configd" "com.apple.SystemConfiguration.DNSConfiguration")
  (global-name "com.apple.networkd" "com.apple.ocspd" "com.apple.trustd.agent" "com.apple.SecurityServer"))"""

DEVICES = """\
(allow file-write-data file-ioctl (literal "/dev/null" "/dev/zero" "/dev/dtracehelper") (subpath "/dev/fd"))
(allow file-write* file-ioctl (literal "/dev/ptmx"))
(allow file-write* file-ioctl (require-all (regex #"^/dev/ttys[0-9]+") (extension "com.apple.sandbox.pty")))"""

# A local socket is a path too, and may be used where a file may be written.
CHANGE = "file-write* network-bind network-outbound"
RULES = {
    "write": f"(allow file-read* {CHANGE} {{0}})",
    "read": f"(allow file-read* {{0}}) (deny {CHANGE} {{0}})",
    "none": f"(deny file-read* {CHANGE} {{0}}) (allow file-read-metadata {{0}})",
}


class Seatbelt(Sandbox):
    def wrap(self, argv: list[str]) -> list[str]:
        self._stamp = set(project.secrets(self.root, depth=0))
        self._find_secrets()
        layout = self._with_project_files()
        layout.pin()  # A rule goes by the path alone, so a secret would be open once its folder had another name.
        rules = [(RULES[access], "subpath", path) for path, access in sorted(layout.items())]
        rules += [("(deny file-write-unlink {0})", "literal", path) for path in layout if layout[path] == "write"]
        # Paths go in as parameters, so that no name can be read as part of the profile.
        lines = [rule.format(f'({match} (param "P{n}"))') for n, (rule, match, _) in enumerate(rules)]
        parameters = [f"-DP{n}={path}" for n, (_, _, path) in enumerate(rules)]
        profile = "\n".join([BASE, *lines, DEVICES, NETWORK if self.confinement.network else ""])
        return [PROGRAM, "-p", profile, *parameters, "--", *argv]

    def outdated(self, *, busy: bool) -> bool:
        return set(project.secrets(self.root, depth=0)) != self._stamp


def works() -> bool:
    """It does not inside another Seatbelt sandbox. The trial also shows that this system knows the profile's words."""
    profile = "\n".join([BASE, RULES["read"].format('(subpath "/")'), DEVICES, NETWORK])
    return succeeds([PROGRAM, "-p", profile, "/usr/bin/true"])
