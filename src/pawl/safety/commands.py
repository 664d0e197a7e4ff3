"""Works out from the tables what one simple command touches, what harm it does, and what it runs in turn."""

import os
import re
from collections.abc import Sequence

from pawl.safety import find, git, programs
from pawl.safety.acts import HOLE, Command, Harm, Script
from pawl.safety.arguments import Arguments
from pawl.safety.programs import Program
from pawl.safety.wrappers import SHELLS, WRAPPERS, is_stream, script_of, unwrap


def describe(command: Command, stdin: str) -> Sequence[Command | Script]:
    """Fills in `command`, and gives what it would run."""
    if not command.words:
        return ()
    name, words = command.name, command.words[1:]
    command.steered |= command.words[0].rpartition("/")[0] not in programs.SYSTEM_PROGRAMS
    if words and (wrapper := WRAPPERS.get(f"{name}:{words[0]}")):
        return unwrap(command, wrapper, words[1:])
    if wrapper := WRAPPERS.get(name):
        return unwrap(command, wrapper, words)
    if name in SHELLS:
        return script_of(command, stdin)
    if name == "git":
        return [Script(text, command.inner()) for text in git.describe(command)]
    if name == "find":
        return [command.inner(inner) for inner in find.describe(command)]
    if name in ("trap", "alias"):
        texts = Arguments(words).operands[:1] if name == "trap" else [word.partition("=")[2] for word in words]
        return [Script(text, command.inner()) for text in texts]
    if program := programs.PROGRAMS.get(name) or programs.PARTLY_KNOWN.get(name):
        command.understood = _files(command, program) and name in programs.PROGRAMS
    elif name == "dd":
        command.touch("read", *(word[3:] for word in words if word.startswith("if=")))
        command.touch("write", *(word[3:] for word in words if word.startswith("of=")))
    else:
        command.mention(words)
    command.harm = _publishing(command) if name in programs.PUBLISHING else _killing(name, words)
    if name in ("source", ".") and words and is_stream(words[0]):
        return [Script(stdin, command.inner())]
    return ()


def mark_kills(commands: list[Command]) -> None:
    """`kill $(pgrep node)` is `pkill node`."""
    finder = None
    for command in commands:
        if command.name in programs.FINDS_BY_NAME:
            finder = command.name
        elif finder and command.name == "kill" and HOLE in "".join(command.words):
            command.harm = Harm("killing", finder)


def _files(command: Command, program: Program) -> bool:
    """Records the files that a known program touches. Says whether that is all that it does."""
    args = Arguments(command.words[1:], f"{program.valued} {program.reads} {program.writes}")
    operands, access = args.operands, program.operands
    if args.has(program.in_place):
        operands, access = list(filter(None, operands)), "write"  # On macOS, it is written `sed -i ''`.
    elif args.has(program.recursive) and access == "read":
        access = "search"
    scripts = args.values(program.script or "")
    if program.script is not None and not scripts:
        scripts, operands = operands[:1], operands[1:]
    targets = args.values(program.writes)
    if program.target and access != "write" and not targets and len(operands) > 1:
        operands, targets = operands[:-1], operands[-1:]
    if access in ("list", "search") or command.name == "rg":
        operands = operands or ["."]
        globs = args.values("--include -g --glob")
        command.only = [] if set("!{/") & set("".join(globs)) else globs

    command.touch("read", *args.values(program.reads))
    if access:
        command.touch(access, *operands)
    for target in targets:
        if program.target and (target.endswith("/") or os.path.isdir(os.path.join(command.directory, target))):
            command.touch("write", *(os.path.join(target, os.path.basename(path.rstrip("/"))) for path in operands))
        else:
            command.touch("write", target)
    if command.name == "curl":
        command.touch("read", *(word.partition("@")[2] for word in command.words if re.match(r"(\w+=)?@", word)))

    if program.simple_script and not all(re.fullmatch(program.simple_script, script) for script in scripts):
        return False
    return not args.has(program.more) and (access is None or HOLE not in "".join(command.words))


def _killing(name: str, words: list[str]) -> Harm | None:
    if name in programs.KILLS_BY_NAME and words[:1] != ["-0"]:
        return Harm("killing", name)
    return Harm("killing", "-1") if name == "kill" and "-1" in words[1:] else None


def _publishing(command: Command) -> Harm | None:
    name = command.name
    words = [word for word in command.words[1:] if not word.startswith("+")]  # As in `cargo +nightly publish`.
    # An option that takes a value in one program may take none in another: `npm -w web publish`, `pnpm -w publish`.
    readings = [Arguments(words, valued).operands for valued in (programs.GLOBAL_OPTIONS, "")]
    command.plain = [name, *readings[0]]
    if "--dry-run" in words or "--help" in words:
        return None
    for operands in readings:
        takes_goals = name.startswith(("mvn", "gradle"))
        for subcommand in operands if takes_goals else [*operands[:1], ":".join(operands[:2])]:
            if subcommand in programs.PUBLISHING[name].split():
                return Harm("publishing", subcommand.rpartition(":")[2])
    return Harm("publishing", "--push") if name == "docker" and "--push" in words else None
