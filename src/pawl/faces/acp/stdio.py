"""Serves one editor on standard input and output, for as long as it is there."""

import asyncio
import os
from contextlib import aclosing, closing, suppress
from pathlib import Path
from typing import cast

import acp

from pawl.app import sessions
from pawl.faces.acp.server import Server
from pawl.faces.cli.signals import on_signal


async def serve(directory: Path) -> None:
    reader, writer = await acp.stdio_streams()
    # The protocol now has descriptors of its own. No stray print, and no child process, can reach them.
    os.dup2(2, 1)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    with closing(sessions.open_store()) as store:
        async with aclosing(Server(store, directory)) as server:
            serving = asyncio.create_task(
                acp.run_agent(cast(acp.Agent, server), writer, reader, use_unstable_protocol=True)
            )
            unheard = asyncio.create_task(_until_closed(writer))
            on_signal(unheard.cancel)
            await asyncio.wait([serving, unheard], return_when=asyncio.FIRST_COMPLETED)
            serving.cancel()
            await asyncio.wait([serving])


async def _until_closed(writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        await writer.wait_closed()
