"""Entries as stored bytes, and the ids and titles of sessions."""

import os
import time
from functools import cache

import msgspec

from pawl.core.entries import Entry
from pawl.core.errors import JournalError

TITLE_LENGTH = 80

encode = msgspec.json.Encoder().encode


@cache
def _decoder() -> "msgspec.json.Decoder[Entry]":
    return msgspec.json.Decoder(Entry)


def decode(session: str, rows: list[bytes]) -> list[Entry]:
    try:
        return list(map(_decoder().decode, rows)) if rows else []
    except msgspec.DecodeError as error:
        cause = "It is damaged, or was written by a newer pawl"
        raise JournalError(f"Session {session} cannot be read ({error}). {cause}: upgrade, or start anew.") from None


def new_id() -> str:
    """In opencode's form, which its clients sort by: the newest comes first."""
    return f"ses_{~(time.time_ns() // 1_000_000 * 4096) & (1 << 48) - 1:012x}{os.urandom(7).hex()}"


def title_from(prompt: str) -> str:
    """Its start, on one line."""
    line = " ".join(prompt[: 5 * TITLE_LENGTH].split())
    return line if len(line) <= TITLE_LENGTH else f"{line[: TITLE_LENGTH - 1].rstrip()}…"


def as_text(name: str) -> str:
    """A path or an argument can hold bytes that are not UTF-8, and a database takes none."""
    return os.fsencode(name).decode(errors="backslashreplace")
