"""What a Git command does, and the few questions that pawl puts to Git to find out."""

import os
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

from pawl.realpath import realpath
from pawl.safety.acts import HOLE, Command, Harm
from pawl.safety.arguments import Arguments

TIMEOUT = 5.0

_PUBLISHES = ("push", "send-pack", "send-email", "lfs push", "subtree push", "svn dcommit")
_READS = (
    *("status", "diff", "log", "show", "blame", "grep", "shortlog", "describe", "rev-parse", "rev-list", "ls-files"),
    *("ls-tree", "cat-file", "merge-base", "check-ignore", "show-ref", "for-each-ref", "version"),
    *("stash list", "stash show", "worktree list", "remote get-url", "reflog show"),
)
_LISTS = ("branch", "tag", "remote", "reflog")  # These only read when they have no operand.
_LIST_OPTIONS = ("-a", "-r", "-v", "-l", "-n", "--all", "--list", "--remotes", "--verbose", "--show-current")
_SHOWS_FILES = ("diff", "show", "blame", "log", "add")
_COMMON = ("commit", "checkout", "switch", "restore", "reset", "stash", "merge", "rebase", "fetch", "pull", "init")
_SETS_REMOTE = ("remote add", "remote set-url", "remote rename", "remote remove", "remote rm")
_RUNS = "--output -O --open-files-in-pager --ext-diff --no-index --untracked --receive-pack --exec --upload-pack"
_HARMLESS_OPTIONS = ("-C", "-P", "--no-pager", "--no-optional-locks", "--version")


def describe(command: Command) -> list[str]:
    """Fills in `command`, and gives the command lines that it would run."""
    valued = "-C -c --git-dir --work-tree --namespace --config-env"
    front = Arguments(command.words[1:], valued, ordered=True)
    command.directory = os.path.join(command.directory, *front.values("-C"))
    command.plain = ["git", *front.operands]
    subcommand, *words = front.operands or ["version"]
    args = Arguments(words, "-m --message -e --exclude -f --file" if subcommand == "config" else "-m -e --exclude -x")
    said = {subcommand, " ".join([subcommand, *args.operands[:1]])}
    command.steered |= args.has(_RUNS) or any(option not in _HARMLESS_OPTIONS for option, _ in front.options)
    lists = subcommand in _LISTS and not args.operands and all(option in _LIST_OPTIONS for option, _ in args.options)
    command.understood = (lists or not said.isdisjoint(_READS)) and HOLE not in "".join(words)
    command.steered |= _in_bare_repository(command.directory)
    command.touch("list", *(["."] if front.has("-C") else []))

    if not said.isdisjoint(_PUBLISHES):
        if not {"--dry-run", "-n", "--help"} & set(words):
            command.harm = Harm("publishing", "push" if "push" in command.plain else subcommand)
    elif subcommand in _SHOWS_FILES:
        command.touch("mention", *(operand.rpartition(":")[2] for operand in args.operands))
        command.touch("write", *args.values("--output"))
    elif subcommand == "config" or not said.isdisjoint(_SETS_REMOTE):
        _config(command, args)
    elif subcommand == "clean":
        _clean(command, words)
    elif subcommand in ("rm", "mv"):
        command.touch("move", *([] if args.has("--cached") else args.operands))
    elif subcommand == "rebase":
        return args.values("-x --exec")
    elif "submodule foreach" in said or "bisect run" in said:
        return [" ".join(Arguments(words[1:], ordered=True).operands)]
    elif subcommand not in (*_READS, *_LISTS, *_COMMON):
        return _alias(command, front, subcommand, words)
    return []


def _in_bare_repository(folder: str) -> bool:
    """A clone can bring one along as ordinary files, with a config that makes `git status` run a command."""
    folder = realpath(folder.replace("\0", HOLE))
    while folder != "/" and not os.path.lexists(f"{folder}/.git"):
        if os.path.lexists(f"{folder}/HEAD"):
            return True
        folder = os.path.dirname(folder)
    return False


def _config(command: Command, args: Arguments) -> None:
    first = args.operands[0] if args.operands else "list"
    changes = args.has("--unset --unset-all --remove-section --rename-section --edit -e") or first == "edit"
    reads = first in ("get", "list") or args.has("--get --get-all --get-regexp --list -l") or len(args.operands) < 2
    if files := args.values("-f --file"):
        command.touch("write" if changes or not reads else "read", *files)
    elif changes or not reads:
        here = Path(os.path.realpath(command.directory))
        top = next((folder for folder in (here, *here.parents) if os.path.lexists(folder / ".git")), here)
        shared = os.path.expanduser("~/.gitconfig") if args.has("--global") else "/etc/gitconfig"
        command.touch("write", shared if args.has("--global --system") else f"{top}/.git/config")
    command.understood = HOLE not in "".join(command.words) and not args.has("--edit -e") and first != "edit"


def _clean(command: Command, words: list[str]) -> None:
    args = Arguments(words, "-e --exclude")
    if args.has("-n --dry-run"):
        command.understood = True
        return
    # Only options that choose files are passed on, so that nothing can turn the dry run into a real one.
    flags = [option for option, _ in args.options if option in ("-d", "-x", "-X", "-f")]
    excludes = [f"--exclude={pattern}" for pattern in args.values("-e --exclude")]
    paths = [] if HOLE in "".join(args.operands) else args.operands
    listed = _git(command.directory, "clean", "--dry-run", *flags, *excludes, "--", *paths)
    if listed is None:
        command.touch("delete", *(paths or ["."]))
    for line in (listed or "").splitlines():
        if line.startswith("Would remove "):
            command.touch("delete", line.removeprefix("Would remove ").strip('"'))


def _alias(command: Command, front: Arguments, name: str, words: list[str]) -> list[str]:
    given = dict(setting.partition("=")[::2] for setting in front.values("-c"))
    meaning = given.get(f"alias.{name}") or (_git(command.directory, "config", "--get", f"alias.{name}") or "").strip()
    if not meaning or meaning.split()[0] == name:
        return []
    return [f"{meaning[1:] if meaning.startswith('!') else f'git {meaning}'} {shlex.join(words)}"]


def ignored(folder: str, paths: Sequence[str]) -> list[str]:
    """Those of `paths` that the repository around `folder` ignores. Where Git cannot say, all of them."""
    listed = _git(folder, "check-ignore", "-z", "--stdin", stdin="\0".join(paths))
    return list(paths) if listed is None else listed.split("\0")[:-1]


def _git(folder: str, *args: str, stdin: str = "") -> str | None:
    try:
        done = subprocess.run(
            ["git", "-c", "core.fsmonitor=false", "-c", "core.quotePath=false", "--no-optional-locks", *args],
            cwd=folder,
            env={name: os.environ[name] for name in ("PATH", "HOME", "XDG_CONFIG_HOME") if name in os.environ},
            input=os.fsencode(stdin),
            capture_output=True,
            timeout=TIMEOUT,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return os.fsdecode(done.stdout) if done.returncode in (0, 1) else None  # 1 is "nothing found".
