"""Programs that run another command: wrappers such as `timeout`, and shells."""

import os
import re
from typing import Literal

from pawl.core.parts import Value
from pawl.safety.acts import HOLE, Command, Script
from pawl.safety.arguments import Arguments
from pawl.safety.programs import HARMLESS_VARIABLES, by_name


class Wrapper(Value, frozen=True):
    """A program that runs the command in its operands."""

    # Whom a rule for `*` is about: the command inside (`nohup make`), or the wrapper (`uv run pytest`).
    stands_for: Literal["inner", "outer"] = "inner"
    valued: str = ""
    skip: int = 0  # Operands of its own, before the command.
    script: str = ""  # Options whose value is a command line.
    joins: bool = False  # Its operands, joined, are a command line.
    chdir: str = ""
    reads: str = ""
    writes: str = ""
    inert: str = ""  # Options with which it runs nothing.


_UV = (
    "--with -w --with-editable --with-requirements --python -p --project --package --extra --group --only-group "
    "--no-group --from --spec --index --index-url --cache-dir"
)
_XARGS = "-I -i? -J -n -P -L -l? -d -E -e? -R -S -s --max-args --max-chars --max-procs --delimiter"

WRAPPERS = by_name(
    {
        "nohup setsid builtin busybox coproc unbuffer chronic": Wrapper(),
        "{ ! if then elif else while until do": Wrapper(),  # After `time`, the grammar takes these for words.
        "caffeinate": Wrapper(valued="-t -w"),
        "command": Wrapper(inert="-v -V"),
        "exec": Wrapper(valued="-a"),
        "env": Wrapper(valued="-u --unset -a --argv0", script="-S --split-string", chdir="-C --chdir"),
        "time": Wrapper(valued="-f --format", writes="-o --output"),
        "timeout gtimeout": Wrapper(valued="-s --signal -k --kill-after", skip=1),
        "nice ionice": Wrapper(valued="-n --adjustment -c --class --classdata"),
        "stdbuf": Wrapper(valued="-i -o -e --input --output --error"),
        "taskset chrt": Wrapper(skip=1),
        "xargs": Wrapper(valued=_XARGS, reads="-a --arg-file"),
        "eval": Wrapper(joins=True),
        "watch": Wrapper(valued="-n --interval -q --equexit", joins=True),
        "flock": Wrapper("outer", valued="-w --timeout -E --conflict-exit-code", skip=1, script="-c --command"),
        "sudo doas": Wrapper("outer", valued="-u --user -g --group -p --prompt -C -R -T", chdir="-D --chdir"),
        "su script": Wrapper("outer", valued="-s --shell -g", skip=1, script="-c --command"),
        "chroot": Wrapper("outer", valued="--userspec --groups", skip=1),
        "strace ltrace": Wrapper("outer", valued="-e -s -p -a -u -E -P", writes="-o --output"),
        "xvfb-run": Wrapper("outer", valued="-s -n -e -f -p -w"),
        "unshare": Wrapper("outer", valued="-R -S -G --map-user --map-group --propagation", chdir="-w --wd"),
        "fakeroot": Wrapper("outer", valued="-s -i -l"),
        "parallel": Wrapper("outer", valued="-j --jobs -n -I", joins=True),
        "npx bunx npm:exec pnpm:exec pnpm:dlx yarn:exec yarn:dlx": Wrapper("outer", "-p --package", script="-c --call"),
        "uvx uv:run pipx:run": Wrapper("outer", valued=_UV, reads="--env-file", chdir="--directory"),
        "poetry:run pipenv:run pdm:run hatch:run pixi:run bundle:exec": Wrapper("outer"),
        "conda:run mamba:run micromamba:run": Wrapper("outer", valued="-n --name -p --prefix", chdir="--cwd"),
        "python:-m python3:-m": Wrapper("outer"),
    }
)
"""`uv:run` is `uv run`."""

SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "ash", "fish")


def unwrap(command: Command, wrapper: Wrapper, words: list[str]) -> list[Command | Script]:
    """Fills in `command`, and gives what it runs. `words` follow the wrapper's name."""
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
        return []

    inner = command.inner(args.operands)
    inner.directory = os.path.join(command.directory, *args.values(wrapper.chdir))
    while inner.words and not wrapper.joins and re.match(r"\w+=|-$", inner.words[0]):
        inner.steered |= inner.words.pop(0).partition("=")[0] not in HARMLESS_VARIABLES
    if command.name in ("xargs", "parallel") and inner.words:
        slot = next(iter(args.values("-I -i -J --replace")), "") or "{}"
        filled = [word.replace(slot, HOLE) for word in inner.words]
        inner.words = [*filled, HOLE] if filled == inner.words else filled
    scripts = args.values(wrapper.script)
    if not (scripts or inner.words):
        return []
    if inner.steered and not command.steered:  # Only the outer command shows all of `env PATH=. make`.
        command.steered = inner.incidental = True
    elif wrapper.stands_for == "outer":
        inner.incidental = True
    elif not command.steered:
        command.incidental = True
    return [Script(" ".join(scripts + inner.words), inner) if scripts or wrapper.joins else inner]


def script_of(shell: Command, stdin: str) -> list[Script]:
    """Fills in `shell`, and gives the script that it is handed. A script in a file is a program like any other."""
    words = [f"-{word[1:]}" if re.fullmatch(r"\+[a-zA-Z]+", word) else word for word in shell.words[1:]]
    args = Arguments(words, "-o -O --rcfile --init-file", ordered=True)
    if args.has("--version --help"):
        return []
    if args.has("-c") and args.operands:
        text = args.operands[0]
    elif args.has("-s") or not args.operands or is_stream(args.operands[0]):
        text = stdin
    else:
        shell.mention(args.operands)
        return []
    script = Script(text, shell.inner())
    # Another shell's grammar differs from Bash's, and an interactive one runs more than its script.
    shell.understood = shell.name in ("sh", "bash", "dash") and not args.has("-i --rcfile --init-file")
    shell.incidental |= shell.understood and not shell.steered
    return [script]


def is_stream(path: str) -> bool:
    return path == "-" or path.startswith(("/dev/", "/proc/"))
