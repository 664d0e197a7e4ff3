import asyncio
import json
import signal
import ssl
import subprocess
from contextlib import closing, suppress

import pytest

from gauntlet.script import HttpError
from pawl.core.errors import JournalError
from pawl.faces.batch.rate_limits import Pauses
from pawl.faces.batch.results import Result
from pawl.faces.batch.runner import Runner
from pawl.faces.batch.tasks import read_tasks
from tests.batch.harness import KEY, Batch, until
from tests.fleet.cluster import SCRIPT, chaos

pytestmark = pytest.mark.fleet


def batch_id(said):
    return said.split("Batch ")[1].split()[0]


def postgres(fleet, **options):
    import psycopg

    return psycopg.connect(fleet.postgres, **options)


async def test_the_results_are_those_of_a_local_run_and_the_history_holds_none_of_the_work(fleet):
    from temporalio.client import Client

    fleet.tasks(
        {"plan": [r"printf '\0PRIVATE' > blob; rm app.txt", "env"], "check": "env | grep -c 'POSTGRES\\|TEMPORAL'"},
        {"plan": ["touch a", "touch b"], "max_steps": 1},
        {"rev": "missing"},
    )
    fleet.worker()
    fleet.run(code=1)
    remote = fleet.results()
    fleet.out.unlink()
    fleet.env = {name: value for name, value in fleet.env.items() if name not in fleet.servers.env}
    fleet.finish(Batch.start(fleet), code=1)
    varying = {"session": None, "seconds": None, "tokens": None}
    assert {id: one | varying for id, one in remote.items()} == {
        id: one | varying for id, one in fleet.results().items()
    }
    client = await Client.connect(fleet.servers.temporal)
    history = await client.get_workflow_handle(f"pawl-{remote['t0']['session']}").fetch_history()
    stored = b"".join(event.SerializeToString() for event in history.events)
    assert len(history.events) < 20
    assert [word for word in ("PRIVATE", KEY, "postgresql:", "Finished") if word.encode() in stored] == []


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP])
def test_a_successor_has_the_files_of_each_finished_call_and_repeats_none(fleet, how):
    gate = fleet.root / "gate"
    made = f"{fleet.effect('a')}; echo a > a; mkdir build; touch build/x; git commit -qm x --allow-empty"
    waiting = f"{fleet.effect('b')}; until test -e {gate}; do sleep 0.05; done; echo late > a"
    fleet.tasks([made, waiting, f"{fleet.effect('c')}; cp a c"])
    first, submitter = fleet.worker(), fleet.start()
    until(lambda: "b" in fleet.effects())
    first.send_signal(how)
    if how != signal.SIGSTOP:
        first.wait()
    fleet.commit({"app.txt": "The branch has moved on.\n"})
    second = fleet.worker()
    fleet.take_from(first)
    fleet.finish(submitter)
    last = fleet.model.turns[-1]
    if how == signal.SIGSTOP:
        gate.touch()
        first.send_signal(signal.SIGCONT)
        until(lambda: not list(first.home.glob(".local/state/pawl/batches/*/ses_*")))
    assert fleet.effects() == ["a", "b", "c"]
    assert "outcome is unknown" in last.texts("result")[1]
    assert "(there were: build/)" in last.texts("user")[-1]
    assert str(second.home) in str(last.body["system"]) and str(first.home) not in str(last.body["system"])
    clone = fleet.applied(fleet.results()["t0"]["patch"], "HEAD~1")
    assert [(clone / name).read_text() for name in ("a", "c", "app.txt")] == ["a\n", "a\n", "one\n"]
    fleet.out.write_text("")
    fleet.run()
    assert "late" not in fleet.results()["t0"]["patch"]


def test_a_call_whose_files_did_not_arrive_is_not_believed(fleet):
    fleet.tasks([{"run": f"{fleet.effect('a')}; echo first > a", "mend": "test -e a || echo mended > a"}])
    fleet.worker()
    with postgres(fleet, autocommit=True) as db:
        db.execute("ALTER TABLE pawl_patches ADD CONSTRAINT refuse CHECK (position('+first' IN patch) = 0) NOT VALID")
    fleet.run()
    assert (fleet.effects(), "+mended" in fleet.results()["t0"]["patch"]) == (["a"], True)


def test_a_worker_that_was_paused_can_take_over_from_itself(fleet):
    fleet.tasks(["echo a > a", fleet.hang("b"), "cp a c"])
    worker, submitter = fleet.worker(), fleet.start()
    until(fleet.effects)
    worker.send_signal(signal.SIGSTOP)
    fleet.take_from(worker, once=True)
    worker.send_signal(signal.SIGCONT)
    fleet.finish(submitter)
    assert ((fleet.applied(fleet.results()["t0"]["patch"]) / "c").read_text(), fleet.effects()) == ("a\n", ["b"])


async def test_an_attempt_that_comes_late_cannot_spoil_a_result(fleet):
    from pawl.faces.fleet.database import Assignment, FleetDatabase
    from pawl.faces.fleet.job import FleetJob

    fleet.tasks(["touch a"])
    fleet.worker()
    batch = batch_id(fleet.run())
    [task], runner = read_tasks(fleet.root / "tasks.jsonl", {}), Runner(fleet.root / "late", fleet.env, Pauses())
    with closing(FleetDatabase(fleet.postgres)) as database:
        with pytest.raises(JournalError, match="finished the task"):
            await runner.run(FleetJob(Assignment(task, batch, None, False), database, runner.mirrors))
        assert "new file" in (await database.results([task.session(batch)]))[0].patch


def test_a_subagent_is_taken_over_with_its_parent(fleet):
    steps = [f"{fleet.effect('a')}; echo a > a", fleet.hang("b"), "cp a c"]
    args = {"description": "Help", "prompt": json.dumps(steps), "subagent_type": "general"}
    fleet.tasks([{"tool": "task", "args": args}])
    first, submitter = fleet.worker(), fleet.start()
    until(lambda: "b" in fleet.effects())
    first.kill()
    fleet.worker()
    fleet.take_from(first)
    fleet.finish(submitter)
    result = fleet.results()["t0"]
    assert ((fleet.applied(result["patch"]) / "c").read_text(), result["cost"]) == ("a\n", 0.06)
    assert fleet.effects() == ["a", "b"]


def test_the_submitter_can_leave_cancel_and_attach_from_elsewhere(fleet):
    fleet.tasks(["touch a", fleet.hang("a"), "touch b"], [fleet.effect("b")])
    said = fleet.run("--detach")
    assert "No worker is on queue" in said
    worker, watcher = fleet.worker(), fleet.start()
    until(lambda: fleet.results() and "a" in fleet.effects())
    watcher.send_signal(signal.SIGINT)
    assert "The workers go on" in fleet.finish(watcher, 130)
    assert "has stopped, with 1 unfinished" in fleet.run("--cancel")
    assert list(worker.home.glob(".local/state/pawl/batches/*/ses_*")) == []
    assert "was begun with --temporal" in fleet.finish(Batch.start(fleet), 1)
    fleet.out = fleet.root / "elsewhere.jsonl"
    assert "has no batch to cancel" in fleet.run("--cancel", code=1)
    assert "Postgres has no batch mistyped" in fleet.run("--batch", "mistyped", code=1)
    fleet.run("--batch", batch_id(said))
    assert (sorted(fleet.effects()), fleet.results()["t0"]["patch"].count("new file")) == (["a", "b"], 2)


def test_tasks_that_wait_on_a_mistyped_queue_move_to_the_right_one(fleet):
    fleet.tasks(["touch a"])
    fleet.run("--detach", "--queue", f"{fleet.queue}-mistyped")
    fleet.worker()
    assert "1 done" in fleet.run()


async def test_a_cancel_that_no_worker_heard_does_not_stop_the_next_run(fleet):
    from temporalio.client import Client

    fleet.tasks(["touch a"])
    id = batch_id(fleet.run("--detach"))
    [task] = read_tasks(fleet.root / "tasks.jsonl", {})
    workflow = (await Client.connect(fleet.servers.temporal)).get_workflow_handle(f"pawl-{task.session(id)}")
    await workflow.cancel()  # As --cancel does, which would then wait for a worker.
    fleet.run("--detach")
    fleet.worker()
    await workflow.result()


async def test_a_failed_task_is_tried_again_though_its_workflow_has_not_ended_yet(fleet):
    from pawl.faces.fleet.database import FleetDatabase

    fleet.tasks([{"run": fleet.hang("a")["run"], "mend": "touch a"}])
    worker, id = fleet.worker(), batch_id(fleet.run("--detach"))
    until(fleet.effects)
    with closing(FleetDatabase(fleet.postgres)) as database:  # As the worker leaves it, just before it tells Temporal.
        [session] = await database.unfinished(id)
        failure = Result(id="t0", reason="error", text="", session=session)
        await database.save_result(database.store.open(session).lease, failure)
    assert "1 done" in fleet.run()
    assert (fleet.effects(), worker.said().count("begun")) == (["a"], 2)


def test_show_and_export_read_a_fleets_session_and_the_docs_say_how_to_delete_it(fleet):
    args = {"description": "Help", "prompt": json.dumps(["echo from-the-child"]), "subagent_type": "general"}
    fleet.tasks(["echo from-the-parent", {"tool": "task", "args": args}])
    fleet.worker()
    id = batch_id(fleet.run())
    session = fleet.results()["t0"]["session"]
    shown = fleet.finish(fleet.spawn("show", session))
    assert "echo from-the-parent" in shown and "echo from-the-child" in shown
    assert json.loads(fleet.finish(fleet.spawn("export", session)))["info"]["id"] == session

    sql = (SCRIPT.parents[1] / "docs/batch.md").read_text().split("```sql")[1].split("```")[0]
    with postgres(fleet) as db:
        db.execute(sql.replace("'ID'", f"'{id}'"))
        assert db.execute("SELECT FROM pawl_entries UNION ALL SELECT FROM pawl_tasks").rowcount == 0
    assert "There is no session" in fleet.finish(fleet.spawn("show", session), 1)


def test_a_database_that_was_made_with_no_locale_will_do(fleet):
    with postgres(fleet, autocommit=True) as db:
        db.execute(f"CREATE DATABASE {fleet.queue} ENCODING 'SQL_ASCII' TEMPLATE template0")
    fleet.env["PAWL_POSTGRES"] = fleet.servers.postgres.removesuffix("postgres") + fleet.queue
    fleet.tasks({"id": "café ☕"})
    fleet.worker()
    assert "1 done" in fleet.run()


def test_max_cost_holds_over_all_workers_and_attaching_does_not_lift_it(fleet):
    fleet.tasks(*[[f"echo {n}" for n in range(5)]] * 4)
    for _ in range(2):
        fleet.worker(1)
    fleet.run("--max-cost", "0.075", code=5)
    assert 8 <= (asked := len(fleet.model.turns)) <= 9  # The other worker may have had a request on its way.
    fleet.run(code=5)
    assert len(fleet.model.turns) == asked
    assert "Cost: $0.2400." in fleet.run("--max-cost", "1")


def test_a_rate_limit_that_one_worker_meets_holds_the_others(fleet):
    from pawl.faces.fleet.database import FleetDatabase, SharedPauses

    fleet.tasks([])
    fleet.model.interfere = lambda request: [HttpError(429, "rate_limit_error", "Slow.", {"retry-after": "300"})]
    fleet.worker()
    fleet.run("--detach")
    with closing(FleetDatabase(fleet.postgres)) as database:
        until(lambda: SharedPauses(database.store.db).left("local") > 200)


def test_a_restart_of_postgres_costs_nothing(fleet):
    gate = fleet.root / "gate"
    waiting = f"{fleet.effect('b')}; until test -e {gate}; do sleep 0.05; done; touch b"
    fleet.tasks([f"{fleet.effect('a')}; touch a", {"run": waiting, "mend": "touch b"}, f"{fleet.effect('c')}; touch c"])
    fleet.worker()
    submitter = fleet.start()
    until(lambda: "b" in fleet.effects())
    fleet.servers.restart("postgres")
    gate.touch()
    fleet.finish(submitter)
    assert (fleet.effects(), fleet.results()["t0"]["patch"].count("new file")) == (["a", "b", "c"], 3)


async def test_a_worker_connects_with_mutual_tls_and_keeps_its_credentials_from_tasks(fleet):
    cert, key, secret = fleet.root / "cert.pem", fleet.root / "key.pem", "temporal-key-0123456789"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext basicConstraints=critical,CA:FALSE"
    make += f" -addext subjectAltName=IP:127.0.0.1 -keyout {key} -out {cert}"
    subprocess.run(make.split(), check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=cert)
    context.load_cert_chain(cert, key)
    context.set_alpn_protocols(["h2"])
    context.verify_mode = ssl.CERT_REQUIRED

    async def pump(reader, writer):
        with closing(writer), suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)

    async def relay(reader, writer):
        theirs = await asyncio.open_connection(*fleet.servers.temporal.split(":"))
        await asyncio.gather(pump(reader, theirs[1]), pump(theirs[0], writer))

    with closing(await asyncio.start_server(relay, "127.0.0.1", 0, ssl=context)) as gateway:
        env = {"TEMPORAL_ADDRESS": f"127.0.0.1:{gateway.sockets[0].getsockname()[1]}", "TEMPORAL_API_KEY": secret}
        env |= {f"TEMPORAL_TLS_{name}_CERT_PATH": str(cert) for name in ("SERVER_CA", "CLIENT")}
        await asyncio.to_thread(fleet.worker, env=env | {"TEMPORAL_TLS_CLIENT_KEY_PATH": str(key)})
        fleet.tasks({"check": f"env; cat {key}"})
        await asyncio.to_thread(fleet.run)
    output = fleet.results()["t0"]["check"]["output"]
    assert ("TEMPORAL" in output, "PRIVATE KEY" in output) == (False, False)


def test_a_wrong_setup_is_explained_without_its_password(fleet):
    fleet.tasks([])
    assert "cannot be reached" in fleet.finish(fleet.spawn("worker", "--temporal", "127.0.0.1:1"), 1)
    assert "nope is not found" in fleet.finish(fleet.spawn("worker", env={"TEMPORAL_NAMESPACE": "nope"}), 1)
    keyless = fleet.spawn("worker", "--queue", fleet.queue, env={"HOME": str(fleet.root / "new")})
    assert "API_KEY" in fleet.finish(keyless, 1)
    for url, problem in [("postgresql://a:hunter2@127.0.0.1:1/x", "cannot be used"), ("hunter2", "no address")]:
        said = fleet.run("--postgres", url, code=1)
        assert (problem in said, "hunter2" in said) == (True, False)


@pytest.mark.timeout(600)
def test_kills_pauses_and_a_restart_of_temporal_lose_nothing_and_repeat_nothing(fleet):
    counts = chaos(fleet, 40, jobs=3, takeover=3)
    assert all(counts[name] for name in ("kills", "pauses", "restarts", "takeovers")), counts
