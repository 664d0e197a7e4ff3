"""Tries each thing that a run depends on, for `pawl doctor`."""

import asyncio
from collections.abc import AsyncIterator
from pathlib import Path

from pawl.app.checkup import basics, links
from pawl.app.checkup.finding import Finding, masked
from pawl.app.project import Project
from pawl.core.errors import PawlError


async def check_all(directory: Path, model: str | None) -> AsyncIterator[Finding]:
    """The checks run side by side, and their findings come in order."""
    try:
        project = Project(directory)
    except PawlError as error:
        yield Finding("config", "fail", str(error))
        return
    checks = [
        basics.check_config(project),
        basics.check_keys(project),
        basics.check_model(project, model),
        basics.check_programs(project),
        basics.check_sandbox(project),
        basics.check_journal(),
        links.check_hooks(project),
        links.check_formatters(project),
        links.check_language_servers(project),
        links.check_mcp(project),
    ]
    for task in [asyncio.create_task(check) for check in checks]:
        for finding in await task:
            yield masked(project, finding)
