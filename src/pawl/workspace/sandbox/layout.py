"""Which paths a command may write, only read, or not touch. Every kind of sandbox enforces this one table."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from shutil import which
from typing import Literal

from pawl.core.places import HOME_CREDENTIALS, HOME_POWERS
from pawl.realpath import realpath
from pawl.workspace.sandbox.confinement import Confinement
from pawl.workspace.sandbox.project import git_folders

Access = Literal["none", "read", "write"]

# In the home folder, each under the program that shows it to be in use. They leave out what is on PATH or holds
# settings, such as ~/.cargo/bin and ~/.gradle/init.d.
CACHES = {
    "sh": (".cache",),
    "bun": (".bun/install/cache",),
    "cargo": (".cargo/registry", ".cargo/git"),
    "dotnet": (".nuget/packages",),
    "go": ("go/pkg", ".cache/go-build"),
    "java": (
        ".m2/repository",
        ".m2/wrapper",
        *(f".gradle/{name}" for name in ("caches", "daemon", "native", "wrapper")),
    ),
    "npm": (".npm",),
    "pnpm": (".local/share/pnpm/store", "Library/pnpm/store"),
    "sw_vers": ("Library/Caches",),
    "uv": (".cache/uv",),
    "yarn": (".yarn/berry",),
}
CACHE_VARIABLES = ("XDG_CACHE_HOME", "PIP_CACHE_DIR", "UV_CACHE_DIR", "npm_config_cache", "GOCACHE", "GOMODCACHE")
DARWIN_USER_TEMP_DIR, DARWIN_USER_CACHE_DIR = 65537, 65538  # Names for `confstr`, from macOS's <unistd.h>.

# Sockets through which a command could have another run outside, or use the user's keys.
SYSTEM_SOCKETS = ("docker.sock", "containerd", "podman", "dbus/system_bus_socket", "systemd/private", "screen")
USER_SOCKETS = ("bus", "systemd", "docker.sock", "podman", "gnupg", "keyring")


class Layout(dict[str, Access]):
    """Resolved paths. The rule for a path holds for all below it, up to the next rule."""

    def access(self, path: str) -> Access:
        while path not in self:
            path = os.path.dirname(path)
        return self[path]

    def guard(self, paths: Iterable[str | os.PathLike[str]]) -> None:
        for path in map(realpath, paths):
            if self.access(path) == "write":  # A link must not open what is hidden.
                self[path] = "read"

    def hide(self, paths: Iterable[str | os.PathLike[str]]) -> None:
        for path in sorted(map(realpath, paths)):
            if self.access(path) != "none":
                self[path] = "none"

    def pin(self) -> None:
        """Gives a rule to each writable folder above a rule.

        A path with a rule cannot be renamed, so then nothing can be moved from under its own.
        """
        for path in list(self):
            while (path := os.path.dirname(path)) not in self:
                if self.access(path) == "write":
                    self[path] = "write"


def lay_out(confinement: Confinement, root: str, home: str, environment: Mapping[str, str]) -> Layout:
    """All but the rules for single files in the project. It makes the package caches that are missing."""
    layout = Layout({"/": "read"})
    if not confinement.read_only:
        layout.update(dict.fromkeys(_temporary(environment), "write"))
        layout.setdefault(home, "read")  # It may lie in a temporary folder.
        granted = _folders(root, *git_folders(root), *map(str, confinement.writable))
        if any(map(Path(home).is_relative_to, granted)):
            layout[home] = "write"
            _made(f"{home}/.config")  # Only what exists can be guarded.
            layout.guard(path for path in Path(home).glob(".*") if path.name != ".git")
        layout.update(dict.fromkeys([*_caches(home, environment), *granted], "write"))
        layout.guard([*confinement.guarded, *(f"{home}/{name}" for name in HOME_POWERS)])
    layout.hide([*confinement.hidden, *(f"{home}/{name}" for name in HOME_CREDENTIALS), *_sockets(environment)])
    if layout.access(root) == "none":
        layout[root] = "read" if confinement.read_only else "write"
    return layout


def _folders(*paths: str) -> list[str]:
    return [realpath(path) for path in paths if os.path.isabs(path) and os.path.isdir(path)]


def _temporary(environment: Mapping[str, str]) -> list[str]:
    paths = ["/tmp", "/var/tmp", environment.get("TMPDIR", "")]
    with suppress(OSError):  # Only macOS has these. Its `mktemp` and compilers use them, whatever $TMPDIR is.
        paths += [os.confstr(name) or "" for name in (DARWIN_USER_TEMP_DIR, DARWIN_USER_CACHE_DIR)]
    return _folders(*paths)


def _caches(home: str, environment: Mapping[str, str]) -> list[str]:
    paths = [path for name in CACHE_VARIABLES if os.path.isabs(path := environment.get(name, ""))]
    for program, names in CACHES.items():
        if which(program, path=environment.get("PATH")):
            paths += [f"{home}/{name}" for name in names]
    if os.path.isabs(cargo := environment.get("CARGO_HOME", "")):
        paths += [f"{cargo}/registry", f"{cargo}/git"]
    return _made(*paths)  # The programs could not make them from inside.


def _made(*paths: str) -> list[str]:
    for path in paths:
        with suppress(OSError):
            os.makedirs(path, exist_ok=True)
    return _folders(*paths)


def _sockets(environment: Mapping[str, str]) -> list[str]:
    user = environment.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}"
    paths = [
        *(f"/var/run/{name}" for name in SYSTEM_SOCKETS),
        *(f"{user}/{name}" for name in USER_SOCKETS),
        environment.get("SSH_AUTH_SOCK", ""),
        environment.get("DOCKER_HOST", "").removeprefix("unix://"),
        environment.get("TMUX", "").partition(",")[0],
    ]
    return [path for path in paths if os.path.isabs(path) and os.path.exists(path)]
