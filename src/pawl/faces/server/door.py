"""Decides who may come in: by the name that they call the server, the page that they come from, and the password."""

import hmac
from base64 import b64decode
from collections.abc import Collection

from starlette.middleware.cors import CORSMiddleware
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from pawl.faces.server.errors import failure

LOOPBACK = ("127.0.0.1", "localhost", "::1")


class Door:
    """`origins` are the web pages that may call. Browsers send a password that they know from any page at all."""

    def __init__(self, app: ASGIApp, username: str, password: str, origins: Collection[str]) -> None:
        self._app, self._origins = app, origins
        self._credentials = f"{username}:{password}".encode(errors="surrogateescape")
        self._cors = CORSMiddleware(
            self._check_password,
            allow_origins=list(origins),
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["x-next-cursor"],
            max_age=86_400,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = HTTPConnection(scope).headers
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        name = host if host.endswith("]") else host.rsplit(":", 1)[0]  # A tunnel may have another port.
        app: ASGIApp = self._cors
        if name.strip("[]") not in LOOPBACK:
            app = failure(403, "Forbidden", "Call this server as 127.0.0.1 or localhost. It answers to no other name.")
        elif origin is not None and origin not in self._origins:
            app = failure(403, "Forbidden", "That web page may not call this server. `--cors ORIGIN` lets one in.")
        await app(scope, receive, send)

    async def _check_password(self, scope: Scope, receive: Receive, send: Send) -> None:
        connection = HTTPConnection(scope)
        scheme, _, token = connection.headers.get("authorization", "").partition(" ")
        try:
            given = b64decode(token if scheme.lower() == "basic" else connection.query_params.get("auth_token", ""))
        except ValueError:
            given = b""
        if hmac.compare_digest(given, self._credentials):
            await self._app(scope, receive, send)
        else:
            await Response(status_code=401, headers={"www-authenticate": 'Basic realm="pawl"'})(scope, receive, send)
