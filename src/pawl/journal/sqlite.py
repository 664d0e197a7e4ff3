"""Sessions in one SQLite file, which many processes share. Each session has one owner at a time."""

import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pawl.core.entries import Compacted, Entry, Redone, Settled, Stopped, Undone
from pawl.core.errors import JournalError, SessionNotFound
from pawl.core.messages import Prompt
from pawl.journal.codec import as_text, decode, encode, new_id, title_from
from pawl.journal.database import checkpoint_if_due, connect, explain
from pawl.journal.lock import Lock
from pawl.ports import SessionInfo

COLUMNS = "id, directory, title, created, updated, parent"


class SqliteStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = (folder / "journal.db").resolve()  # The log lies beside a link's target.
        with self._errors():
            self._db = connect(self.path)

    def create(
        self, directory: str, *, title: str = "", parent: str | None = None, entries: Iterable[Entry] = (), id: str = ""
    ) -> "SqliteJournal":
        id, now = id or new_id(), time.time()
        with self._errors(), Lock(self.folder, id).until_error() as lock, self._transaction():
            if self._db.execute("SELECT 1 FROM sessions WHERE id = ?", (id,)).fetchone():
                raise JournalError(f"Session {id} is stored already. Delete it first with `pawl session delete {id}`.")
            insert = f"INSERT INTO sessions ({COLUMNS}) VALUES (?, ?, ?, ?, ?, ?)"
            row = (id, as_text(directory), as_text(title), now, now, parent)
            number = self._db.execute(insert, row).lastrowid or 0
            for entry in entries:
                self._insert(number, entry)
        checkpoint_if_due(self._db, self.path)
        return SqliteJournal(self, id, number, lock)

    def open(self, id: str) -> "SqliteJournal":
        self._number(id)
        with self._errors(), Lock(self.folder, id).until_error() as lock:
            return SqliteJournal(self, id, self._number(id), lock)  # Again: it may have been deleted meanwhile.

    def info(self, id: str) -> SessionInfo:
        return self._select("WHERE number = ?", self._number(id))[0]

    def entries(self, id: str, *, recent: bool = False) -> list[Entry]:
        start = "(SELECT start FROM sessions WHERE number = :number)" if recent else "0"
        query = f"SELECT body FROM entries WHERE session = :number AND number >= {start} ORDER BY number"
        with self._errors():
            return decode(id, [body for (body,) in self._db.execute(query, {"number": self._number(id)})])

    def sessions(
        self, directory: str | None = None, *, parent: str | None = None, limit: int | None = None
    ) -> list[SessionInfo]:
        place = () if directory is None else (as_text(directory),)
        where = f"WHERE parent IS ?{' AND directory = ?' * len(place)} ORDER BY updated DESC LIMIT ?"
        return self._select(where, parent, *place, -1 if limit is None else limit)

    def rename(self, id: str, title: str) -> None:
        with self._errors():
            self._db.execute("UPDATE sessions SET title = ? WHERE number = ?", (as_text(title), self._number(id)))

    def delete(self, id: str) -> None:
        journal = self.open(id)
        try:
            for child in self.sessions(parent=id):
                self.delete(child.id)
            with self._errors():
                with self._transaction():
                    self._db.execute("DELETE FROM entries WHERE session = ?", (journal.number,))
                    self._db.execute("DELETE FROM sessions WHERE number = ?", (journal.number,))
                self._db.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE);")
        finally:
            journal.close()

    def discard_if_empty(self, id: str) -> None:
        used = "SELECT 1 FROM entries WHERE session = sessions.number"
        with suppress(sqlite3.Error):
            self._db.execute(f"DELETE FROM sessions WHERE id = ? AND NOT EXISTS ({used})", (id,))

    def close(self) -> None:
        self._db.close()

    def append(self, session: int, entry: Entry, durable: bool) -> None:
        try:
            if durable:
                self._db.execute("PRAGMA synchronous = FULL")
            try:
                if isinstance(entry, Prompt | Stopped | Compacted | Undone | Redone):
                    with self._transaction():
                        self._insert(session, entry)
                else:
                    self._insert(session, entry)
            finally:
                if durable:
                    self._db.execute("PRAGMA synchronous = NORMAL")
        except sqlite3.Error as error:
            raise explain(error, self.path) from None
        if isinstance(entry, Settled | Stopped):
            checkpoint_if_due(self._db, self.path)

    def _insert(self, session: int, entry: Entry) -> None:
        execute = self._db.execute
        number = execute("INSERT INTO entries (session, body) VALUES (?, ?)", (session, encode(entry))).lastrowid
        if isinstance(entry, Prompt | Stopped):
            title = title_from(entry.text) if isinstance(entry, Prompt) else ""
            update = "UPDATE sessions SET updated = ?, title = coalesce(nullif(title, ''), ?) WHERE number = ?"
            execute(update, (time.time(), title, session))
        elif isinstance(entry, Compacted | Undone | Redone):
            start = number if isinstance(entry, Compacted) else 0
            execute("UPDATE sessions SET start = ? WHERE number = ?", (start, session))

    def _number(self, id: str) -> int:
        with self._errors():
            row = self._db.execute("SELECT number FROM sessions WHERE id = ?", (as_text(id),)).fetchone()
        if row is None:
            raise SessionNotFound(f"There is no session {id}. `pawl session list --all` shows those that there are.")
        return int(row[0])

    def _select(self, where: str, *values: object) -> list[SessionInfo]:
        with self._errors():
            return [SessionInfo(*row) for row in self._db.execute(f"SELECT {COLUMNS} FROM sessions {where}", values)]

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")  # A deferred one would fail at once, not wait, on meeting a writer.
            yield

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise explain(error, self.path) from None


class SqliteJournal:
    def __init__(self, store: SqliteStore, id: str, number: int, lock: Lock) -> None:
        self._store, self.id, self.number, self._lock = store, id, number, lock

    def append(self, entry: Entry, *, durable: bool = False) -> None:
        if not self._lock.held:
            raise JournalError(f"Session {self.id} is closed. Open it again to go on with it.")
        self._store.append(self.number, entry, durable)

    def entries(self) -> list[Entry]:
        return self._store.entries(self.id)

    def recent(self) -> list[Entry]:
        return self._store.entries(self.id, recent=True)

    def close(self) -> None:
        self._lock.release()
