"""Times `pawl show`, its page in Chromium, and `pawl stats`, on large journals: `python -m benchmarks.reports`."""

import argparse
import os
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from pawl.app import sessions
from pawl.core import entries as e
from pawl.core.messages import Prompt, Reply, Result
from pawl.core.parts import Call, Text, Usage

PAWL = str(Path(sys.executable).with_name("pawl"))
MODEL = "anthropic/claude-sonnet-4-5"
SOURCE = "".join(path.read_text() for path in sorted(Path(sessions.__file__).parents[1].rglob("*.py")))
# Not `wait_for_function`, whose polling the page's security policy forbids.
OPENED = """async () => {
    while (!document.querySelector('#rows .row')) await new Promise(requestAnimationFrame)
    return performance.now()
}"""
SCROLL = """async () => {
  const list = document.getElementById("list"), start = performance.now();
  for (let n = 1; n <= 100; n++) { list.scrollTop = (list.scrollHeight * n) / 100; list.onscroll(); list.offsetTop; }
  return (performance.now() - start) / 100;
}"""


def session(steps: int, start: float, pick: random.Random) -> Iterator[e.Entry]:
    """Each step has one call, with 2 kB of source code as its output."""
    yield from (e.Brief(SOURCE[:8_000], time=start), Prompt("Work.", time=start), e.Switched(MODEL, time=start))
    for step in range(1, steps + 1):
        at, size, offset = start + step * 6, 5_000 + step % 150 * 800, pick.randrange(len(SOURCE) - 2_000)
        usage = Usage(pick.randrange(900), pick.randrange(500), cache_read=size, context=size)
        parts = Text("Next."), Call(f"{step}.0", f"id{step}", "bash", '{"command": "make"}')
        yield Reply(step, MODEL, "anthropic", parts, "done", usage, at - 6, 200_000, time=at - 2)
        yield Result(
            f"{step}.0", "ok", SOURCE[offset : offset + 2_000], "make", started=at - 2, time=at - pick.random()
        )
        yield e.Settled(step, time=at)
    yield e.Stopped("done", time=start + steps * 6)


def seconds(*args: str) -> str:
    start = time.perf_counter()
    subprocess.run([PAWL, *args], check=True, capture_output=True)
    return f"{time.perf_counter() - start:.2f} s"


def in_chromium(page: Path) -> dict[str, str]:
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tab.goto(page.as_uri())
        opened = tab.evaluate(OPENED)
        scroll = tab.evaluate(SCROLL)
        search = tab.evaluate(
            "() => { const box = document.getElementById('search'), start = performance.now();"
            "box.value = 'settle'; box.oninput(); return performance.now() - start }"
        )
    return {"  opening it": f"{opened:.0f} ms", "  a scroll": f"{scroll:.1f} ms", "  a search": f"{search:.0f} ms"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=3_000)
    parser.add_argument("--sessions", type=int, default=10_000)
    args, pick = parser.parse_args(), random.Random(0)
    with TemporaryDirectory() as home:
        os.environ.update(HOME=home, **{f"XDG_{kind}_HOME": home for kind in ("CONFIG", "DATA", "STATE", "CACHE")})
        os.chdir(home)
        page, now = Path(home, "page.html"), time.time()
        with closing(sessions.open_store()) as store:
            store.create(os.getcwd(), title="Long", entries=session(args.steps, now, pick)).close()
            rows = {f"show, {args.steps:,} steps": seconds("show"), "show --html": seconds("show", "--html", str(page))}
            rows |= {"  its size": f"{page.stat().st_size / 1e6:.1f} MB", **in_chromium(page)}
            for number in range(1, args.sessions):
                store.create(os.getcwd(), entries=session(20, now - number * 600, pick)).close()
        rows[f"stats, {args.sessions:,} sessions of 20 steps"] = seconds("stats")
    for name, figure in rows.items():
        print(f"{name:<40}{figure:>10}")


if __name__ == "__main__":
    main()
