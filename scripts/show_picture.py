"""Makes docs/images/show.png: `python scripts/show_picture.py [PAGE.html]`. It needs Chromium, and takes a minute.

The session is a real one in a scratch folder. Only the model, its token counts and the person are scripted.
"""

import asyncio
import os
import shutil
import sys
from collections.abc import AsyncGenerator
from contextlib import closing
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace
from PIL import Image
from playwright.sync_api import sync_playwright

from pawl.app import sessions
from pawl.app.agent import Agent
from pawl.core.parts import Usage
from pawl.core.permissions import Answer, Question
from pawl.core.stream import StepFinish, StreamEvent
from pawl.core.window import Window
from pawl.faces.report.building import build_report
from pawl.faces.report.contents import Report
from pawl.faces.report.page import page
from pawl.ports import Request
from pawl.testing import ScriptedModel, calls, fails, says

PICTURE = Path(__file__).parent.parent / "docs/images/show.png"
FILES = {
    "cart.py": (
        "def total(items, discount=0):\n"
        '    """In cents. The discount is a percentage."""\n'
        "    amount = sum(item.price * item.count for item in items)\n"
        "    return int(amount * (1 - discount / 100))\n"
    ),
    "test_cart.py": (
        "import time, types, unittest\nfrom cart import total\n\n"
        "class Cart(unittest.TestCase):\n"
        "    def test_discount(self):\n"
        "        time.sleep(2)\n"
        "        self.assertEqual(total([types.SimpleNamespace(price=1000, count=1)], 7), 930)\n"
    ),
    "orders.log": "".join(f"order {n}: {n * 37 % 9000} cents, discount {n % 12}\n" for n in range(4000)),
}
TESTS = calls("bash", command="python3 -B -m unittest -q")
SEARCH = calls("grep", pattern="round_half_up")
FIX = calls(
    "edit",
    filePath="cart.py",
    oldString="    return int(amount * (1 - discount / 100))",
    newString="    # Whole numbers only: a float can fall just short.\n    return amount * (100 - discount) // 100",
)
REPLIES = (
    says("I'll run the tests, and read the code.") + calls("read", filePath="cart.py") + TESTS,
    calls("task", description="Find other callers", prompt="Who else calls total()?", subagent_type="explore"),
    calls("grep", pattern=r"total\(") + calls("glob", pattern="*.py"),
    says("Only test_cart.py calls it."),
    fails("The provider is overloaded (529).", retry_after=3),
    says("The discount goes through a float, and is then cut off.") + FIX,
    says("Did real orders lose a cent?") + calls("read", filePath="orders.log", limit=500),
    *(calls("read", filePath="orders.log", offset=500 * n, limit=500) for n in range(1, 7)),
    *[SEARCH] * 3,
    TESTS,
    says("Fixed: `total` now works in whole cents, and the test passes."),
)


class Model(ScriptedModel):
    """It takes its time, and reports a cache."""

    cached = 0

    async def stream(self, request: Request) -> AsyncGenerator[StreamEvent, None]:
        events = [event async for event in super().stream(request)]
        await asyncio.sleep(0.6 + len(events) / 9)
        for event in events:
            if isinstance(event, StepFinish):
                size = event.usage.context
                read, self.cached = self.cached if self.cached < size else 0, size
                event = StepFinish(usage=Usage(0, 14 * len(events), 0, read, size - read, size))
            yield event


async def approve(question: Question) -> Answer:
    await asyncio.sleep(4)
    return Answer("reject", "There is no such helper. Run the tests.") if question.tool == "grep" else Answer("once")


async def session_in(folder: Path) -> Report:
    for name, text in FILES.items():
        (folder / name).write_text(text)
    model = Model(*REPLIES, window=Window(40_000, 4_000), name="anthropic/claude-sonnet-4-5")
    with closing(sessions.open_store()) as store:
        agent = Agent(model, directory=folder, store=store, permission={"edit": "ask"}, approver=approve)
        await agent.run("A 7% discount comes out one cent short. Find out why, and fix it.")
        report = await build_report(store, store.sessions()[0], agent.project)
    return replace(report, directory="~/shop")


def main() -> None:
    with TemporaryDirectory() as home, TemporaryDirectory() as folder:
        os.environ.update(HOME=home, **{f"XDG_{kind}_HOME": home for kind in ("CONFIG", "DATA", "STATE", "CACHE")})
        html = page(asyncio.run(session_in(Path(folder))))
        for path in sys.argv[1:]:
            Path(path).write_text(html)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            tab = browser.new_page(viewport={"width": 1360, "height": 860})
            tab.set_content(html)
            tab.locator(".row.call", has_text="edit").click()
            Image.open(BytesIO(tab.screenshot())).convert("RGB").quantize(255).save(PICTURE, optimize=True)


if __name__ == "__main__":
    main()
