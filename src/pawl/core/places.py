"""The files that are dangerous to read or change. The rules, the sandbox and search all go by these lists."""

import re
from fnmatch import translate
from functools import cache

SECRET_NAMES = (
    ".env",
    ".env.*",
    "*.env",
    ".dev.vars",
    ".netrc",
    ".git-credentials",
    ".pgpass",
    "id_rsa",
    "id_ecdsa",
    "id_ed25519",
)
"""Not `*.pem` or `*.key`: most of those are test fixtures and CA bundles, which ordinary work must read."""

PUBLIC_NAMES = (
    "*.example",
    "*.example.*",
    "example.env",
    "*.sample",
    "sample.env",
    "*.template",
    "*.tpl",
    "*.dist",
    "*.defaults",
    "*.schema",
    "*.d.ts",
)

DATABASE_NAMES = ("*.db", "*.db3", "*.sqlite", "*.sqlite3", "*.duckdb", "*.rdb", "*.mdb", "pg_version", "ibdata1")

HOME_CREDENTIALS = (
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".oci",
    ".docker/config.json",
    ".netrc",
    ".git-credentials",
    ".pgpass",
    ".my.cnf",
    ".pypirc",
    ".vault-token",
    ".password-store",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".gem/credentials",
    ".terraform.d/credentials.tfrc.json",
    ".cache/huggingface/token",
    ".cache/huggingface/stored_tokens",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".config/gcloud",
    ".config/gh",
    ".config/git/credentials",
    ".config/github-copilot",
    ".config/glab-cli",
    ".config/op",
    ".config/rclone",
    ".config/sops",
    ".config/chromium",
    ".config/google-chrome",
    ".mozilla",
    ".local/share/keyrings",
    ".local/share/opencode/auth.json",
    "Library/Keychains",
)
"""Files and folders, relative to the home folder."""

HOME_REGISTRY_SETTINGS = (
    ".npmrc",
    ".yarnrc.yml",
    ".m2/settings.xml",
    ".gradle/gradle.properties",
    ".config/pip/pip.conf",
)
"""These may hold tokens, but installs fail without them. So the rules guard them, and the sandbox does not."""

HOME_TOOLCHAINS = (
    ".asdf",
    ".bun",
    ".cabal",
    ".cache",
    ".cargo",
    ".conda",
    ".deno",
    ".dotnet",
    ".gem",
    ".ghcup",
    ".gradle",
    ".ivy2",
    ".julia",
    ".local/bin",
    ".local/include",
    ".local/lib",
    ".local/pipx",
    ".local/share/fnm",
    ".local/share/mise",
    ".local/share/pipx",
    ".local/share/pnpm",
    ".local/share/uv",
    ".local/share/virtualenvs",
    ".m2",
    ".nix-profile",
    ".npm",
    ".nuget/packages",
    ".nvm",
    ".opam",
    ".pub-cache",
    ".pyenv",
    ".rbenv",
    ".rustup",
    ".rvm",
    ".sdkman",
    ".stack",
    ".virtualenvs",
    ".volta",
    ".yarn",
    "anaconda3",
    "go/bin",
    "go/pkg",
    "micromamba",
    "miniconda3",
    "miniforge3",
    "Library/Caches",
    "Library/Developer",
    "Library/Python",
    ".gitconfig",
    ".config/git",
)
"""Installed packages and their settings, relative to the home folder. They are open to reading."""

SYSTEM_FOLDERS = (
    "/bin",
    "/etc",
    "/gnu",
    "/home/linuxbrew",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix",
    "/opt",
    "/proc",
    "/sbin",
    "/snap",
    "/sys",
    "/usr",
    "/var/cache",
    "/var/lib/apt",
    "/var/lib/dpkg",
    "/var/log",
    "/Applications",
    "/Library",
    "/System/Library",
)

TEMPORARY_FOLDERS = ("/tmp", "/var/tmp", "/dev/shm")

PACKAGE_FOLDERS = ("site-packages", "dist-packages", "node_modules")
"""Wherever a folder of this name is, it holds installed packages."""

BUILD_FOLDERS = (
    *PACKAGE_FOLDERS,
    "__pycache__",
    "_build",
    "build",
    "dist",
    "target",
    "vendor",
    "venv",
    ".build",
    ".cache",
    ".gradle",
    ".hypothesis",
    ".mypy_cache",
    ".next",
    ".nox",
    ".nuxt",
    ".terraform",
    ".tox",
    ".venv",
)
"""A build or an install makes these again, with any clone or database that lies deep inside them."""

PROJECT_POWERS = (".pawl", "pawl.json", "pawl.jsonc")
"""Files and folders, relative to the project, whose content decides what runs later outside the sandbox."""

GIT_POWERS = ("hooks", "config", "config.worktree", "commondir", "gitdir")
"""As `PROJECT_POWERS`, relative to a Git folder."""

TRACKED_HOOKS = (".husky", ".githooks")
"""Hooks that a checkout must be able to change. So the rules guard them, and the sandbox does not."""

HOME_POWERS = (
    ".gitconfig",
    ".config/git",
    ".bashrc",
    ".bash_profile",
    ".profile",
    ".zshenv",
    ".zshrc",
    ".zprofile",
    ".config/fish",
    ".config/autostart",
    ".config/systemd",
    "Library/LaunchAgents",
)
"""As `PROJECT_POWERS`, relative to the home folder."""


def within(path: str, folder: str) -> bool:
    """Whether `path` is `folder`, or lies in it. Either may end in a slash."""
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def is_secret(name: str) -> bool:
    """Whether a file of this name usually holds credentials."""
    return bool(_any_of(SECRET_NAMES).match(name)) and not _any_of(PUBLIC_NAMES).match(name)


def is_database(name: str) -> bool:
    return bool(_any_of(DATABASE_NAMES).match(name))


@cache
def _any_of(patterns: tuple[str, ...]) -> re.Pattern[str]:
    # On macOS, `.ENV` opens `.env`.
    return re.compile("|".join(map(translate, patterns)), re.IGNORECASE)
