"""What pawl knows about programs. A set of names or options is one string, with spaces between them."""

from typing import Literal, TypeVar

from pawl.core.parts import Value
from pawl.safety.acts import Access

T = TypeVar("T")


def _by_name(table: dict[str, T]) -> dict[str, T]:
    return {name: value for names, value in table.items() for name in names.split()}


class Program(Value, frozen=True):
    """A program that does nothing but touch the files that its arguments name."""

    operands: Access | None = "read"  # None: they are not files.
    valued: str = ""  # Options whose value is no file.
    reads: str = ""  # Options whose value is a file that it reads.
    writes: str = ""
    script: str | None = None  # Its first operand is a pattern or a script, unless one of these options gives that.
    simple_script: str = ""  # Only a script that matches this is sure to touch and run nothing.
    recursive: str = ""  # Options that make it read whole trees.
    in_place: str = ""  # Options that make it write its operands.
    target: bool = False  # It writes its last operand.
    more: str = ""  # Options that make it do more than this table says.


_SEARCH = "-e --regexp -A -B -C -m --max-count --context"
_TARGET = "-t --target-directory"
_SED = r"(?:[\d$,;\spdq=]|/[^/\\\[]*/|s/[^/\\\[]*/[^/\\]*/[gip\d]*)*+"

PROGRAMS = _by_name(
    {
        ": true false echo pwd cd pushd popd exit return break continue wait sleep seq expr tr": Program(None),
        "basename dirname realpath readlink stat df which type whoami id uname nproc ps printenv": Program(None),
        "printf test [": Program(None, more="-v"),
        "date": Program(None, reads="-f --file", more="-s --set"),
        "set": Program(None, valued="-o", more="-a -k"),
        "ls du": Program("list", valued="-I --ignore --exclude -d --max-depth"),
        "tree": Program("list", valued="-L -I -P", writes="-o", more="-R"),
        "cat tac nl rev wc od hexdump strings cmp comm paste column fold expand base64": Program(),
        "md5sum sha1sum sha256sum sha512sum shasum cksum": Program(),
        "head tail": Program(valued="-n -c"),
        "cut": Program(valued="-d -f -c -b"),
        "file": Program(reads="-f", more="-C --compile"),
        "diff": Program(valued="-U -x --exclude", recursive="-r --recursive"),
        "sort": Program(valued="-k -t", writes="-o --output", more="--compress-program --files0-from"),
        "uniq xxd": Program(valued="-f -s -w -l -g", target=True),
        "grep egrep fgrep": Program(
            valued=f"{_SEARCH} --include --exclude --exclude-dir",
            reads="-f --file",
            script="-e --regexp -f --file",
            recursive="-r -R --recursive --dereference-recursive",
        ),
        "rg": Program(
            valued=f"{_SEARCH} -g --glob --iglob -t --type -T --type-not -r --replace -M -j",
            reads="-f --file",
            script="-e --regexp -f --file --files",
            recursive="-u -. --hidden",
            more="--pre --hostname-bin",
        ),
        "sed gsed": Program(
            valued="-e --expression",
            reads="-f --file",
            script="-e --expression -f --file",
            simple_script=_SED,
            in_place="-i --in-place",
            more="-f --file",
        ),
        "awk gawk mawk": Program(
            valued="-F -v -i",
            reads="-f",
            script="-f",
            simple_script=r"(?s)(?!.*(?:system|getline|ARGV|[>|@])).*",
            in_place="-i",
            more="-f -e -l -E -o -p -d --source --file --load --exec",
        ),
        "jq": Program(reads="-f --from-file", script="-f --from-file"),
        "tee": Program("write"),
        "touch mkdir": Program("write", valued="-d -t -r -m"),
        "truncate shred": Program("delete", valued="-s --size -n"),
        "chmod chown chgrp": Program("write", script="--reference -x -w -r"),
        "rm unlink": Program("delete"),
        "rmdir": Program("move"),
        "cp": Program(writes=_TARGET, target=True, recursive="-r -R -a --recursive --archive"),
        "install": Program(valued="-m -o -g", writes=_TARGET, target=True, in_place="-d", more="--strip-program"),
        "mv": Program("move", writes=_TARGET, target=True),
    }
)

PARTLY_KNOWN = _by_name(
    {
        "source . less more bat": Program(),
        "curl": Program(None, reads="-T --upload-file -K --config", writes="-o --output --output-dir"),
        "wget": Program(None, reads="--post-file", writes="-O --output-document -P --directory-prefix"),
        "ln": Program("mention", writes=_TARGET, target=True),
        "perl": Program("mention", valued="-e -E", in_place="-i"),
        "rsync": Program("mention", valued="-e --exclude --include", target=True),
        "tar": Program("mention", valued="--exclude"),
        "unzip": Program("mention", writes="-d"),
        "export unset read local declare kill pgrep pkill": Program(None),
    }
)
"""These touch what the table says, and may do anything else too."""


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


_UV = "--with -w --python -p --project --package --extra --group --from --index --with-requirements"

WRAPPERS = _by_name(
    {
        "nohup setsid builtin busybox coproc caffeinate unbuffer chronic": Wrapper(),
        "{ ! if then elif else while until do": Wrapper(),  # After `time`, the grammar takes these for words.
        "command": Wrapper(inert="-v -V"),
        "exec": Wrapper(valued="-a"),
        "env": Wrapper(valued="-u --unset", script="-S --split-string", chdir="-C --chdir"),
        "time": Wrapper(valued="-f --format", writes="-o --output"),
        "timeout gtimeout": Wrapper(valued="-s --signal -k --kill-after", skip=1),
        "nice ionice": Wrapper(valued="-n --adjustment -c"),
        "stdbuf": Wrapper(valued="-i -o -e"),
        "taskset chrt": Wrapper(skip=1),
        "xargs": Wrapper(valued="-I -n -P -L -d -E -s --max-args --max-procs --delimiter", reads="-a --arg-file"),
        "eval": Wrapper(joins=True),
        "watch": Wrapper(valued="-n --interval", joins=True),
        "flock": Wrapper("outer", valued="-w -E", skip=1, script="-c --command"),
        "sudo doas": Wrapper("outer", valued="-u --user -g --group -p -C", chdir="-D --chdir"),
        "su script": Wrapper("outer", skip=1, script="-c --command"),
        "chroot": Wrapper("outer", skip=1),
        "strace ltrace": Wrapper("outer", valued="-e -s -p", writes="-o"),
        "xvfb-run unshare fakeroot": Wrapper("outer", valued="-s -n"),
        "parallel": Wrapper("outer", valued="-j --jobs -n -I", joins=True),
        "npx bunx npm:exec pnpm:exec pnpm:dlx yarn:exec yarn:dlx": Wrapper("outer", "-p --package", script="-c --call"),
        "uvx uv:run pipx:run": Wrapper("outer", valued=_UV, reads="--env-file", chdir="--directory"),
        "poetry:run pipenv:run pdm:run hatch:run pixi:run bundle:exec": Wrapper("outer"),
        "conda:run mamba:run micromamba:run": Wrapper("outer", valued="-n --name -p --prefix"),
        "python:-m python3:-m": Wrapper("outer"),
    }
)
"""`uv:run` is `uv run`."""

SHELLS = frozenset(("sh", "bash", "dash", "zsh", "ksh", "ash", "fish"))
CHANGES_DIRECTORY = ("cd", "pushd", "popd")
IN_THIS_SHELL = ("eval", "command", "builtin", "time", "source", ".")
SETS_VARIABLES = ("read", "readarray", "mapfile", "getopts", "unset")
SHELL_VARIABLES = ("PATH", "IFS", "CDPATH", "GLOBIGNORE", "BASH_ENV", "BASH_CMDS", "PS4")
"""Assigning one of these changes what later commands mean, with no `export`."""

HARMLESS_VARIABLES = (
    *("CI", "DEBUG", "LANG", "LC_ALL", "TZ", "TERM", "COLUMNS", "NO_COLOR", "FORCE_COLOR", "PORT", "NODE_ENV"),
    *("RAILS_ENV", "RUST_LOG", "RUST_BACKTRACE", "PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE", "CGO_ENABLED"),
)
"""An allow rule for a command still holds with one of these set before it."""

SYSTEM_PROGRAMS = ("", "/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin")
"""A program in one of these folders is what its name says. `./git` could be anything."""

PUBLISHING = _by_name(
    {
        "npm pnpm bun": "publish unpublish deprecate",
        "yarn": "publish npm:publish",
        "cargo": "publish yank",
        "uv poetry pdm hatch flit maturin deno jsr lerna changeset vsce ovsx gradle gradlew": "publish",
        "twine": "upload",
        "gem": "push yank",
        "docker podman": "push image:push compose:push manifest:push",
        "helm jj hg": "push git:push",
        "mvn mvnw": "deploy",
        "dotnet": "nuget:push",
        "dart flutter": "pub:publish",
        "mix": "hex.publish",
        "gh glab": "release:create release:upload release:delete pr:create pr:merge mr:create mr:merge "
        "repo:create repo:delete gist:create",
    }
)
"""The subcommands that put something where others can take it. Git's are with Git."""

GLOBAL_OPTIONS = (
    "-C --prefix --cwd --dir --directory --project -w --workspace --filter -F --registry --manifest-path --config "
    "--context -H -R --repo -f -pl"
)
"""Options with a value that may come before a subcommand."""

KILLS_BY_NAME = ("pkill", "killall", "killall5", "skill")
FINDS_BY_NAME = ("pgrep", "pidof", "ps")

SUBCOMMAND_WORDS = _by_name(
    {
        "git npm pnpm yarn bun cargo go uv pip pip3 poetry make docker podman kubectl helm dotnet mvn gradle": 2,
        "brew apt apt-get conda bundle gem deno npx uvx twine terraform systemctl sudo python python3": 2,
        "gh glab aws gcloud npm:run pnpm:run yarn:run bun:run uv:run uv:pip poetry:run bundle:exec": 3,
        "docker:compose git:stash git:remote git:config python:-m python3:-m": 3,
    }
)
"""How many leading words say what a command is. The answer "always" keeps those."""
