"""What a fleet keeps in Postgres beside the journal: the tasks, their files, their results and their cost."""

import asyncio
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import LiteralString

import msgspec
from msgspec import Struct

from pawl.core.errors import JournalError
from pawl.faces.batch.rate_limits import Pauses
from pawl.faces.batch.results import Result
from pawl.faces.batch.tasks import Task
from pawl.journal.postgres import Database, Lease, PostgresStore, Rows

TABLES = """
CREATE TABLE IF NOT EXISTS pawl_batches (
    id text PRIMARY KEY, max_cost float8, auto boolean NOT NULL, cost float8 NOT NULL DEFAULT 0
);
CREATE TABLE IF NOT EXISTS pawl_tasks (
    session text PRIMARY KEY, batch text NOT NULL REFERENCES pawl_batches ON DELETE CASCADE, task bytea NOT NULL,
    base text, left_behind bytea NOT NULL DEFAULT '[]', cost float8 NOT NULL DEFAULT 0,
    result bytea, final boolean NOT NULL DEFAULT false
);
CREATE INDEX IF NOT EXISTS pawl_tasks_by_batch ON pawl_tasks (batch);
CREATE TABLE IF NOT EXISTS pawl_patches (
    session text REFERENCES pawl_tasks ON DELETE CASCADE, number bigserial, patch bytea NOT NULL,
    PRIMARY KEY (session, number)
);
CREATE TABLE IF NOT EXISTS pawl_pauses (provider text PRIMARY KEY, until timestamptz NOT NULL);
"""


class Assignment(Struct, frozen=True):
    """A task, with its batch's settings."""

    task: Task
    batch: str
    max_cost: float | None
    auto: bool


class SavedFiles(Struct, frozen=True):
    """A working copy as it travels: a commit, and the patches to apply in turn."""

    base: str | None
    patches: list[bytes]
    left_behind: list[str]  # Ignored and very large files, which no patch holds.


class FleetDatabase:
    """What may be large goes by a connection and a thread of its own, so that no step or heartbeat waits for it."""

    def __init__(self, url: str) -> None:
        self.store, self._bulk, self._thread = PostgresStore(url), Database(url), ThreadPoolExecutor(1)
        self.store.db.prepare("pawl_pauses", TABLES)

    async def has_batch(self, batch: str) -> bool:
        return bool(await self._run("SELECT 1 FROM pawl_batches WHERE id = %(id)s", {"id": batch}))

    async def open_batch(self, batch: str, max_cost: float | None, auto: bool) -> float | None:
        """Returns the limit that holds. One that was set stays, so that merely attaching cannot lift it."""
        rows = await self._run(
            "INSERT INTO pawl_batches VALUES (%(id)s, %(max_cost)s, %(auto)s) "
            "ON CONFLICT (id) DO UPDATE SET auto = excluded.auto, "
            "max_cost = coalesce(excluded.max_cost, pawl_batches.max_cost) RETURNING max_cost",
            {"id": batch, "max_cost": max_cost, "auto": auto},
        )
        return None if rows[0][0] is None else float(rows[0][0])

    async def submit(self, batch: str, tasks: Mapping[str, Task]) -> dict[str, bool]:
        """Takes tasks by their sessions. Returns those that have work left, each with whether it had failed.

        A failure is cleared, to try again. The outer query does not see that, since it reads the table as it was.
        """
        rows = await self._run(
            "WITH submitted AS (INSERT INTO pawl_tasks (batch, session, task) "
            "SELECT %(batch)s, * FROM unnest(%(sessions)s::text[], %(tasks)s::bytea[]) ON CONFLICT (session) "
            "DO UPDATE SET task = excluded.task, result = NULL WHERE NOT pawl_tasks.final RETURNING session) "
            "SELECT session, result IS NOT NULL FROM submitted LEFT JOIN pawl_tasks USING (session)",
            {"batch": batch, "sessions": list(tasks), "tasks": list(map(msgspec.json.encode, tasks.values()))},
        )
        return {session: bool(failed) for session, failed in rows}

    async def unfinished(self, batch: str) -> list[str]:
        rows = await self._run("SELECT session FROM pawl_tasks WHERE batch = %(id)s AND result IS NULL", {"id": batch})
        return [session for (session,) in rows]

    async def ended(self, sessions: Collection[str]) -> list[str]:
        query = (
            "SELECT session FROM unnest(%(ids)b::text[]) session JOIN pawl_tasks USING (session) WHERE result NOTNULL"
        )
        return [session for (session,) in await self._run(query, {"ids": list(sessions)})]

    async def results(self, sessions: Collection[str]) -> list[Result]:
        query = "SELECT result FROM pawl_tasks WHERE session = ANY(%(ids)s) AND result IS NOT NULL"
        rows = await self._run(query, {"ids": list(sessions)})
        return [msgspec.json.decode(result, type=Result) for (result,) in rows]

    async def under_way(self, batch: str) -> int:
        query = "SELECT count(base) FROM pawl_tasks WHERE batch = %(id)s AND result IS NULL"
        return int((await self._run(query, {"id": batch}))[0][0])

    async def assignment(self, session: str) -> Assignment | None:
        """None if the task has its result."""
        rows = await self._run(
            "SELECT task, batch, max_cost, auto, result IS NOT NULL FROM pawl_tasks "
            "JOIN pawl_batches ON id = batch WHERE session = %(session)s",
            {"session": session},
        )
        if not rows:
            raise JournalError("This Postgres does not have the task. Workers must use the one that the submitter did.")
        task, batch, max_cost, auto, ended = rows[0]
        return None if ended else Assignment(msgspec.json.decode(task, type=Task), batch, max_cost, auto)

    async def saved_files(self, session: str) -> SavedFiles:
        """For the session's owner, so that nobody else can add to them meanwhile."""
        values = {"session": session}
        query = "SELECT base, left_behind, result IS NOT NULL FROM pawl_tasks WHERE session = %(session)s"
        [(base, left_behind, ended)] = await self._run(query, values)
        if ended:  # Since the assignment was read. Its patches are gone.
            raise JournalError("An earlier attempt has finished the task after all.")
        # As rows, since one value, such as an array of them all, may have only 1 GB.
        patches = await self._run("SELECT patch FROM pawl_patches WHERE session = %(session)s ORDER BY number", values)
        return SavedFiles(base, [patch for (patch,) in patches], msgspec.json.decode(left_behind))

    async def save_files(self, lease: Lease, session: str, base: str, patch: bytes, left_behind: list[str]) -> None:
        await self._run(
            ", added AS (INSERT INTO pawl_patches (session, patch) SELECT %(session)s, %(patch)s FROM owner "
            "WHERE length(%(patch)s) > 0) UPDATE pawl_tasks SET base = %(base)s, left_behind = %(left_behind)s "
            "FROM owner WHERE session = %(session)s RETURNING 1",
            {"session": session, "base": base, "patch": patch, "left_behind": msgspec.json.encode(left_behind)},
            lease,
        )

    async def save_result(self, lease: Lease, result: Result) -> None:
        await self._run(
            ", spent AS (DELETE FROM pawl_patches USING owner WHERE session = %(session)s AND %(final)s) "
            "UPDATE pawl_tasks SET result = %(result)s, final = %(final)s "
            "FROM owner WHERE session = %(session)s AND result IS NULL RETURNING 1",
            {"session": result.session, "result": msgspec.json.encode(result), "final": result.final},
            lease,
        )

    def record_cost(self, session: str, total: float) -> None:
        """Safe to repeat, and to miss: the next one makes up for it."""
        self.store.db.run(
            "WITH old AS (SELECT cost FROM pawl_tasks WHERE session = %(session)s AND cost < %(total)s FOR UPDATE), "
            "task AS (UPDATE pawl_tasks SET cost = %(total)s FROM old WHERE session = %(session)s "
            "RETURNING batch, %(total)s - old.cost AS more) "
            "UPDATE pawl_batches SET cost = cost + more FROM task WHERE id = batch "
            "RETURNING set_config('synchronous_commit', 'off', true)",
            {"session": session, "total": total},
        )

    def cost(self, batch: str) -> float:
        rows = self.store.db.run("SELECT cost FROM pawl_batches WHERE id = %(id)s", {"id": batch})
        return float(rows[0][0]) if rows else 0.0

    def close(self) -> None:
        self._thread.shutdown()
        self._bulk.close()
        self.store.close()

    async def _run(self, query: LiteralString, values: Mapping[str, object], lease: Lease | None = None) -> Rows:
        def run() -> Rows:
            return lease.write(query, values, self._bulk) if lease else self._bulk.run(query, values)

        return await asyncio.wrap_future(self._thread.submit(run))


class SharedPauses(Pauses):
    """By the database's clock. They are only advice, so a failure here is left for the journal to meet."""

    def __init__(self, db: Database) -> None:
        super().__init__()
        self._db = db

    def pause(self, provider: str, seconds: float) -> None:
        with suppress(JournalError):
            self._db.run(
                "INSERT INTO pawl_pauses VALUES (%(provider)s, now() + make_interval(secs => %(seconds)s)) "
                "ON CONFLICT (provider) DO UPDATE SET until = greatest(pawl_pauses.until, excluded.until)",
                {"provider": provider, "seconds": seconds},
            )

    def left(self, provider: str) -> float:
        query = "SELECT extract(epoch FROM until - now())::float8 FROM pawl_pauses WHERE provider = %(provider)s"
        with suppress(JournalError):
            for (seconds,) in self._db.run(query, {"provider": provider}):
                return float(seconds)
        return 0.0
