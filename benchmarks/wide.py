"""pawl alone, on inputs that the gauntlet's workloads do not have.

python -m benchmarks.wide [NAME...] [--repository FOLDER]
"""

import argparse
import json
import os
import ssl
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from statistics import median
from unittest.mock import patch

from gauntlet import speed, wire
from gauntlet.agents import Pawl
from gauntlet.script import Call, Pause, Text, edit, read, shell
from gauntlet.trial import Trial, expect
from pawl.core.messages import Prompt
from pawl.journal.sqlite import SqliteStore

WORKLOADS = {}


def workload(function):
    WORKLOADS[function.__name__] = function
    return function


class Tuned(Pawl):
    """pawl with more variables, or more settings."""

    def __init__(self, protocol=None, env=(), **settings):
        super().__init__(protocol)
        self._env, self._settings = dict(env), settings

    def configure(self, home, url, settings):
        super().configure(home, url, settings)
        path = home / self.config_file
        path.write_text(json.dumps(json.loads(path.read_text()) | self._settings))
        return self._env


def timed(command, times=9, **options):
    """The median in ms."""
    taken = []
    for _ in range(times):
        started = time.monotonic()
        subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True, **options)
        taken.append(1000 * (time.monotonic() - started))
    return median(taken)


@workload
def protocols(_):
    for protocol in Pawl.protocols:
        for measure in (speed.long_session, speed.stream):
            with Trial(Pawl(protocol)) as t:
                yield from (
                    (f"{protocol}: {name}", value)
                    for name, value in measure(t).items()
                    if "step" in name or "delta" in name
                )


@workload
def https(_):
    with Trial(Pawl()) as t:
        key, certificate = t.root / "key.pem", t.root / "certificate.pem"
        identity = ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1", "-nodes", "-newkey", "rsa:2048"]
        subprocess.run(
            ["openssl", "req", "-x509", *identity, "-keyout", key, "-out", certificate], check=True, capture_output=True
        )
        context, accept, connections = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), t.model.get_request, []
        context.load_cert_chain(certificate, key)

        def accept_securely():
            connection, address = accept()
            connections.append(address)
            return context.wrap_socket(connection, server_side=True), address

        t.model.get_request, t.model.url = accept_securely, t.model.url.replace("http", "https")
        t.agent = Tuned(env={"SSL_CERT_FILE": str(certificate)})
        yield from speed.long_session(t).items()
        yield "connections for its 3 runs", len(connections)


@workload
def pruning(_):
    with Trial(Tuned(compaction={"prune": True})) as t:
        yield from speed.bill(t).items()


@workload
def steps_3000(_):
    """In a window of 200,000 tokens, so the session compacts about once in 200 steps."""
    with Trial(Pawl()) as t, patch("gauntlet.model.MAX_REQUESTS", 10**6):
        speed.warm_up(t, files=3000)
        t.settings.window, t.model.checks_history, sizes = 200_000, True, []

        def script():
            for n in range(3000):
                request = yield [Text("Next file."), read(f"src/p{n % 100}/m{n}.txt")]
                sizes.append(len(request.raw))
                request.raw = b""
                vars(request).pop("body"), vars(request).pop("items")

        t.model.play(script())
        run = t.finish(limit=900)
        alike = [
            (n, gap)
            for n, (gap, size) in enumerate(zip(speed.gaps_ms(t), sizes, strict=True))
            if 200_000 < size < 400_000
        ]
        yield "a step of 200-400 KB, in the first 300, ms", median(gap for n, gap in alike if n < 300)
        yield "the same, in the last 300, ms", median(gap for n, gap in alike if n >= 2700)
        yield "peak memory, MB", run.peak_mb
        t.model.checks_history = False
        yield "continuing it, ms", 1000 * median(t.finish("Go on.", resume=True).seconds for _ in range(7))
        yield "a fresh start, ms", 1000 * median(t.finish().seconds for _ in range(7))


@workload
def big_repository(options):
    with Trial(Pawl()) as t:
        if options.repository:
            t.git("fetch", "-q", str(options.repository.resolve()))
            t.git("reset", "-q", "--hard", "FETCH_HEAD")
        else:
            for n in range(50_000):
                t.write(f"part{n % 50}/m{n % 2500}/f{n}.{'ch'[n % 7 == 0]}", f"static int kmalloc_{n}(void);\n" * 200)
            t.commit()
            t.git("gc", "-q")
        time.sleep(1)  # Git reads again each file that is as new as its index.
        paths = t.git("ls-files").splitlines()
        yield "files", len(paths)
        yield "git status, ms", timed(["git", "status", "--short"], cwd=t.repo)
        speed.warm_up(t)
        rare = "kmalloc_4242\\b"
        ((folder, _),) = Counter(path.partition("/")[0] for path in paths).most_common(1)
        searches = {
            "grep, a rare word": (Call("grep", {"pattern": rare}), [rare, "."]),
            "grep, a common word": (Call("grep", {"pattern": "static int"}), ["static int", "."]),
            "grep, in the largest folder": (Call("grep", {"pattern": rare, "path": folder}), [rare, folder]),
            "glob": (Call("glob", {"pattern": "*.h"}), ["--files", "-g", "*.h", "."]),
        }
        for name, (call, words) in searches.items():
            gaps, bare = [], []
            for _ in range(9):  # In turn, since the machine's speed drifts.
                t.model.play(iter([[Call(call.kind, call.args)]]))
                run = t.finish()
                gaps += speed.gaps_ms(t)
                bare.append(timed(["sh", "-c", 'rg "$@"; true', "rg", *words], 1, cwd=t.repo))
            yield f"{name}, ms", median(gaps)
            yield f"{name}, bare rg, ms", median(bare)
        yield "to the first request, ms", 1000 * (t.model.turns[0].received - run.started)
        t.model.play([shell(f"echo {n} > out{n}.txt")] for n in range(20))
        run = t.finish(limit=200)
        yield "the first shell step, ms", speed.gaps_ms(t)[0]
        yield "each later one, ms", median(speed.gaps_ms(t)[1:])
        yield "peak memory, MB", run.peak_mb
        t.model.play(iter([[Pause(2), shell("echo late > late.txt")]]))
        t.finish()
        yield "the first, after a model that took 2 s, ms", speed.gaps_ms(t)[0]


@workload
def big_inputs(_):
    def pieces(text):
        return [text[at : at + 20] for at in range(0, len(text), 20)]

    for protocol in Pawl.protocols:
        with Trial(Pawl(protocol)) as t, patch.object(wire, "halves", pieces):
            speed.warm_up(t)
            t.settings.window = 20_000_000
            for megabytes in (0.5, 5):
                content = "".join(f"{n:<49}\n" for n in range(int(megabytes * 20_000)))
                t.model.play(iter([[Call("write", {"filePath": f"{megabytes}.txt", "content": content})]]))
                t.finish()
                expect(t.content(f"{megabytes}.txt") == content.encode(), "the file was not written")
                yield f"{protocol}: {megabytes} MB of arguments in pieces of 20 bytes, ms", speed.gaps_ms(t)[0]
    with Trial(Pawl()) as t:
        speed.warm_up(t)
        for megabytes in (2, 20):
            t.write("big.txt", "".join(f"line {n:<44}\n" for n in range(megabytes * 20_000)))
            t.model.play([edit("big.txt", f"line {n} ", f"LINE {n} ")] for n in range(30_000, 30_005))
            t.finish()
            expect(t.content("big.txt").count(b"LINE") == 5, "the edits were not made")
            yield f"an edit in {megabytes} MB, ms", median(speed.gaps_ms(t))


@workload
def many_stored(_):
    with Trial(Pawl()) as t:
        with closing(SqliteStore(t.home / ".local/share/pawl")) as store:
            for n in range(10_000):
                store.create(str(t.repo), entries=[Prompt(f"Task {n}")]).close()
        program, env = t.agent.command("", False)[0], {"HOME": str(t.home), "PATH": os.environ["PATH"]}
        yield "python -c pass, ms", timed([sys.executable, "-c", "pass"], env=env)
        for words in ("--version", "--help", "session list -n 20", "session list"):
            yield f"pawl {words}, ms", timed([program, *words.split()], env=env, cwd=t.repo)


@workload
def library(_):
    for kind in ("read", "shell"):
        with Trial(Pawl()) as t:
            t.model.checks_history = False
            t.model.socket.listen(512)
            t.agent.configure(t.home, t.model.url, t.settings)

            def reply(request, kind=kind):
                step = len(request.texts("result"))
                call = read(f"{step}.txt") if kind == "read" else shell(f"cat {step}.txt")
                return [call] if step < 10 else [Text("Done.")]

            for n in range(10):
                t.write(f"{n}.txt", f"file {n}\n")
            t.model.reply = reply
            env = {"HOME": str(t.home), "PATH": os.environ["PATH"]}
            program = Path(__file__).with_name("crowd.py")
            printed = subprocess.run([sys.executable, program], cwd=t.repo, env=env, check=True, stdout=subprocess.PIPE)
            yield from (
                (f"200 sessions of 10 {kind} steps: {name}", n) for name, n in json.loads(printed.stdout).items()
            )


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.wide", description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of: {', '.join(WORKLOADS)}")
    parser.add_argument("--repository", type=Path, help="a large Git repository to copy, in place of a made-up one")
    options = parser.parse_args()
    for name in options.names or WORKLOADS:
        print(name)
        for label, value in WORKLOADS[name](options):
            print(f"  {label:66}{value:10.1f}", flush=True)


if __name__ == "__main__":
    main()
