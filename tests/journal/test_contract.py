"""What the runtime relies on in any store."""

import os
from contextlib import ExitStack, closing

import pytest

from pawl.core.entries import Compacted, Facts, Started, Stopped, Undone
from pawl.core.errors import JournalError, SessionBusy, SessionNotFound
from pawl.core.messages import Note, Prompt
from pawl.journal.sqlite import SqliteStore
from tests.fleet.cluster import Servers


@pytest.fixture(scope="module")
def postgres():
    with closing(Servers(only="postgres")) as servers:
        yield servers.postgres


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.fleet)])
def connect(request, tmp_path):
    """Each call gives another store on the same sessions, as another process would have."""
    with ExitStack() as stack:
        if request.param == "sqlite":
            yield lambda: stack.enter_context(closing(SqliteStore(tmp_path)))
        else:
            from pawl.journal.postgres import Database, PostgresStore

            url, schema = request.getfixturevalue("postgres"), f"s{os.urandom(6).hex()}"
            stack.enter_context(closing(Database(url))).run(f"CREATE SCHEMA {schema}")
            yield lambda: stack.enter_context(closing(PostgresStore(f"{url}?options=-csearch_path%3D{schema}")))


@pytest.fixture
def store(connect):
    return connect()


def test_entries_come_back_in_order_to_any_reader_and_to_the_next_owner(store, connect):
    entries = [Prompt("A NUL \0 and ☕"), Started("1.0"), Note("x" * 3_000_000), Stopped("done")]
    with closing(store.create("/project", entries=entries[:1])) as journal:
        for entry in entries[1:]:
            journal.append(entry, durable=isinstance(entry, Started))
        assert connect().entries(journal.id) == entries
    with closing(connect().open(journal.id)) as again:
        again.append(Note("More."))
        assert again.entries() == again.recent() == [*entries, Note("More.")]


def test_a_session_opens_from_its_last_compaction_unless_an_undo_follows(store):
    compacted = Compacted((), Facts(), 9, 1)
    journal = store.create("/project", entries=[Prompt("Old."), compacted, Note("New.")])
    assert (journal.recent(), len(journal.entries())) == ([compacted, Note("New.")], 3)
    journal.append(Undone())
    assert journal.recent() == journal.entries()


def test_a_session_never_has_two_writers(store, connect):
    first = store.create("/project")
    with pytest.raises(SessionBusy):
        store.open(first.id)
    try:
        owner = connect().open(first.id)
    except SessionBusy:
        owner = first
    else:
        with pytest.raises(JournalError, match="taken it over"):
            first.append(Started("1.0"), durable=True)
    owner.append(Note("Mine."))
    assert store.entries(first.id) == [Note("Mine.")]


def test_a_closed_session_takes_no_entry(store):
    (journal := store.create("/project")).close()
    with pytest.raises(JournalError, match="closed"):
        journal.append(Note("Late."))


def test_an_id_can_be_chosen_once(store):
    store.create("/project", id="ses_mine").close()
    with pytest.raises(JournalError, match="stored already"):
        store.create("/other", id="ses_mine")
    assert (store.info("ses_mine").directory, store.entries("ses_mine")) == ("/project", [])


def test_sessions_are_listed_by_folder_newest_first_and_named_by_their_first_prompt(store):
    first, second, third = store.create("/a"), store.create("/a", title="Named"), store.create("/b\udcff")
    child = store.create("/a", parent=first.id)
    second.append(Prompt("Not the title"))
    first.append(Prompt("Fix\nthe  test"))
    first.append(Prompt("And more"))
    store.rename(third.id, "Renamed")
    assert [info.title for info in store.sessions("/a")] == ["Fix the test", "Named"]
    assert [info.title for info in store.sessions("/b\udcff")] == ["Renamed"]
    assert [(info.id, info.parent) for info in store.sessions(parent=first.id)] == [(child.id, first.id)]
    assert (len(store.sessions()), len(store.sessions(limit=1))) == (3, 1)
    child.append(Prompt("word " * 100))
    assert store.info(child.id).title == f"{'word ' * 15}word…"


def test_deleting_takes_the_children_and_discarding_only_what_is_empty(store):
    parent, used, empty = (store.create("/project", entries=[Note("x")] * count) for count in (1, 1, 0))
    child = store.create("/project", parent=parent.id)
    with pytest.raises(SessionBusy):
        store.delete(parent.id)
    for journal in (parent, child, used, empty):
        journal.close()
    store.delete(parent.id)
    store.discard_if_empty(used.id)
    store.discard_if_empty(empty.id)
    assert [info.id for info in store.sessions()] == [used.id]
    for ask in (store.open, store.info, store.entries, store.delete, lambda id: store.rename(id, "Name")):
        with pytest.raises(SessionNotFound):
            ask(child.id)


@pytest.mark.fleet
@pytest.mark.parametrize("connect", ["postgres"], indirect=True)
def test_a_takeover_stops_the_children_and_a_lost_connection_stops_all(store, connect):
    parent, other = store.create("/project"), store.create("/project")
    child = store.create("/project", parent=parent.id)
    connect().open(parent.id)
    for journal in (child, store.create("/project", parent=child.id)):
        with pytest.raises(JournalError, match="taken it over"):
            journal.append(Note("Late."))
    with pytest.raises(JournalError):
        store.db.run("SELECT pg_terminate_backend(pg_backend_pid())")
    assert store.entries(other.id) == []
    with pytest.raises(JournalError, match="connection to Postgres was lost"):
        other.append(Note("After a gap, perhaps."))
