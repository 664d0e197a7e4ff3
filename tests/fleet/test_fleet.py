import asyncio
import json
import signal
import ssl
import subprocess
import time
from contextlib import closing, suppress

import pytest

from gauntlet.script import HttpError
from pawl.core.errors import JournalError
from pawl.faces.batch.bench import Bench
from pawl.faces.batch.pace import Holds
from pawl.faces.batch.tasks import read_tasks
from tests.batch.yard import KEY, Yard, until
from tests.fleet.cluster import chaos

pytestmark = pytest.mark.fleet
QUICK = ("--takeover", "3")


def postgres(fleet, **options):
    import psycopg

    return psycopg.connect(fleet.servers.postgres, **options)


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
    fleet.finish(Yard.start(fleet), code=1)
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
    first, submitter = fleet.worker(), fleet.start(*QUICK)
    until(lambda: "b" in fleet.effects())
    first.send_signal(how)
    fleet.commit({"app.txt": "The branch has moved on.\n"})
    second = fleet.worker()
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
        try:
            fleet.run()
        finally:
            db.execute("ALTER TABLE pawl_patches DROP CONSTRAINT refuse")
    assert (fleet.effects(), "+mended" in fleet.results()["t0"]["patch"]) == (["a"], True)


def test_a_worker_that_was_paused_can_take_over_from_itself(fleet):
    fleet.tasks(["echo a > a", fleet.hang("b"), "cp a c"])
    worker, submitter = fleet.worker(), fleet.start("--takeover", "2")
    until(fleet.effects)
    worker.send_signal(signal.SIGSTOP)
    time.sleep(4)
    worker.send_signal(signal.SIGCONT)
    fleet.finish(submitter)
    assert ((fleet.applied(fleet.results()["t0"]["patch"]) / "c").read_text(), fleet.effects()) == ("a\n", ["b"])


async def test_an_attempt_that_comes_late_cannot_spoil_a_result(fleet):
    from pawl.faces.fleet.depot import Depot, Order
    from pawl.faces.fleet.site import FleetSite

    fleet.tasks(["touch a"])
    fleet.worker()
    batch = fleet.run().split("Batch ")[1].split()[0]
    [task], bench = read_tasks(fleet.root / "tasks.jsonl", {}), Bench(fleet.root / "late", fleet.env, Holds())
    with closing(Depot(fleet.servers.postgres)) as depot:
        with pytest.raises(JournalError, match="finished the task"):
            await bench.perform(FleetSite(Order(task, batch, None, False), depot, bench.mirrors))
        assert "new file" in (await depot.results([task.session(batch)]))[0].patch


def test_a_subagent_is_taken_over_with_its_parent(fleet):
    steps = [f"{fleet.effect('a')}; echo a > a", fleet.hang("b"), "cp a c"]
    args = {"description": "Help", "prompt": json.dumps(steps), "subagent_type": "general"}
    fleet.tasks([{"tool": "task", "args": args}])
    first, submitter = fleet.worker(), fleet.start(*QUICK)
    until(lambda: "b" in fleet.effects())
    first.kill()
    fleet.worker()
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
    fleet.out = fleet.root / "elsewhere.jsonl"
    fleet.run("--batch", said.split("Batch ")[1].split()[0])
    assert (sorted(fleet.effects()), fleet.results()["t0"]["patch"].count("new file")) == (["a", "b"], 2)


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
    from pawl.faces.fleet.depot import Depot, SharedHolds

    fleet.tasks([])
    fleet.model.interfere = lambda request: [HttpError(429, "rate_limit_error", "Slow.", {"retry-after": "300"})]
    fleet.worker()
    fleet.run("--detach")
    with closing(Depot(fleet.servers.postgres)) as depot:
        until(lambda: SharedHolds(depot.store.db).left("local") > 200)
        depot.store.db.run("DELETE FROM pawl_holds")


def test_a_restart_of_postgres_costs_nothing(fleet):
    fleet.tasks([{"run": f"{fleet.effect(n)}; sleep 0.3; touch f{n}", "mend": f"touch f{n}"} for n in range(4)])
    fleet.worker()
    submitter = fleet.start()
    until(lambda: "1" in fleet.effects())
    fleet.servers.restart("postgres")
    fleet.finish(submitter)
    assert (fleet.effects(), fleet.results()["t0"]["patch"].count("new file")) == (list("0123"), 4)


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
    keyless = fleet.spawn("worker", "--queue", fleet.queue, env={"HOME": str(fleet.root / "new")})
    assert "API_KEY" in fleet.finish(keyless, 1)
    for url, problem in [("postgresql://a:hunter2@127.0.0.1:1/x", "cannot be used"), ("hunter2", "no address")]:
        said = fleet.run("--postgres", url, code=1)
        assert (problem in said, "hunter2" in said) == (True, False)


@pytest.mark.timeout(300)
def test_kills_pauses_and_a_restart_of_temporal_lose_nothing_and_repeat_nothing(fleet):
    counts = chaos(fleet, 40, jobs=3, takeover=3)
    assert all(counts[name] for name in ("kills", "pauses", "restarts", "takeovers")), counts
