"""`pawl demo`: the real processor and tools in a scratch folder. Only the model is scripted."""

import asyncio
import itertools
import os
import re
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import click
import msgspec

from pawl.app.agent import Agent
from pawl.core.entries import StopReason
from pawl.core.window import Window
from pawl.faces.cli.outbox import Outbox
from pawl.faces.cli.watching import Display
from pawl.ports import Request
from pawl.testing import Script, ScriptedModel, calls, results, says


class Scene(msgspec.Struct, frozen=True):
    title: str
    prompt: str
    model: Callable[[], ScriptedModel]
    ends: StopReason = "done"
    trace: bool = False


def _names_the_project() -> ScriptedModel:
    def answer(request: Request) -> Script:
        (name,) = re.findall(r'"name": "(.*?)"', results(request)[-1].output)
        return says(f"项目名是 {name}。")

    return ScriptedModel(calls("read", filePath="package.json"), answer)


def _looks_around() -> ScriptedModel:
    def answer(request: Request) -> Script:
        listing, readme = (result.output.splitlines() for result in results(request))
        return says(f"The folder has {len(listing)} entries, and the README begins: {readme[0].partition('|')[2]}")

    return ScriptedModel(calls("read", filePath=".") + calls("read", filePath="README.md", limit=20), answer)


def _goes_round() -> ScriptedModel:
    return ScriptedModel(then=itertools.repeat(calls("read", filePath="package.json")))


def _reads_it_all() -> ScriptedModel:
    found: list[str] = []

    def read_on(request: Request) -> Script:
        output = results(request)[-1].output
        if not found:
            found.append(output.splitlines()[0])
            return calls("read", filePath=found[0])
        if column := re.search(r"column=(\d+)\.\]$", output):
            return calls("read", filePath=found[0], offset=1, column=int(column[1]))
        return says(f"I read all of {Path(found[0]).name}. It ends with: {output.splitlines()[0][-30:]}")

    search = calls("glob", pattern="node_modules/**/*.min.js")
    summary = says("I am reading the bundle piece by piece. So far it only defines numbered functions.")
    return ScriptedModel(search, then=itertools.repeat(read_on), window=Window(64_000, 4_000), summary=summary)


SCENES = (
    Scene("A tool call, then an answer", "读一下 package.json 然后告诉我项目名", _names_the_project),
    Scene(
        "The whole flow, as --trace shows it",
        "List the folder, and read 20 lines of README.md",
        _looks_around,
        trace=True,
    ),
    Scene("A model that loops is told, then stopped", "Check package.json", _goes_round, ends="loop"),
    Scene("A file twice the size of the window", "Find the minified bundle, and read all of it", _reads_it_all),
)


@click.command()
def demo() -> None:
    """Show pawl at work in a scratch folder. It needs no key and no network: the model is scripted."""
    with tempfile.TemporaryDirectory(prefix="pawl-demo-") as scratch, closing(Outbox()) as outbox:
        outbox.out("The model in this demo is scripted. The processor, the tools and the journal are the real ones.\n")
        # None of the user's settings come in, and no session stays behind.
        path = os.environ.get("PATH", os.defpath)
        os.environ.clear()
        os.environ.update(PATH=path, HOME=scratch)
        asyncio.run(_play(_furnish(Path(scratch, "project")), outbox))
        outbox.out(
            "\nFor a real model, run `pawl`, which helps you to pick one. In a clone, that is `.venv/bin/pawl`.\n"
        )


async def _play(project: Path, outbox: Outbox) -> None:
    for number, scene in enumerate(SCENES, 1):
        outbox.out(f"\n{number}. {scene.title}\n> {scene.prompt}\n")
        async with Agent(scene.model(), directory=project).session() as session:
            Display(outbox, trace=scene.trace).watch(session)
            stopped = await session.run(scene.prompt)
        if stopped.reason != scene.ends:
            raise click.exceptions.Exit(130 if stopped.reason == "interrupted" else 1)


def _furnish(project: Path) -> Path:
    files = {
        "package.json": '{\n  "name": "lantern-fish",\n  "version": "1.0.0"\n}\n',
        "README.md": "# Lantern fish\n" + "".join(f"Line {n} of the manual.\n" for n in range(2, 41)),
        ".gitignore": "node_modules/\n",
        "node_modules/glow/glow.min.js": "".join(f"function f{n}(a){{return a*{n}}}" for n in range(17_000)),
    }
    for name, text in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)
    return project
