"""Git's own answer to whether a path is ignored, from one process that stays, so that asking takes microseconds."""

import os
import selectors
import subprocess
from contextlib import suppress

from pawl.snapshots import git
from pawl.snapshots.states import Looks, look
from pawl.snapshots.store import Store

OUTSIDE_GIT = "node_modules/\n.venv/\nvenv/\n__pycache__/\n.*_cache/\n.tox/\n.hg/\n.svn/\n.jj/\n.DS_Store\n"


class Ignores:
    def __init__(self, root: bytes, store: Store) -> None:
        self._root, self._store = root, store
        self._process: subprocess.Popen[bytes] | None = None
        self._answers: dict[tuple[bytes, bool], bool] = {}
        self._sources: Looks = {}  # Each folder's `.gitignore`.
        self._outer: Looks = {}  # The rules that no watched folder holds, and the folder that Git stands in.

    def ignored(self, path: bytes, is_folder: bool) -> bool:
        if (path, is_folder) not in self._answers:
            self._answers[path, is_folder] = self._ask(b"." + path[len(self._root) :])
        return self._answers[path, is_folder]

    def enter(self, folder: bytes) -> None:
        """Takes note of a folder's own rules. Called before asking about what is in it."""
        seen = look(folder + b"/.gitignore")
        if self._sources.setdefault(folder, seen) != seen:
            self._sources[folder] = seen
            self._forget()

    def renew(self) -> bool:
        """Whether the rules for the whole project have changed."""
        if all(look(path) == seen for path, seen in self._outer.items()):
            return False
        self._forget()
        self._outer = {}
        return True

    def close(self) -> None:
        if self._process:
            with suppress(OSError), self._process:
                self._process.kill()
            self._process = None

    def _forget(self) -> None:
        self.close()  # It has cached the old rules.
        self._answers.clear()

    def _ask(self, name: bytes) -> bool:
        process = self._process = self._process or self._start()
        assert process.stdin and process.stdout
        os.write(process.stdin.fileno(), name + b"\0")
        answer = b""
        with selectors.PollSelector() as selector:
            selector.register(process.stdout, selectors.EVENT_READ)
            while answer.count(b"\0") < 4:
                if not selector.select(git.TIMEOUT) or not (more := os.read(process.stdout.fileno(), 65536)):
                    raise OSError("git check-ignore gave no answer")
                answer += more
        _source, _line, pattern, *_ = answer.split(b"\0")
        return bool(pattern) and not pattern.startswith(b"!")

    def _start(self) -> "subprocess.Popen[bytes]":
        place = git.within(self._root, self._root + b"/.git")
        try:
            excludes = git.run(*place, "rev-parse", "--git-path", "info/exclude")[:-1]
        except git.Error:
            place, excludes = git.within(self._root, self._stand_in()), b".git/info/exclude"
        config = os.environb.get(b"XDG_CONFIG_HOME") or os.path.expanduser(b"~/.config")
        default = b"--default=" + config + b"/git/ignore"
        personal = git.run(*place, "config", "--path", default, "--get", "core.excludesFile")[:-1]
        outer = (os.path.realpath(os.path.join(self._root, name)) for name in (excludes, personal, b"."))
        self._outer = {path: look(path) for path in outer}
        options = "--no-index", "--stdin", "-z", "--verbose", "--non-matching"
        return git.start(*place, "check-ignore", *options, stderr=subprocess.DEVNULL)

    def _stand_in(self) -> bytes:
        """The least that Git takes for a repository. Without one it answers nothing."""
        folder = self._store.subfolder("git")
        for name in ("objects", "refs", "info"):
            self._store.subfolder(f"git/{name}")
        for name, text in (("info/exclude", OUTSIDE_GIT), ("HEAD", "ref: refs/heads/none\n")):
            # Never cut short, since other processes are reading it.
            with open(os.open(folder / name, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
                file.write(text)
        return bytes(folder)
