"""What a Git command does, and the few questions that pawl puts to Git to find out."""

import os
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

from pawl.realpath import realpath
from pawl.safety.acts import HOLE, Command, Harm, Touch
from pawl.safety.arguments import Arguments
from pawl.safety.deadline import check_time

QUICKEST, TIMEOUT = 0.005, 5.0  # Seconds that Git takes to answer.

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
_SETS_REMOTE = ("remote add", "remote set-url", "remote set-branches", "remote rename", "remote remove", "remote rm")
_SETS_UPSTREAM = ("-u", "--set-upstream-to", "--unset-upstream")
_CONFIG_VERBS = ("get", "list", "set", "unset", "rename-section", "remove-section", "edit")  # Since Git 2.46.
_RUNS = "--output -O --open-files-in-pager --ext-diff --no-index --untracked --receive-pack --exec --upload-pack"
_HARMLESS_OPTIONS = ("-C", "-P", "--no-pager", "--no-optional-locks", "--version")


def describe(command: Command) -> list[str]:
    """Fills in `command`, and gives the command lines that it would run."""
    valued = "-C -c --git-dir --work-tree --namespace --config-env --attr-source"
    front = Arguments(command.words[1:], valued, ordered=True)
    command.directory = os.path.join(command.directory, *front.values("-C"))
    command.plain = ["git", *front.operands]
    subcommand, *words = front.operands or ["version"]
    args = Arguments(words, "-m -e -x --exec --output --push-option")
    said = {subcommand, " ".join([subcommand, *args.operands[:1]])}
    command.steered |= args.has(_RUNS) or any(option not in _HARMLESS_OPTIONS for option, _ in front.options)
    command.steered |= _in_bare_repository(command.directory)
    lists = subcommand in _LISTS and not args.operands and all(option in _LIST_OPTIONS for option, _ in args.options)
    command.understood = lists or not said.isdisjoint(_READS)
    if front.has("-C"):
        command.touch("list", ".")

    inner = []
    if not said.isdisjoint(_PUBLISHES):
        if not (_is_dry_run(args) or "--help" in words):
            command.harm = Harm("publishing", "push" if "push" in command.plain else subcommand)
    elif subcommand in _SHOWS_FILES:
        command.touch("mention", *(operand.rpartition(":")[2] for operand in args.operands))
        command.touch("write", *args.values("--output"))
    elif subcommand == "config":
        _config(command, words)
    elif not said.isdisjoint(_SETS_REMOTE):
        _configure(command, args.operands[0])
        command.understood = not Arguments(words).has("-f --fetch")  # Here `-m` may be a value, as in `-tm -f`.
    elif subcommand == "branch" and (options := [option for option, _ in args.options if option in _SETS_UPSTREAM]):
        _configure(command, options[0])
        command.understood = True
    elif subcommand == "clean":
        _clean(command, words)
    elif subcommand in ("rm", "mv"):
        command.touch("move", *([] if args.has("--cached") else args.operands))
    elif subcommand == "rebase":
        inner = args.values("-x --exec")
    elif "submodule foreach" in said or "bisect run" in said:
        inner = [" ".join(Arguments(words[1:], ordered=True).operands)]
    elif subcommand not in (*_READS, *_LISTS, *_COMMON):
        inner = _alias(command, front, subcommand, words)
    command.understood &= HOLE not in "".join(words)
    return inner


def _is_dry_run(args: Arguments) -> bool:
    return args.has("-n --dry-run") and not args.has("--no-dry-run")


def _in_bare_repository(folder: str) -> bool:
    """A clone can bring one along as ordinary files, with a config that makes `git status` run a command."""
    folder = realpath(folder.replace("\0", HOLE))
    while folder != "/" and not os.path.lexists(f"{folder}/.git"):
        if os.path.lexists(f"{folder}/HEAD"):
            return True
        folder = os.path.dirname(folder)
    return False


def _config(command: Command, words: list[str]) -> None:
    if words and words[0] in _CONFIG_VERBS:
        words = [f"--{words[0]}", *words[1:]]
    # After the key, even a word that looks like an option is the value.
    args = Arguments(words, "-f --file --blob -t --type --default --value --url --comment", ordered=True)
    edits = args.has("-e --edit")
    assigns = len(args.operands) > 1 and not args.has("--get --get-all --get-regexp --get-urlmatch --get-color")
    changes = edits or assigns or args.has("--unset --unset-all --remove-section")
    key = args.operands[0] if args.operands else ""
    command.understood = not edits
    if files := args.values("-f --file"):
        command.touch("write" if changes else "read", *files)
    elif changes and args.has("--global --system"):
        _configure(command, key, os.path.expanduser("~/.gitconfig") if args.has("--global") else "/etc/gitconfig")
    elif changes:
        _configure(command, key)


def _configure(command: Command, setting: str, file: str = "") -> None:
    """Records a change to a config file of Git's: by default, the repository's own."""
    if not file:
        here = Path(realpath(command.directory.replace("\0", HOLE)))
        top = next((folder for folder in (here, *here.parents) if os.path.lexists(folder / ".git")), here)
        file = f"{top}/.git/config"
    command.touches.append(Touch("write", file, setting))


def _clean(command: Command, words: list[str]) -> None:
    args = Arguments(words, "-e --exclude")
    if _is_dry_run(args):
        command.understood = True
        return
    # Only options that choose files are passed on, so that nothing can turn the dry run into a real one.
    flags = [option for option, _ in args.options if option in ("-d", "-x", "-X", "-f", "--force")]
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
    check_time(QUICKEST)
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
