"""The routes, behind the door, on a socket."""

import asyncio
import socket
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from pawl.faces.opencode.shapes import Json
from pawl.faces.server.door import Door
from pawl.faces.server.errors import failure
from pawl.faces.server.hub import Hub
from pawl.faces.server.routes import catalog, events, files, prompts, sessions, vcs
from pawl.faces.server.routing import Routes, Visit, openapi
from pawl.models.http import connections

MAX_BODY = 48 * 1024 * 1024  # Room for the longest prompt, or for several images.
FAREWELL = 2  # Seconds that clients get to read their last responses.

route = Routes([*prompts.route, *sessions.route, *events.route, *catalog.route, *files.route, *vcs.route])


@route("GET", "/doc")
async def doc(visit: Visit) -> Json:
    """This document."""
    return openapi(route)


def _refuse(request: Request, error: Exception) -> Response:
    status = error.status_code if isinstance(error, HTTPException) else 400
    if status in (404, 405):
        advice = f"pawl does not serve {request.method} {request.url.path}. GET /doc lists what it does."
        return failure(status, "NotFoundError", advice)
    return failure(status, "BadRequest", f"The request's body is incomplete, or over {MAX_BODY >> 20} MB.")


def _crashed(request: Request, error: Exception) -> Response:
    """Starlette then raises it again, and uvicorn prints the traceback."""
    return failure(500, "UnknownError", f"pawl failed with {type(error).__name__}. The server has printed why.")


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # uvicorn would wait for the responses first, and those wait for the runs.


@asynccontextmanager
async def serving(
    hub: Hub, listening: socket.socket, username: str, password: str, origins: Collection[str]
) -> AsyncIterator[None]:
    """Serves until the block ends. Runs are then interrupted, and clients hear how they ended."""
    app = Starlette(
        routes=[Route(each.path, partial(each.respond, hub), methods=[each.method]) for each in route],
        exception_handlers={HTTPException: _refuse, ClientDisconnect: _refuse, Exception: _crashed},
        max_body_size=MAX_BODY,
    )
    config = uvicorn.Config(
        Door(app, username, password, origins),
        lifespan="off",
        ws="none",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=120,  # Longer than clients keep theirs, so that no request meets a closing connection.
    )
    server, home = _Server(config), hub.folder(hub.directory)
    async with connections(), asyncio.TaskGroup() as tasks:
        answering = tasks.create_task(server.serve([listening]))
        tidying = tasks.create_task(hub.leases.keep_tidy())
        home.prices.load(home.default_model)  # Now, so that no client's first read of a session waits for the list.
        yield
        tidying.cancel()
        await hub.close()
        server.should_exit = True
        await asyncio.wait([answering], timeout=FAREWELL)
        for connection in list(server.server_state.connections):
            connection.transport.abort()
        server.force_exit = True
