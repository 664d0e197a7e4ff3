"""What pawl knows about programs. A set of names or options is one string, with spaces between them."""

from typing import TypeVar

from pawl.core.parts import Value
from pawl.safety.acts import Access

T = TypeVar("T")


def by_name(table: dict[str, T]) -> dict[str, T]:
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


_SEARCH = "-e --regexp -A -B -C -m --max-count --context --after-context --before-context"
_RG = "-g --glob --iglob -t --type -T --type-not --type-add -r --replace -M --max-columns -d --max-depth -j -E"
_TARGET = "-t --target-directory"
_SED = r"(?:[\d$,;\spdq=]|/[^/\\\[]*/|s/[^/\\\[]*/[^/\\]*/[gip\d]*)*+"

PROGRAMS = by_name(
    {
        ": true false echo pwd cd pushd popd exit return break continue wait sleep seq expr tr": Program(None),
        "basename dirname realpath readlink stat df which type whoami id uname nproc ps printenv": Program(None),
        "printf test [": Program(None, more="-v"),
        "date": Program(None, valued="-d -I?", reads="-f --file", more="-s --set"),
        "set": Program(None, valued="-o", more="-a -k"),
        "ls": Program("list", valued="-I --ignore"),
        "du": Program("list", valued="--exclude -d --max-depth"),
        "tree": Program("list", valued="-L -I -P", writes="-o", more="-R"),
        "cat tac nl rev wc od hexdump strings cmp comm paste column fold expand": Program(),
        "base64": Program(valued="-w -b", writes="-o --output"),
        "md5sum sha1sum sha256sum sha512sum shasum cksum": Program(),
        "head tail": Program(valued="-n -c"),
        "cut": Program(valued="-d -f -c -b"),
        "file": Program(reads="-f", more="-C --compile"),
        "diff": Program(valued="-U -x --exclude", recursive="-r --recursive"),
        "sort": Program(valued="-k -t", writes="-o --output", more="--compress-program --files0-from"),
        "uniq": Program(valued="-f -s -w --skip-fields --skip-chars --check-chars", target=True),
        "xxd": Program(valued="-c -g -l -n -o -s", target=True),
        "grep egrep fgrep": Program(
            valued=f"{_SEARCH} --include --exclude --exclude-dir -d --directories -D",
            reads="-f --file",
            script="-e --regexp -f --file",
            recursive="-r -R --recursive --dereference-recursive -d --directories",
        ),
        "rg": Program(
            valued=f"{_SEARCH} {_RG} --color --sort --max-filesize",
            reads="-f --file",
            script="-e --regexp -f --file --files",
            recursive="-u -. --hidden",
            more="--pre --hostname-bin",
        ),
        "sed gsed": Program(
            valued="-e --expression -i? -I?",
            reads="-f --file",
            script="-e --expression -f --file",
            simple_script=_SED,
            in_place="-i -I --in-place",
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
        "jq": Program(valued="--arg --argjson --indent", reads="-f --from-file", script="-f --from-file"),
        "tee": Program("write"),
        "touch": Program("write", valued="-d --date -t -r --reference"),
        "mkdir": Program("write", valued="-m --mode"),
        "truncate shred": Program("delete", valued="-s --size -n -r"),
        "chmod chown chgrp": Program("write", script="--reference -x -w -r"),
        "rm unlink": Program("delete"),
        "rmdir": Program("move"),
        "cp": Program(writes=_TARGET, target=True, recursive="-r -R -a --recursive --archive"),
        "install": Program(valued="-m -o -g", writes=_TARGET, target=True, in_place="-d", more="--strip-program"),
        "mv": Program("move", writes=_TARGET, target=True),
    }
)

PARTLY_KNOWN = by_name(
    {
        "source . less more bat": Program(),
        "curl": Program(
            None, "-X -H -d -F -u", reads="-T --upload-file -K --config", writes="-o --output --output-dir"
        ),
        "wget": Program(None, reads="--post-file", writes="-O --output-document -P --directory-prefix"),
        "ln": Program("mention", writes=_TARGET, target=True),
        "perl": Program("mention", valued="-e -E -I -M? -m? -i?", in_place="-i"),
        "rsync": Program("mention", valued="-e --exclude --include", target=True),
        "tar": Program("mention", valued="--exclude"),
        "unzip": Program("mention", writes="-d"),
        "export unset read local declare kill pgrep pkill": Program(None),
    }
)
"""These touch what the table says, and may do anything else too."""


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

PUBLISHING = by_name(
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
    "--context -H -R --repo -f -pl --tag --access --loglevel"
)
"""Options with a value that may come before a subcommand."""

KILLS_BY_NAME = ("pkill", "killall", "killall5", "skill")
FINDS_BY_NAME = ("pgrep", "pidof", "ps")

SUBCOMMAND_WORDS = by_name(
    {
        "git npm pnpm yarn bun cargo go uv pip pip3 poetry make docker podman kubectl helm dotnet mvn gradle": 2,
        "brew apt apt-get conda bundle gem deno npx uvx twine terraform systemctl sudo python python3": 2,
        "gh glab aws gcloud npm:run pnpm:run yarn:run bun:run uv:run uv:pip poetry:run bundle:exec": 3,
        "docker:compose git:stash git:remote git:config python:-m python3:-m": 3,
    }
)
"""How many leading words say what a command is. The answer "always" keeps those."""
