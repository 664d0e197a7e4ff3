"""Sessions in Postgres, which many machines share.

No machine can tell whether another is dead or only slow. So opening a session always succeeds, and raises its epoch,
and each write names the epoch that it expects: the former owner's next write fails. Every write is one statement, so a
process that is paused never holds a lock that its successor needs.
"""

import time
from collections.abc import Iterable, Mapping
from typing import Any, LiteralString

import psycopg
from psycopg.conninfo import conninfo_to_dict

from pawl.core.entries import Compacted, Entry, Redone, Stopped, Undone
from pawl.core.errors import JournalError, SessionBusy, SessionNotFound
from pawl.core.messages import Prompt
from pawl.journal.codec import as_text, decode, encode, new_id, title_from
from pawl.ports import SessionInfo

COLUMNS = "id, directory, title, created, updated, parent"
DEFAULTS = {
    "application_name": "pawl",
    "client_encoding": "UTF8",  # Or text comes back as bytes from a database that was made with no locale.
    "connect_timeout": 10,
    "tcp_user_timeout": 30_000,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
}
TABLES = """
CREATE TABLE IF NOT EXISTS pawl_sessions (
    id text PRIMARY KEY, directory text NOT NULL, title text NOT NULL, created float8 NOT NULL,
    updated float8 NOT NULL, parent text, epoch bigint NOT NULL DEFAULT 1,
    start integer NOT NULL DEFAULT 0  -- the first entry that opening the session needs
);
CREATE INDEX IF NOT EXISTS pawl_sessions_by_parent ON pawl_sessions (parent);
CREATE TABLE IF NOT EXISTS pawl_entries (
    session text REFERENCES pawl_sessions ON DELETE CASCADE, number integer, body bytea NOT NULL,
    PRIMARY KEY (session, number)
);
"""
# The lock makes a takeover wait for a write that is under way, so the successor reads all that will ever be written.
OWNER = "WITH owner AS (SELECT FROM pawl_sessions WHERE id = %(owner)s AND epoch = %(epoch)s FOR SHARE) "
APPEND = "INSERT INTO pawl_entries SELECT %(id)s, %(number)s, %(body)s FROM owner"
SYNC = " RETURNING set_config('synchronous_commit', %(sync)s, true)"

Rows = list[tuple[Any, ...]]


class Database:
    """One connection, made again when it has been lost."""

    def __init__(self, url: str) -> None:
        try:
            self._settings: dict[str, Any] = DEFAULTS | conninfo_to_dict(url)
        except psycopg.Error:  # Its message would quote the password.
            raise JournalError("That is no address of a Postgres. Give one like postgresql://USER@HOST/NAME.") from None
        self._connection: psycopg.Connection | None = None
        self.generation = 0  # Counts the connections that have ended.

    def run(self, query: LiteralString, values: Mapping[str, object] | None = None) -> Rows:
        try:
            cursor = self._connected().execute(query, values, binary=values is not None)
            return cursor.fetchall() if cursor.description else []
        except psycopg.Error as error:
            self.close()
            cause = str(error).partition("\n")[0]
            remedy = "Check that it is up, and the address, the password and the user's rights."
            raise JournalError(f"Postgres cannot be used: {cause}. {remedy}") from None

    def prepare(self, last_table: str, tables: LiteralString) -> None:
        """Makes the tables, unless they are there: even then `CREATE INDEX` would wait for every writer."""
        if self.run("SELECT to_regclass(%(name)s) IS NULL", {"name": last_table})[0][0]:
            self.run("SELECT pg_advisory_xact_lock(hashtext('pawl'));" + tables)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None
        self.generation += 1

    def _connected(self) -> psycopg.Connection:
        if self._connection is None:
            self._connection = psycopg.connect(autocommit=True, **self._settings)
            self._connection.execute("SET statement_timeout = '120s'")
        return self._connection


class Lease:
    """The right to write a session, and the children that its owner opens. Once lost it never comes back."""

    def __init__(self, db: Database, owner: str, epoch: int) -> None:
        self._db, self._generation, self._owner, self._epoch = db, db.generation, owner, epoch
        self.lost = ""

    def write(self, query: LiteralString, values: Mapping[str, object], db: Database | None = None) -> Rows:
        """Runs a statement that selects from `owner` and returns a row, or fails if the lease is lost."""
        # A server that crashed has forgotten the last entries that were not durable, and would be left with a gap.
        if self._generation != self._db.generation:
            self.lose("The connection to Postgres was lost.")
        if not self.lost:
            try:
                if rows := (db or self._db).run(OWNER + query, {**values, "owner": self._owner, "epoch": self._epoch}):
                    return rows
                self.lose("Another pawl has taken it over.")
            except JournalError as error:
                self.lose(str(error))
        raise JournalError(f"Session {self._owner} cannot be written from here. {self.lost}")

    def lose(self, why: str) -> None:
        self.lost = self.lost or why


class PostgresStore:
    def __init__(self, url: str) -> None:
        self.db = Database(url)
        self.db.prepare("pawl_entries", TABLES)
        self.held: dict[str, PostgresJournal] = {}

    def create(
        self, directory: str, *, title: str = "", parent: str | None = None, entries: Iterable[Entry] = (), id: str = ""
    ) -> "PostgresJournal":
        id = id or new_id()
        insert = (
            f"INSERT INTO pawl_sessions ({COLUMNS}) VALUES (%(id)s, %(directory)s, %(title)s, %(now)s, %(now)s, "
            "%(parent)s) ON CONFLICT DO NOTHING RETURNING epoch"
        )
        values = {"id": id, "directory": _text(directory), "title": _text(title), "now": time.time(), "parent": parent}
        if not self.db.run(insert, values):
            raise JournalError(f"Session {id} is stored already.")
        journal = self._hold(id, parent, epoch=1, length=0)
        for entry in entries:
            journal.append(entry)
        return journal

    def open(self, id: str) -> "PostgresJournal":
        """Takes the session over from any other store that has it open."""
        if id in self.held:
            raise SessionBusy(f"Session {id} is open already.")
        parent, epoch = self._one("UPDATE pawl_sessions SET epoch = epoch + 1 WHERE id = %(id)s", "parent, epoch", id)
        [(length,)] = self.db.run("SELECT count(*) FROM pawl_entries WHERE session = %(id)s", {"id": id})
        return self._hold(id, parent, epoch, length)

    def info(self, id: str) -> SessionInfo:
        rows = self.db.run(f"SELECT {COLUMNS} FROM pawl_sessions WHERE id = %(id)s", {"id": _text(id)})
        return SessionInfo(*_found(rows, id))

    def entries(self, id: str, *, recent: bool = False) -> list[Entry]:
        query = (
            "SELECT body FROM pawl_sessions LEFT JOIN pawl_entries ON session = id "
            "AND (number >= start OR NOT %(recent)s) WHERE id = %(id)s ORDER BY number"
        )
        _found(rows := self.db.run(query, {"id": _text(id), "recent": recent}), id)
        return decode(id, [body for (body,) in rows if body])

    def sessions(
        self, directory: str | None = None, *, parent: str | None = None, limit: int | None = None
    ) -> list[SessionInfo]:
        family = "parent IS NULL" if parent is None else "parent = %(parent)s"
        place = "true" if directory is None else "directory = %(directory)s"
        query = f"SELECT {COLUMNS} FROM pawl_sessions WHERE {family} AND {place} ORDER BY updated DESC LIMIT %(limit)s"
        values = {"parent": parent, "directory": _text(directory or ""), "limit": limit}
        return [SessionInfo(*row) for row in self.db.run(query, values)]

    def rename(self, id: str, title: str) -> None:
        self._one("UPDATE pawl_sessions SET title = %(title)s WHERE id = %(id)s", "id", id, title=_text(title))

    def delete(self, id: str) -> None:
        self.open(id).close()
        for child in self.sessions(parent=id):
            self.delete(child.id)
        self.db.run("DELETE FROM pawl_sessions WHERE id = %(id)s", {"id": id})

    def discard_if_empty(self, id: str) -> None:
        used = "SELECT FROM pawl_entries WHERE session = id"
        self.db.run(f"DELETE FROM pawl_sessions WHERE id = %(id)s AND NOT EXISTS ({used})", {"id": id})

    def close(self) -> None:
        self.db.close()

    def _hold(self, id: str, parent: str | None, epoch: int, length: int) -> "PostgresJournal":
        # A child writes under its parent's lease, so a takeover stops the subagents too.
        lease = self.held[parent].lease if parent in self.held else Lease(self.db, id, epoch)
        self.held[id] = PostgresJournal(self, id, lease, length)
        return self.held[id]

    def _one(self, update: LiteralString, columns: LiteralString, id: str, **values: object) -> tuple[Any, ...]:
        return _found(self.db.run(f"{update} RETURNING {columns}", {"id": _text(id), **values}), id)


class PostgresJournal:
    def __init__(self, store: PostgresStore, id: str, lease: Lease, length: int) -> None:
        self._store, self.id, self.lease, self._length = store, id, lease, length

    def append(self, entry: Entry, *, durable: bool = False) -> None:
        if self._store.held.get(self.id) is not self:
            raise JournalError(f"Session {self.id} is closed. Open it again to go on with it.")
        values = {"id": self.id, "number": self._length, "body": encode(entry), "sync": "on" if durable else "off"}
        listing: LiteralString = ""
        if isinstance(entry, Prompt | Stopped):
            title = title_from(entry.text) if isinstance(entry, Prompt) else ""
            listing = "updated = %(now)s, title = coalesce(nullif(title, ''), %(title)s)"
            values |= {"now": time.time(), "title": _text(title)}
        elif isinstance(entry, Compacted | Undone | Redone):
            listing = "start = %(number)s" if isinstance(entry, Compacted) else "start = 0"
        update = listing and f", listed AS (UPDATE pawl_sessions SET {listing} FROM owner WHERE id = %(id)s) "
        self.lease.write(update + APPEND + SYNC, values)
        self._length += 1

    def entries(self) -> list[Entry]:
        return self._store.entries(self.id)

    def recent(self) -> list[Entry]:
        return self._store.entries(self.id, recent=True)

    def close(self) -> None:
        if self._store.held.get(self.id) is self:
            del self._store.held[self.id]


def _found(rows: Rows, id: str) -> tuple[Any, ...]:
    if not rows:
        raise SessionNotFound(f"There is no session {id} in this Postgres.")
    return rows[0]


def _text(name: str) -> str:
    """Postgres takes no NUL in text either."""
    return as_text(name).replace("\0", "")
