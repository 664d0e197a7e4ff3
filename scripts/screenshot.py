"""Makes the README's picture from the real program, with a scripted model: `python -m scripts.screenshot`.

It needs the DejaVu fonts.
"""

import os
import sys
import tempfile
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from gauntlet.agents import Pawl
from gauntlet.model import Model
from gauntlet.script import Call, Pause, Text, edit, read, shell
from tests.terminal.emulator import ENTER, Screen, Terminal

PICTURE = Path(__file__).parent.parent / "docs/images/terminal.png"
SIZE, CELL, MARGIN = 25, (15, 32), 32
INKS = {"dark": ("#e4e4e4", "#1c1c1c"), "light": ("#1c1c1c", "#ffffff")}

RETRY = '''\
import time


def retry(action, tries=3, delay=0.01):
    """Calls `action` until it succeeds."""
    for attempt in range(tries):
        try:
            return action()
        except OSError:
            time.sleep(delay)
'''
TEST = """\
import unittest

from retry import retry


class Retry(unittest.TestCase):
    def test_gives_the_result(self):
        self.assertEqual(retry(lambda: 7), 7)

    def test_raises_the_last_error(self):
        self.assertRaises(OSError, retry, lambda: open("/missing"))
"""
FIX = "            if attempt == tries - 1:\n                raise\n            time.sleep(delay * 2**attempt)"


def todos(*states: str) -> Call:
    names = ("Raise the last error", "Run the tests", "Check the callers")
    return Call("todowrite", {"todos": [{"content": n, "status": s} for n, s in zip(names, states, strict=True)]})


REPLIES = [
    [Call("grep", {"pattern": "def retry"}), read("retry.py")],
    [
        Text("When every try fails, the loop ends and `retry` returns **None**. It should raise."),
        todos("in_progress", "pending", "pending"),
        edit("retry.py", "            time.sleep(delay)", FIX),
    ],
    [todos("completed", "in_progress", "pending"), shell("python3 -m unittest")],
    [todos("completed", "completed", "in_progress")],
    [Pause(60)],
]


def draw(screen: Screen, shade: str = "dark") -> Image.Image:
    rows = max(y for y in range(screen.lines) if screen.row(y)) + 1
    (width, height), (ink, paper) = CELL, INKS[shade]
    image = Image.new("RGB", (screen.columns * width + 2 * MARGIN, rows * height + 2 * MARGIN), paper)
    pen = ImageDraw.Draw(image)
    names = ("SansMono", "SansMono-Bold", "SansMono-Oblique", "SansMono-BoldOblique", "Sans")
    fonts = [ImageFont.truetype(f"DejaVu{name}.ttf", SIZE) for name in names]

    def colour(name: str, default: str) -> str:
        return default if name == "default" else name if name.isalpha() and len(name) != 6 else f"#{name}"

    for y in range(rows):
        for x in range(screen.columns):
            cell, left, top = screen.buffer[y][x], MARGIN + x * width, MARGIN + y * height
            at_cursor = (x, y) == (screen.cursor.x, screen.cursor.y)
            pen.rectangle((left, top, left + width, top + height), ink if at_cursor else colour(cell.bg, paper))
            font = fonts[-1 if "\u2800" <= cell.data <= "\u28ff" else cell.bold + 2 * cell.italics]
            pen.text((left, top + 1), cell.data, paper if at_cursor else colour(cell.fg, ink), font)
    return image


def main() -> None:
    model = Model(Pawl().translate)
    model.play(iter(REPLIES))
    with tempfile.TemporaryDirectory() as home:
        project = Path(home, "lantern")
        project.mkdir()
        (project / "retry.py").write_text(RETRY)
        (project / "test_retry.py").write_text(TEST)
        env = {"HOME": os.path.realpath(home), "PATH": os.environ["PATH"], "COLORTERM": "truecolor"}
        env |= {"ANTHROPIC_API_KEY": "scripted", "ANTHROPIC_BASE_URL": model.url}
        terminal = Terminal(
            [Path(sys.executable).with_name("pawl"), "-m", "claude-sonnet-4-5"],
            cwd=project,
            env=env,
            columns=96,
            rows=44,
        )
        try:
            terminal.see("build")
            terminal.press("retry() hides failures. Find out why, and fix it.", ENTER)
            terminal.see("2 of 3 done", "$0.")
            terminal.press("Keep the signature as it is.", ENTER, "Then add a line to the changelog")
            terminal.see("at the next step", "changelog")
            draw(terminal.screen).save(PICTURE, optimize=True)
        finally:
            terminal.close()
            model.close()


if __name__ == "__main__":
    main()
