"""Tries each thing that a run depends on, for `pawl doctor` and `pawl mcp`."""

import asyncio
import os
import sys
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, closing
from pathlib import Path
from typing import Literal

from pawl.app import sessions
from pawl.app.features.diagnostics import language_servers_in
from pawl.app.features.formatters import formatters_in, toolchain_of
from pawl.app.features.hooks import hooks_in, unknown_events
from pawl.app.features.mcp import address_of
from pawl.app.folders import data_folder
from pawl.app.providers.keys import keys_of
from pawl.app.providers.table import PROVIDERS
from pawl.app.wiring import Project
from pawl.core.errors import PawlError
from pawl.core.messages import Prompt
from pawl.core.parts import Value
from pawl.core.stream import StreamError
from pawl.links.child import Launch, LinkError, installed, run
from pawl.links.lsp.server import LanguageServer
from pawl.links.mcp.listing import Listing
from pawl.links.mcp.server import Server
from pawl.links.toolchain import Program
from pawl.ports import Request
from pawl.runtime.recorder import Recorder
from pawl.workspace.sandbox import sandbox_kind
from pawl.workspace.sandbox.sandbox import open_sandbox

MODEL_SECONDS, SECONDS = 90.0, 20.0

State = Literal["ok", "off", "warn", "fail"]


class Finding(Value, frozen=True):
    """Unless all is well, `text` ends with the remedy."""

    subject: str
    state: State
    text: str


async def check_all(directory: Path, model: str | None) -> AsyncIterator[Finding]:
    """The checks run side by side, and their findings come in order."""
    try:
        project = Project(directory)
    except PawlError as error:
        yield Finding("config", "fail", str(error))
        return
    checks = [
        _config(project),
        _keys(project),
        _model(project, model),
        _programs(project),
        _sandbox(project),
        _journal(),
        _hooks(project),
        _formatters(project),
        _language_servers(project),
        check_mcp(project),
    ]
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(check) for check in checks]
        for task in tasks:
            for finding in await task:
                yield _masked(project, finding)


async def check_mcp(project: Project, *names: str) -> list[Finding]:
    """Connects to these servers, or to all. What it learns of their tools is kept for later runs."""
    found = await asyncio.gather(*(_mcp_server(project, name) for name in names or project.config.mcp))
    return [_masked(project, finding) for findings in found for finding in findings]


def _masked(project: Project, finding: Finding) -> Finding:
    return Finding(finding.subject, finding.state, Recorder(secrets=project.secrets).mask(finding.text))


async def _config(project: Project) -> list[Finding]:
    notices = project.config.notices
    untrusted = [Finding("trust", "warn", notice) for notice in notices if "`pawl trust`" in notice]
    others = [Finding("config", "warn", notice) for notice in notices if "`pawl trust`" not in notice]
    return [
        *(others or [Finding("config", "ok", "Read with no complaint.")]),
        *(untrusted or [Finding("trust", "ok", "Nothing in this project waits for it.")]),
    ]


async def _keys(project: Project) -> list[Finding]:
    config = project.config
    sources = {id: keys_of(id, config, project.env) for id in (*config.provider, *PROVIDERS, *config.keys)}
    if found := [f"{id} ({next(iter(keys))})" for id, keys in sources.items() if keys]:
        return [Finding("keys", "ok", ", ".join(found))]
    return [Finding("keys", "warn", "None, which will do only for a local model. Store one with `pawl auth login`.")]


async def _model(project: Project, name: str | None) -> list[Finding]:
    started = time.monotonic()
    try:
        agent = project.agent(None)
        model = project.model(name or agent.model, agent.variant)
        async with asyncio.timeout(MODEL_SECONDS):
            await model.window()  # Which also finds out what a local server has loaded.
            async with aclosing(model.stream(Request("Be brief.", (), [Prompt("Say OK.")], 16))) as events:
                failures = [event.failure async for event in events if isinstance(event, StreamError)]
    except PawlError as error:
        return [Finding("model", "fail", str(error))]
    except TimeoutError:
        return [Finding("model", "fail", f"{model.name} gave no answer in {MODEL_SECONDS:g} s. Check its address.")]
    if failures:
        return [Finding("model", "fail", f"{model.name}: {failures[0].message}")]
    return [Finding("model", "ok", f"{model.name} answered in {time.monotonic() - started:.1f} s.")]


async def _programs(project: Project) -> list[Finding]:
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


async def _sandbox(project: Project) -> list[Finding]:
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


async def _journal() -> list[Finding]:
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


async def _hooks(project: Project) -> list[Finding]:
    try:
        events = dict.fromkeys(hook.event for hook in hooks_in(project.config))
    except PawlError as error:
        return [Finding("hooks", "fail", str(error))]
    warnings = [Finding("hooks", "warn", sentence) for sentence in unknown_events(project.config)]
    return warnings or ([Finding("hooks", "ok", f"Set for {', '.join(events)}.")] if events else [])


async def _formatters(project: Project) -> list[Finding]:
    if project.config.formatter is False:
        return []
    found, findings = _installed(project, "formatter", formatters_in(project.config))
    toolchain, anywhere = toolchain_of(project), str(project.directory / "file")
    used = [p.name for p, _ in found if p.named or not p.markers or toolchain.marked(p, anywhere)]
    return [Finding("formatter", "ok" if used else "off", ", ".join(used) or "None applies in this folder."), *findings]


async def _language_servers(project: Project) -> list[Finding]:
    if project.config.lsp is False:
        return [Finding("lsp", "off", 'Set "lsp": true to have the model told of the errors that its edits add.')]

    async def start(program: Program, executable: str) -> Finding:
        server = LanguageServer(program, executable, project.root, toolchain_of(project))
        try:
            if await asyncio.wait_for(server.ready(), SECONDS):
                return Finding(f"lsp {program.name}", "ok", f"Starts, for {' '.join(program.extensions) or 'any file'}")
        except TimeoutError:
            server.trouble = f"gave no answer within {SECONDS:g} s"
        finally:
            await server.close()
        remedy = f"Mend it, or set lsp.{program.name}.disabled."
        return Finding(f"lsp {program.name}", "fail" if program.named else "warn", f"It {server.trouble}. {remedy}")

    found, findings = _installed(project, "lsp", language_servers_in(project.config))
    findings += await asyncio.gather(*(start(*each) for each in found))
    return findings or [Finding("lsp", "warn", "No server is installed. Install one, such as pyright or gopls.")]


def _installed(project: Project, key: str, programs: list[Program]) -> tuple[list[tuple[Program, str]], list[Finding]]:
    toolchain = toolchain_of(project)
    found = [(program, toolchain.find(program, str(project.directory / "file"))) for program in programs]
    findings = [
        Finding(
            f"{key} {program.name}", "fail", f"It is not installed. Install it, or give {key}.{program.name}.command."
        )
        for program, executable in found
        if program.named and not executable
    ]
    if not toolchain.sandboxed:
        findings.append(
            Finding(key, "warn", f"With no sandbox, only those that `{key}` names are run. Name yours there.")
        )
    return [(program, executable) for program, executable in found if executable], findings


async def _mcp_server(project: Project, name: str) -> list[Finding]:
    subject = f"mcp {name}"
    try:
        if name in project.config.mcp and not project.config.mcp[name].enabled:
            return [Finding(subject, "off", "Disabled in the config.")]
        server = Server(address_of(project, name), project.child_env)
    except PawlError as error:
        return [Finding(subject, "fail", str(error))]
    try:
        outcome = await server.reach()
    finally:
        await server.close()
    if isinstance(outcome, LinkError):
        return [Finding(subject, "fail", f"It {outcome}.")]
    listing = server.listing or Listing()
    count = len(listing.tools)
    warnings = [Finding(subject, "warn", warning) for warning in listing.warnings]
    return [Finding(subject, "ok", f"{count} tool{'s' * (count != 1)}."), *warnings]
