"""Checks of what every run depends on."""

import asyncio
import os
import sys
import time
from contextlib import aclosing, closing
from pathlib import Path

from pawl.app import sessions
from pawl.app.checkup.finding import SECONDS, Finding, State
from pawl.app.folders import data_folder
from pawl.app.project import Project
from pawl.app.providers.keys import keys_of
from pawl.app.providers.table import PROVIDERS
from pawl.core.errors import PawlError
from pawl.core.messages import Prompt
from pawl.core.stream import StreamError
from pawl.links.child import Launch, LinkError, run
from pawl.ports import Request
from pawl.workspace.executables import installed
from pawl.workspace.sandbox import sandbox_kind
from pawl.workspace.sandbox.sandbox import open_sandbox

MODEL_SECONDS = 90.0


async def check_config(project: Project) -> list[Finding]:
    notices = project.config.notices
    untrusted = [Finding("trust", "warn", notice) for notice in notices if "`pawl trust`" in notice]
    others = [Finding("config", "warn", notice) for notice in notices if "`pawl trust`" not in notice]
    return [
        *(others or [Finding("config", "ok", "Read with no complaint.")]),
        *(untrusted or [Finding("trust", "ok", "Nothing in this project waits for it.")]),
    ]


async def check_keys(project: Project) -> list[Finding]:
    config = project.config
    sources = {id: keys_of(id, config, project.env) for id in (*config.provider, *PROVIDERS, *config.keys)}
    if found := [f"{id} ({next(iter(keys))})" for id, keys in sources.items() if keys]:
        return [Finding("keys", "ok", ", ".join(found))]
    return [Finding("keys", "warn", "None, which will do only for a local model. Store one with `pawl auth login`.")]


async def check_model(project: Project, name: str | None) -> list[Finding]:
    started = time.monotonic()
    try:
        agent = project.agent(None)
        model = project.model(name or agent.model, agent.variant)
        project.fallbacks()  # No run starts while one of them lacks a key.
        async with asyncio.timeout(MODEL_SECONDS):
            await model.window()  # Which also finds out what a local server has loaded.
            async with aclosing(model.stream(Request("Be brief.", (), [Prompt("Say OK.")], 16))) as events:
                failures = [event.failure async for event in events if isinstance(event, StreamError)]
    except PawlError as error:
        return [Finding("model", "fail", str(error))]
    except TimeoutError:
        return [Finding("model", "fail", f"{model.name} gave no answer in {MODEL_SECONDS:g} s. Check its address.")]
    if failures:
        return [Finding("model", "fail", failures[0].message)]
    return [Finding("model", "ok", f"{model.name} answered in {time.monotonic() - started:.1f} s.")]


async def check_programs(project: Project) -> list[Finding]:
    async def version(name: str, without: State, why: str) -> Finding:
        try:
            if not (program := installed(name, project.child_env)):
                raise LinkError("is not installed")
            ended = await run(Launch([program, "--version"], Path("/"), project.child_env), SECONDS)
            if ended.code:
                raise LinkError(f"fails: {ended.err.strip()[:200]}")
        except LinkError as error:
            return Finding(name, without, f"It {error}. {why}")
        return Finding(name, "ok", ended.out.partition("\n")[0])

    return [
        await version("git", "fail", "Install Git: search and snapshots need it."),
        await version("rg", "warn", "Install ripgrep for faster search; until then Git does it."),
    ]


async def check_sandbox(project: Project) -> list[Finding]:
    asked, consequence = project.config.sandbox.kind, "so commands that are not plainly read-only ask"
    if asked == "off":
        return [Finding("sandbox", "warn", f"Off, {consequence}. Remove `sandbox` from the config to have one.")]
    sandbox = await asyncio.to_thread(open_sandbox, project.confinement(project.agent(None)), project.child_env)
    if sandbox is None:
        remedy = "Install bubblewrap, or use Linux 6.2 or later." if asked == "auto" else 'Set its `kind` to "auto".'
        what = "None works" if asked == "auto" else f"{asked} does not work"
        return [Finding("sandbox", "warn" if asked == "auto" else "fail", f"{what} here, {consequence}. {remedy}")]
    with closing(sandbox):
        try:
            trial = sandbox.wrap([sys.executable, "-I", "-S", "-c", ""])
            ended = await run(Launch(trial, project.directory, project.child_env), SECONDS)
            if ended.code:
                raise LinkError(f"cannot run a command: {ended.err.strip()[:200]}")
        except (LinkError, OSError) as error:
            return [Finding("sandbox", "fail", f"{sandbox_kind(asked)} {error}. Choose another `sandbox.kind`.")]
    network = "open" if project.config.sandbox.network else "closed"
    return [Finding("sandbox", "ok", f"{sandbox_kind(asked)}, with the network {network}.")]


async def check_journal() -> list[Finding]:
    folder = data_folder()
    try:
        with closing(sessions.open_store()) as store:
            with closing(store.create(str(folder))) as trial:
                pass
            store.discard_if_empty(trial.id)
            count = len(store.sessions())
    except PawlError as error:
        return [Finding("journal", "fail", str(error))]
    if os.stat(folder).st_mode & 0o077:
        return [Finding("journal", "warn", f"Other users can look into {folder}. Close it with `chmod 700`.")]
    return [Finding("journal", "ok", f"{count} session{'s' * (count != 1)} in {folder}.")]
