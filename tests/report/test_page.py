"""The page, in real Chromium."""

import re
import shutil

import pytest
from playwright.async_api import async_playwright, expect

from pawl.core import entries as e
from pawl.core.messages import Note, Prompt, Reply, Result
from pawl.core.parts import Attachment, Call, Failure, ProviderCall, ProviderResult, Reasoning, Text, Usage
from pawl.testing import calls, says

pytestmark = pytest.mark.clients

HOSTILE = "</script></style></title><!--\"'><img src=x onerror=alert(1)><script>alert(2)</script>$x$report\u202e\0\x1b"
SHOWN = "<img src=x onerror=alert(1)>"


@pytest.fixture
async def view(pawl):
    """Opens what `pawl show --html` writes. Afterwards nothing may have been loaded, run or logged."""
    assert shutil.which("chromium"), "Install Chromium: apt-get install chromium"
    trouble = []
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))

        async def view(id):
            pawl("show", id, "--html", "page.html")
            tab = await browser.new_page(viewport={"width": 1360, "height": 860}, offline=True)
            await tab.goto((pawl.project / "page.html").as_uri(), wait_until="commit")
            for event in ("console", "pageerror", "dialog", "request"):
                tab.on(event, lambda happening: trouble.append(happening))
            await tab.wait_for_selector("#rows > *")
            return tab

        view.trouble = trouble
        yield view
        await browser.close()
    assert trouble == []


def steps(number):
    for n in range(1, number + 1):
        usage = Usage(100, 10, context=n * 30, cost=0.01)
        call = Call(f"{n}.0", "id", "bash", "{}")
        yield Reply(n, "a/b", "", (call,), usage=usage, started=n * 2, time=n * 2 + 1, window=100_000)
        outcome = "repeated" if n == 1234 else "ok"
        yield Result(call.key, outcome, f"output <{n}>", f"command {n}", started=n * 2 + 1, time=n * 2 + 2)


async def test_hostile_text_in_every_field_stays_text(desk, view):
    x, files = HOSTILE, (Attachment(HOSTILE, "AAAA", HOSTILE),)
    parts = Reasoning(x), Text(x), ProviderCall(x, x, x), ProviderResult(x, x), Call("1.0", x, x, x)
    entries = (
        Prompt(x, files, x, x, time=1),
        e.Failed(Failure("transient", x), x, started=1, time=2),
        e.Switched(x + x, time=2),
        Note(x, x, time=2),
        Reply(1, x, x, parts, usage=Usage(1, 1, context=1), started=2, time=3),
        e.Started("1.0", x, time=3),
        Result("1.0", "error", x, x, {"exit": x, "sessionId": x}, files, started=3.5, time=4),
        e.Changed("1.0", skipped=(x,), time=4),
        e.Compacted((), e.Facts(), 2, 1, x, started=4, reason=x, time=5),
        e.Stopped("error", x, time=5),
    )
    id = desk.keep(*entries, title=x, directory=f"/{x}".replace("\0", ""))
    desk.keep(*entries, title=x, parent=id)
    tab = await view(id)
    assert SHOWN in await tab.title()
    assert await tab.locator("#rows .row").count() == 18
    for _ in range(18):
        await expect(tab.locator("#details")).to_contain_text(SHOWN)
        assert await tab.locator("img, script:not([type]), iframe").count() == 0
        assert not set(await tab.text_content("body")) & set("\u202e\0\x1b")
        await tab.keyboard.press("j")


async def test_a_click_shows_a_shell_calls_diff_in_light_and_dark_and_the_policy_holds(desk, view):
    name = "<img src=x onerror=alert(1)>"
    await desk.agent(calls("bash", command=f"echo '{name}' > '{name}'"), says("Done."), auto=True).run("Go")
    tab = await view((await desk.report()).id)
    await tab.locator(".row.call").click()
    await expect(tab.locator("#details pre .added")).to_have_text(f"+{name}")
    await expect(tab.locator("#details h3").first).to_contain_text(name)

    async def is_light():
        return await tab.evaluate("+getComputedStyle(document.documentElement).backgroundColor.match(/\\d+/)[0] > 127")

    assert await is_light()
    await tab.emulate_media(color_scheme="dark")
    assert not await is_light()
    await tab.click("#theme")
    assert await is_light()

    assert view.trouble == []
    assert await tab.evaluate("fetch('data:,x').then(() => 'loaded', () => 'refused')") == "refused"
    with pytest.raises(Exception, match="TrustedHTML"):
        await tab.evaluate("document.body.innerHTML = '<b>'")
    view.trouble.clear()


async def test_3000_steps_are_scrolled_searched_and_jumped_to_with_few_elements(desk, view):
    tab = await view(desk.keep(Prompt("Go", time=1), *steps(3_000), e.Stopped("max_steps", "Enough.", time=6_002)))
    await expect(tab.locator("#totals")).to_contain_text("$30.00")
    await tab.keyboard.press("End")
    await expect(tab.locator("#rows")).to_contain_text("command 3000")
    assert await tab.locator("*").count() < 1_000
    await tab.keyboard.press("/")
    await tab.keyboard.type("OUTPUT <777>")
    await expect(tab.locator("#rows .what")).to_have_text(["bashcommand 777"])
    await tab.locator(".flag.loop").click()
    await expect(tab.locator("#details h2")).to_have_text("Step 1234")
    await expect(tab.locator("#rows [aria-selected=true]")).to_be_in_viewport()
    await tab.get_by_role("button", name="Failed calls 1").click()
    await expect(tab.locator("#rows .what")).to_have_count(1)
    await tab.locator("figure", has_text="Window").locator(".plot").click()
    await expect(tab.locator("#details h2")).to_contain_text(re.compile(r"Step 1[45]\d\d"))


async def test_a_session_in_which_nothing_happened(desk, view):
    await expect((await view(desk.keep())).locator("#rows")).to_have_text("Nothing happened yet.")
