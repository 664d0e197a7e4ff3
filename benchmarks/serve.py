"""100 sessions of 20 steps at once in one server, with listeners attached that must hear everything, in order.

python -m benchmarks.serve [pawl] [opencode]
"""

import asyncio
import json
import os
import subprocess
import sys
import threading
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import httpx2

from gauntlet.__main__ import isolate
from gauntlet.agents import AGENTS
from gauntlet.model import Model
from gauntlet.script import Text, edit, read, shell
from gauntlet.trial import Trial, expect

SESSIONS, STEPS, LISTENERS = 100, 20, 3
PASSWORD = "benchmark"


def words(step):
    return Text(f"Step {step}, word ", repeat=10)


def reply(request):
    """Seventeen reads, an edit, a shell command and an answer, each after some streamed text."""
    step, own = request.raw.count(b'"tool_result"'), request.raw.split(b"task-")[1][:3].decode()
    calls = {
        9: [read(f"own/{own}.txt")],
        10: [edit(f"own/{own}.txt", "old", "new")],
        15: [shell("ls own")],
        STEPS - 1: [],
    }
    return [words(step), *calls.get(step, [read(f"src/{step}.txt")])]


def family(pid):
    yield pid
    with suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            for child in (task / "children").read_text().split():
                yield from family(child)


def sample_memory(pid, samples, done):
    """In MB, with the processes that it has started. Shared pages are divided among those who share them."""
    command = Path(f"/proc/{pid}/cmdline").read_bytes()
    while not done.wait(0.2):
        samples.append(0)
        for member in family(pid):
            with suppress(OSError, IndexError):
                if member != pid and Path(f"/proc/{member}/cmdline").read_bytes() == command:
                    continue  # Between vfork and exec, a child reports all of its parent's memory as its own.
                samples[-1] += int(Path(f"/proc/{member}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) / 1024


def processor_seconds(pid):
    """With the children that have ended."""
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


async def listen(http, connected):
    """Until every session is idle. It is parsed later, so that the listeners take little of the processors."""
    heard, idle = bytearray(), set()
    async with http.stream("GET", "/event") as response:
        async for chunk in response.aiter_raw():
            if not heard:
                connected.release()
            start = heard.rfind(b"\n") + 1
            heard += chunk
            whole = heard[start:].split(b"\n")[:-1]
            idle.update(json.loads(line[6:])["properties"]["sessionID"] for line in whole if b'"session.idle"' in line)
            if len(idle) == SESSIONS:
                return bytes(heard)
    raise ConnectionError("a listener was dropped")


def check(heard):
    """Returns the number of events."""
    events, told = [json.loads(line[6:]) for line in heard.split(b"\n")[:-1] if line], defaultdict(str)
    ended = set()
    for event in events:
        it, part = event["properties"], event["properties"].get("part", {})
        if event["type"] == "message.part.delta":
            told[it["sessionID"]] += it["delta"]
        elif part.get("state", {}).get("status") == "completed" and part["id"] not in ended:
            ended.add(part["id"])
            told[it["sessionID"]] += "|"
    whole = "|".join("".join(words(step).deltas) for step in range(STEPS))
    expect(list(told.values()) == [whole] * SESSIONS, "an event was lost or out of order, or a call failed")
    return len(events)


async def drive(url, pid):
    async def work(number):
        id = (await http.post("/session", json={"title": f"Session {number}"})).json()["id"]
        parts = [{"type": "text", "text": f"Do task-{number:03}."}]
        (await http.post(f"/session/{id}/message", json={"parts": parts})).raise_for_status()

    limits, auth = httpx2.Limits(max_connections=None, max_keepalive_connections=0), ("opencode", PASSWORD)
    async with httpx2.AsyncClient(base_url=url, auth=auth, timeout=900, limits=limits, trust_env=False) as http:
        await work(SESSIONS)  # Each server loads much at its first prompt.
        await asyncio.sleep(1)
        connected, samples, done = asyncio.Semaphore(0), [], threading.Event()
        listeners = [asyncio.create_task(listen(http, connected)) for _ in range(LISTENERS)]
        for _ in listeners:
            await connected.acquire()
        threading.Thread(target=sample_memory, args=(pid, samples, done), daemon=True).start()
        started, used = time.monotonic(), processor_seconds(pid)
        await asyncio.gather(*map(work, range(SESSIONS)), *listeners)
        seconds, used = time.monotonic() - started, processor_seconds(pid) - used
        done.set()
    counts = [check(listener.result()) for listener in listeners]
    return {
        "time, s": seconds,
        "processor, s": used,
        "peak memory, MB": max(samples),
        "events to each listener": counts[0],
    }


def measure(name):
    agent = AGENTS[name]()
    with Trial(agent) as trial:
        for step in range(STEPS):
            trial.write(f"src/{step}.txt", "".join(f"value_{step}_{line} = {line}\n" for line in range(60)))
        for number in range(SESSIONS + 1):
            trial.write(f"own/{number:03}.txt", "old\n")
        trial.commit()
        trial.model.reply = reply
        env = {"HOME": str(trial.home), "PATH": os.environ["PATH"], "OPENCODE_SERVER_PASSWORD": PASSWORD}
        env |= agent.configure(trial.home, trial.model.url, trial.settings)
        command = [agent.command("", False)[0], "serve", *["--pure"] * (name == "opencode")]
        with subprocess.Popen(command, cwd=trial.repo, env=env, stdout=subprocess.PIPE, text=True) as server:
            try:
                url = next(line for line in server.stdout if "listening" in line).split()[-1]
                return asyncio.run(drive(url, server.pid))
            finally:
                server.kill()


def main():
    isolate()
    Model.request_queue_size = 1024
    columns = {name: measure(name) for name in sys.argv[1:] or ["pawl", "opencode"]}
    print(f"{'':26}" + "".join(f"{name:>12}" for name in columns))
    for figure in next(iter(columns.values())):
        print(f"{figure:26}" + "".join(f"{column[figure]:12.1f}" for column in columns.values()))


if __name__ == "__main__":
    main()
