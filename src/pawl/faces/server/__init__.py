"""`pawl serve`: the part of opencode's HTTP API that its clients use."""

import os

USERNAME = "opencode"  # What its clients send unless they are told another.
CREDENTIALS = [f"{owner}_SERVER_{what}" for owner in ("PAWL", "OPENCODE") for what in ("USERNAME", "PASSWORD")]


def credential(what: str) -> str | None:
    """The "USERNAME" or the "PASSWORD" that the environment gives, if any."""
    return next((os.environ[name] for name in CREDENTIALS if name.endswith(what) and os.environ.get(name)), None)
