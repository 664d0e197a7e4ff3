"""The files that are dangerous to read or change. The rules, the sandbox and search all go by these lists."""

from fnmatch import fnmatchcase

SECRET_NAMES = (".env", ".env.*", "*.env")
PUBLIC_NAMES = ("*.example", "*.sample", "*.template", "*.dist")

HOME_CREDENTIALS = (".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker/config.json", ".netrc", ".git-credentials")
"""Files and folders, relative to the home folder."""

PROJECT_POWERS = (".git/hooks", ".git/config", ".pawl", "pawl.json", "pawl.jsonc")
"""Files and folders, relative to the project, whose content decides what runs later outside the sandbox."""


def is_secret(name: str) -> bool:
    """Whether a file of this name usually holds credentials."""
    return any(fnmatchcase(name, p) for p in SECRET_NAMES) and not any(fnmatchcase(name, p) for p in PUBLIC_NAMES)
