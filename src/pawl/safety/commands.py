"""Works out from the tables what one simple command touches, what harm it does, and what it runs in turn."""

import os
import re
from collections.abc import Iterator, Sequence

from pawl.core.parts import Value
from pawl.safety import find, git, programs
from pawl.safety.acts import HOLE, Command, Harm
from pawl.safety.arguments import Arguments
from pawl.safety.programs import Program, Wrapper


class Script(Value, frozen=True):
    """A command line inside a command. Its commands take their folder and standing from `like`."""

    text: str
    like: Command


def describe(command: Command, stdin: str) -> Sequence[Command | Script]:
    """Fills in `command`, and gives what it would run."""
    if not command.words:
        return ()
    name, words = command.name, command.words[1:]
    command.steered |= command.words[0].rpartition("/")[0] not in programs.SYSTEM_PROGRAMS
    if words and (wrapper := programs.WRAPPERS.get(f"{name}:{words[0]}")):
        return list(_unwrap(command, wrapper, words[1:]))
    if wrapper := programs.WRAPPERS.get(name):
        return list(_unwrap(command, wrapper, words))
    if name in programs.SHELLS:
        return _shell(command, stdin)
    if name == "git":
        return [Script(text, _inside(command, [])) for text in git.describe(command)]
    if name == "find":
        return [_inside(command, inner) for inner in find.describe(command)]
    if name in ("trap", "alias"):
        texts = Arguments(words).operands[:1] if name == "trap" else [word.partition("=")[2] for word in words]
        return [Script(text, _inside(command, [])) for text in texts]
    if program := programs.PROGRAMS.get(name) or programs.PARTLY_KNOWN.get(name):
        command.understood = _files(command, program) and name in programs.PROGRAMS
    elif name == "dd":
        command.touch("read", *(word[3:] for word in words if word.startswith("if=")))
        command.touch("write", *(word[3:] for word in words if word.startswith("of=")))
    else:
        _mention(command, words)
    command.harm = _harm(command)
    if name in ("source", ".") and words and _is_stream(words[0]):
        return [Script(stdin, _inside(command, []))]
    return ()


def _inside(outer: Command, words: list[str]) -> Command:
    return Command(words, outer.directory, steered=outer.steered, incidental=outer.incidental)


def _unwrap(command: Command, wrapper: Wrapper, words: list[str]) -> Iterator[Command | Script]:
    valued = f"{wrapper.valued} {wrapper.script} {wrapper.chdir} {wrapper.reads} {wrapper.writes}"
    args = Arguments(words, valued, ordered=True)
    if wrapper.skip and wrapper.script:  # As in `flock FILE -c SCRIPT`.
        own, args = args, Arguments(args.operands[wrapper.skip :], valued, ordered=True)
        args.options += own.options
    else:
        del args.operands[: wrapper.skip]
    command.touch("read", *args.values(wrapper.reads))
    command.touch("write", *args.values(wrapper.writes))
    command.understood = wrapper.stands_for == "inner"
    if args.has(wrapper.inert):
        return

    inner = _inside(command, args.operands)
    inner.directory = os.path.join(command.directory, *args.values(wrapper.chdir))
    while inner.words and not wrapper.joins and re.match(r"\w+=|-$", inner.words[0]):
        inner.steered |= inner.words.pop(0).partition("=")[0] not in programs.HARMLESS_VARIABLES
    if command.name in ("xargs", "parallel") and inner.words:
        slot = next(iter(args.values("-I")), "") or "{}"
        filled = [word.replace(slot, HOLE) for word in inner.words]
        inner.words = [*filled, HOLE] if filled == inner.words else filled
    scripts = args.values(wrapper.script)
    if not (scripts or inner.words):
        return
    if inner.steered and not command.steered:  # Only the outer command shows all of `env PATH=. make`.
        command.steered = inner.incidental = True
    elif wrapper.stands_for == "outer":
        inner.incidental = True
    elif not command.steered:
        command.incidental = True
    yield Script(" ".join(scripts + inner.words), inner) if scripts or wrapper.joins else inner


def _shell(command: Command, stdin: str) -> list[Script]:
    args = Arguments(command.words[1:], "-o +o -O --rcfile --init-file", ordered=True)
    if args.has("--version --help"):
        return []
    if args.has("-c") and args.operands:
        text = args.operands[0]
    elif args.has("-s") or not args.operands or _is_stream(args.operands[0]):
        text = stdin
    else:
        _mention(command, args.operands)  # A script in a file is a program like any other.
        return []
    script = Script(text, _inside(command, []))
    # Another shell's grammar differs from Bash's, and an interactive one runs more than its script.
    command.understood = command.name in ("sh", "bash", "dash") and not args.has("-i --rcfile --init-file")
    command.incidental |= command.understood and not command.steered
    return [script]


def _is_stream(path: str) -> bool:
    return path == "-" or path.startswith(("/dev/", "/proc/"))


def _files(command: Command, program: Program) -> bool:
    """Records the files that a known program touches. Says whether that is all that it does."""
    args = Arguments(command.words[1:], f"{program.valued} {program.reads} {program.writes}")
    operands, scripts = args.operands, args.values(program.script or "")
    if program.script is not None and not scripts:
        scripts, operands = operands[:1], operands[1:]
    command.touch("read", *args.values(program.reads))
    targets, access = args.values(program.writes), program.operands
    if args.has(program.in_place):
        access = "write"
    elif program.target and not targets and len(operands) > 1:
        *operands, last = operands
        targets = [last]
    if args.has(program.recursive) and access == "read":
        access = "search"
    if access in ("list", "search") or command.name == "rg":
        operands = operands or ["."]
        globs = args.values("--include -g --glob")
        command.only = [] if set("!{/") & set("".join(globs)) else globs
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


def _mention(command: Command, words: Sequence[str]) -> None:
    command.touch("mention", *(word.partition("=")[2] if word.startswith("-") else word for word in words))


def _harm(command: Command) -> Harm | None:
    name, words = command.name, command.words[1:]
    if name in programs.KILLS_BY_NAME and words[:1] != ["-0"]:
        return Harm("killing", name)
    if name == "kill" and "-1" in words[1:]:
        return Harm("killing", "-1")
    if name not in programs.PUBLISHING:
        return None
    args = Arguments(words, programs.GLOBAL_OPTIONS)
    operands = [word for word in args.operands if not word.startswith("+")]  # As in `cargo +nightly publish`.
    command.plain = [name, *operands]
    if "--dry-run" in words or "--help" in words:
        return None
    # Build tools take a list of goals.
    said = operands if name.startswith(("mvn", "gradle")) else [*operands[:1], ":".join(operands[:2])]
    if found := next((subcommand for subcommand in said if subcommand in programs.PUBLISHING[name].split()), None):
        return Harm("publishing", found.rpartition(":")[2])
    return Harm("publishing", "--push") if name == "docker" and "--push" in words else None
