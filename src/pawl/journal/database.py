"""Opens the journal's file, and brings it to the present format."""

import os
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

from pawl.core.errors import JournalError

BUSY_TIMEOUT = 30.0
LOG_LIMIT = 4 * 1024 * 1024  # Bytes of write-ahead log, past which it is moved into the file.
SETTINGS = f"""
    PRAGMA synchronous = NORMAL;
    PRAGMA fullfsync = ON;
    PRAGMA cache_size = -512;  -- The history is in memory already, so a large cache would only hold it twice.
    PRAGMA wal_autocheckpoint = 0;  -- See `checkpoint_if_due`.
    PRAGMA journal_size_limit = {LOG_LIMIT};
"""
NETWORK_FILE_SYSTEMS = ("nfs", "cifs", "smb", "9p", "afs", "ceph", "lustre", "gpfs", "fuse.sshfs", "fuse.gluster")

# Format N is what the first N of these make.
MIGRATIONS = (
    (
        """CREATE TABLE sessions (
            number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, directory TEXT NOT NULL,
            title TEXT NOT NULL, created REAL NOT NULL, updated REAL NOT NULL, parent TEXT,
            start INTEGER NOT NULL DEFAULT 0  -- the first entry that opening the session needs
        )""",
        "CREATE INDEX sessions_by_place ON sessions (parent, directory, updated)",
        "CREATE TABLE entries (number INTEGER PRIMARY KEY, session INTEGER NOT NULL, body BLOB NOT NULL)",
        "CREATE INDEX entries_by_session ON entries (session)",
    ),
)


def connect(path: Path) -> sqlite3.Connection:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Made here, because SQLite would let others read it. Never opened if it exists: closing any handle on a file
    # drops all of this process's locks on it, SQLite's among them.
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
    db = sqlite3.connect(path, timeout=BUSY_TIMEOUT, isolation_level=None)
    try:
        db.executescript(SETTINGS)
        if _format(db) != len(MIGRATIONS):
            _migrate(db, path)
    except BaseException:
        db.close()
        raise
    return db


def checkpoint_if_due(db: sqlite3.Connection, path: Path) -> None:
    """Moves a long log into the file, while nobody can write.

    Before SQLite 3.51.3, a checkpoint that begins just as another process commits can corrupt the file
    (https://sqlite.org/wal.html#walresetbug), and SQLite's automatic ones let others commit.
    """
    with suppress(OSError, sqlite3.Error):  # There is no log, or no room. What it holds is safe where it is.
        if os.path.getsize(f"{path}-wal") > LOG_LIMIT:
            with closing(connect(path)) as mover, db:
                db.execute("BEGIN IMMEDIATE")
                mover.execute("PRAGMA wal_checkpoint(PASSIVE)")


def _format(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def _migrate(db: sqlite3.Connection, path: Path) -> None:
    if _format(db) == 0:
        _choose_modes(db, path)
    with db:
        db.execute("BEGIN IMMEDIATE")  # Before the format is read again: another process may be here too.
        if (found := _format(db)) > len(MIGRATIONS):
            raise JournalError(
                f"{path} was written by a newer pawl (format {found}; this one reads up to {len(MIGRATIONS)}). "
                "Upgrade pawl."
            )
        for migration in MIGRATIONS[found:]:
            for statement in migration:
                db.execute(statement)
        db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


def _choose_modes(db: sqlite3.Connection, path: Path) -> None:
    # WAL needs memory that all the processes share, which two machines on one home folder do not have.
    mode = "DELETE" if _file_system(path).startswith(NETWORK_FILE_SYSTEMS) else "WAL"
    deadline = time.monotonic() + BUSY_TIMEOUT
    while True:
        try:
            db.executescript(f"PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = {mode};")
            return
        except sqlite3.OperationalError as error:  # SQLite does not wait for this lock by itself.
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _file_system(path: Path) -> str:
    try:
        mounts = [line.split() for line in Path("/proc/self/mounts").read_text(errors="replace").splitlines()]
    except OSError:
        return ""
    real = path.resolve()
    # A later mount covers an earlier.
    kinds = {Path(point.replace("\\040", " ")): kind for _, point, kind, *_ in mounts}
    return next((kinds[folder] for folder in real.parents if folder in kinds), "")


def explain(error: sqlite3.Error | OSError, path: Path) -> JournalError:
    code = getattr(error, "sqlite_errorname", "")
    if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        remedy = "Move it away to start a new one; `sqlite3 FILE .recover` can save most of it."
    elif code.startswith("SQLITE_BUSY"):
        remedy = "Another program has it locked. Close that program, and continue the session."
    else:
        remedy = "Check that its disk has room and that you may write there, and continue the session."
    return JournalError(f"The journal {path} cannot be used: {error}. {remedy}")
