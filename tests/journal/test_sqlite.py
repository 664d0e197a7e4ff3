import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from pawl.core.entries import Settled
from pawl.core.errors import JournalError, SessionBusy, SessionNotFound
from pawl.core.messages import Note, Prompt
from pawl.journal import database
from pawl.journal.sqlite import SqliteStore

WRITER = """
import itertools, sys
from pathlib import Path
from pawl.core.messages import Note
from pawl.journal.sqlite import SqliteStore
journal = SqliteStore(Path(sys.argv[1])).create("/project")
print(journal.id, flush=True)
for n in itertools.islice(itertools.count(), int(sys.argv[2])):
    journal.append(Note(str(n) * 200), durable=n % 10 == 0)
    print(n, flush=True)
"""


@pytest.fixture
def store(tmp_path):
    with closing(SqliteStore(tmp_path / "data")) as store:
        yield store


def writer(folder, entries):
    return subprocess.Popen([sys.executable, "-c", WRITER, folder, str(entries)], stdout=subprocess.PIPE, text=True)


def test_ten_processes_share_a_new_journal_and_a_kill_costs_no_finished_write(tmp_path):
    writers = [writer(tmp_path, 10**9 if n < 4 else 200) for n in range(10)]
    ids = [process.stdout.readline().strip() for process in writers]
    for process in writers[:4]:
        for _ in range(20):
            process.stdout.readline()
        process.send_signal(signal.SIGKILL)
    confirmed = [[19, *map(int, process.communicate()[0].split())][-1] + 1 for process in writers]
    assert [process.returncode for process in writers] == [-9] * 4 + [0] * 6
    store = SqliteStore(tmp_path)
    for id, count in zip(ids, confirmed, strict=True):
        assert store.open(id).entries()[:count] == [Note(str(n) * 200) for n in range(count)]


def test_a_session_is_busy_until_its_owner_dies(store):
    owner = writer(store.folder, 10**9)
    id = owner.stdout.readline().strip()
    for attempt in (store.open, store.delete):
        with pytest.raises(SessionBusy, match="another pawl"):
            attempt(id)
    assert store.info(id).directory == "/project"
    owner.kill()
    owner.communicate()
    store.open(id).close()


def test_a_full_disk_is_a_clear_error_and_loses_nothing(store):
    journal = store.create("/project")
    journal.append(Prompt("Keep me."))
    store._db.execute("PRAGMA max_page_count = 1")
    with pytest.raises(JournalError, match=r"disk is full.*has room"):
        journal.append(Prompt("x" * 100_000))
    store._db.execute("PRAGMA max_page_count = 100000")
    journal.append(Note("Later."))
    assert journal.entries() == [Prompt("Keep me."), Note("Later.")]


def test_deleting_gives_the_space_back_and_takes_the_children(store):
    def size():
        return sum(path.stat().st_size for path in store.folder.glob("journal.db*"))

    with closing(store.create("/project", entries=[Note("x" * 50_000)] * 100)) as journal:
        store.create("/project", parent=journal.id).close()
    assert size() > 5_000_000
    store.delete(journal.id)
    assert size() < 200_000
    assert store.sessions() == store.sessions(parent=journal.id) == []
    with pytest.raises(SessionNotFound, match="session list"):
        store.open(journal.id)


def test_only_the_owner_can_read_it(store):
    store.create("/project").append(Prompt("Private."))
    assert {path.stat().st_mode & 0o077 for path in (store.folder, *store.folder.rglob("*"))} == {0}


def test_a_newer_format_and_a_damaged_file_are_named_and_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "journal.db")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(JournalError, match="newer pawl"):
        SqliteStore(tmp_path)
    (tmp_path / "journal.db").write_bytes(noise := os.urandom(8192))
    with pytest.raises(JournalError, match="Move it away"):
        SqliteStore(tmp_path)
    assert (tmp_path / "journal.db").read_bytes() == noise


def test_a_network_home_gets_no_write_ahead_log(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "NETWORK_FILE_SYSTEMS", (database._file_system(tmp_path),))
    SqliteStore(tmp_path).create("/project").append(Prompt("Hello."))
    assert not (tmp_path / "journal.db-wal").exists()


def test_the_log_stays_short_and_is_moved_only_while_nobody_can_write(store, monkeypatch):
    def try_to_write(statement):
        if "wal_checkpoint(" in statement:
            with closing(sqlite3.connect(store.path, timeout=0)) as other:
                try:
                    other.execute("BEGIN IMMEDIATE")
                    writable.append(True)
                except sqlite3.OperationalError:
                    writable.append(False)

    def traced(path):
        (db := connect(path)).set_trace_callback(try_to_write)
        return db

    writable, connect, journal = [], database.connect, store.create("/project")
    monkeypatch.setattr(database, "connect", traced)
    for step in range(100):
        journal.append(Note("x" * 200_000))
        journal.append(Settled(step))
        assert os.path.getsize(f"{store.path}-wal") < database.LOG_LIMIT + 300_000
    assert set(writable) == {False}
    assert store._db.execute("PRAGMA wal_autocheckpoint").fetchone() == (0,)
    assert len(journal.entries()) == 200


def test_the_log_of_a_linked_journal_stays_short(tmp_path):
    SqliteStore(tmp_path / "other disk").close()
    (tmp_path / "journal.db").symlink_to("other disk/journal.db")
    with closing(SqliteStore(tmp_path)) as store, closing(store.create("/project")) as journal:
        for step in range(3):
            journal.append(Note("x" * database.LOG_LIMIT))
            journal.append(Settled(step))
        assert os.path.getsize(tmp_path / "other disk/journal.db-wal") < 2 * database.LOG_LIMIT
