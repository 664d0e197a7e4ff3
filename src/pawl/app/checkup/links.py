"""Checks of the other programs that the config names."""

import asyncio
from collections.abc import Iterator

from pawl.app.checkup.finding import SECONDS, Finding, masked
from pawl.app.features.diagnostics import language_servers_in
from pawl.app.features.formatters import formatters_in, toolchain_of
from pawl.app.features.hooks import hooks_in, unknown_events
from pawl.app.features.mcp import address_of
from pawl.app.project import Project
from pawl.core.errors import PawlError
from pawl.links.child import LinkError
from pawl.links.lsp.server import LanguageServer
from pawl.links.lsp.table import NAMES
from pawl.links.mcp.listing import Listing
from pawl.links.mcp.server import Server
from pawl.links.toolchain import Program


async def check_mcp(project: Project, *names: str) -> list[Finding]:
    """Connects to these servers, or to all. What it learns of their tools is kept for later runs."""
    found = await asyncio.gather(*(_mcp_server(project, name) for name in names or project.config.mcp))
    return [masked(project, finding) for findings in found for finding in findings]


async def check_hooks(project: Project) -> list[Finding]:
    try:
        events = dict.fromkeys(hook.event for hook in hooks_in(project.config))
    except PawlError as error:
        return [Finding("hooks", "fail", str(error))]
    warnings = [Finding("hooks", "warn", sentence) for sentence in unknown_events(project.config)]
    return warnings or ([Finding("hooks", "ok", f"Set for {', '.join(events)}.")] if events else [])


async def check_formatters(project: Project) -> list[Finding]:
    if project.config.formatter is False:
        return []
    found, findings = _installed(project, "formatter", formatters_in(project.config))
    used = [f"{p.name} ({' '.join(p.extensions)})" for p, _ in found]
    findings += (
        Finding(f"formatter {p.name}", "warn", "It never runs. Give it `extensions`.")
        for p, _ in found
        if not p.extensions
    )
    return [Finding("formatter", "ok" if used else "off", ", ".join(used) or "None applies in this folder."), *findings]


async def check_language_servers(project: Project) -> list[Finding]:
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
    findings += await asyncio.gather(*(start(*each) for each in _in_use(found)))
    return findings or [Finding("lsp", "warn", "No server is installed. Install one, such as pyright or gopls.")]


def _in_use(servers: list[tuple[Program, str]]) -> Iterator[tuple[Program, str]]:
    """A built-in server serves only the kinds of file that no earlier one has taken."""
    taken: set[str] = set()
    for program, executable in servers:
        if program.custom or not taken.issuperset(program.extensions):
            yield program, executable
        taken.update(program.extensions if program.name in NAMES else ())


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
    counts = {"tool": len(listing.tools)} | ({"prompt": len(listing.prompts)} if listing.prompts else {})
    offered = ", ".join(f"{count} {kind}{'s' * (count != 1)}" for kind, count in counts.items())
    warnings = [Finding(subject, "warn", warning) for warning in listing.warnings]
    return [Finding(subject, "ok", f"{offered}."), *warnings]
