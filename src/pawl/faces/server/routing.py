"""Routes as plain functions. Their signatures check each request, and make the OpenAPI document."""

import inspect
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from functools import cached_property
from typing import Any, TypeVar
from urllib.parse import unquote

import msgspec
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from pawl import __version__
from pawl.core.errors import PawlError, ToolFailure
from pawl.faces.opencode.shapes import Json
from pawl.faces.server.errors import explain
from pawl.faces.server.folder import Folder
from pawl.faces.server.hub import Hub
from pawl.faces.server.live import Live

Handler = TypeVar("Handler", bound=Callable[..., Awaitable[object]])


class Visit:
    """One request, as a route sees it."""

    def __init__(self, hub: Hub, request: Request) -> None:
        self.hub, self._request = hub, request
        self.path: dict[str, str] = request.path_params
        self.headers: dict[str, str] = {}  # For the response.

    @property
    def id(self) -> str:
        """The session's."""
        return self.path.get("sessionID", "")

    @cached_property
    def folder(self) -> Folder:
        query, header = self._request.query_params, self._request.headers.get("x-opencode-directory", "")
        named = query.get("directory") or query.get("location[directory]") or unquote(header)
        return self.hub.folder(named or self.hub.directory)

    @asynccontextmanager
    async def idle_session(self) -> AsyncIterator[Live]:
        """For work that cannot join a run. opencode's UI ignores the response to it, so a refusal is a toast too."""
        try:
            async with self.hub.use(self.id) as live:
                live.check_idle()
                yield live
        except PawlError as error:
            self.hub.bus.publish(self.folder.directory, "tui.toast.show", {"message": str(error), "variant": "error"})
            raise


class Operation:
    """`handler` takes a `Visit`, and then the `body` and the `query` if it has parameters of those names."""

    def __init__(self, method: str, path: str, handler: Callable[..., Awaitable[object]]) -> None:
        self.method, self.path, self._handler = method, path, handler
        self._types = inspect.get_annotations(handler)

    async def respond(self, hub: Hub, request: Request) -> Response:
        visit, status = Visit(hub, request), 200
        try:
            result = await self._handler(visit, **await self._arguments(request))
        except (PawlError, ToolFailure, OSError) as error:
            status, result = explain(error, visit.id)
        if isinstance(result, Response):
            return result
        if result is None:
            return Response(status_code=204)
        return Response(hub.encode(result), status, visit.headers, "application/json")

    async def _arguments(self, request: Request) -> Json:
        found = {}
        try:
            if "query" in self._types:
                found["query"] = msgspec.convert(dict(request.query_params), self._types["query"], strict=False)
            if "body" in self._types:
                found["body"] = msgspec.json.decode(await request.body() or b"{}", type=self._types["body"])
        except (ValueError, RecursionError) as error:
            raise PawlError(f"The request is not as GET /doc describes it: {error}") from None
        return found

    def document(self, schema: Callable[[object], Json]) -> Json:
        text = {"type": "string"}
        parameters: list[Json] = [{"name": "directory", "in": "query", "schema": text}]
        for name in re.findall(r"{(\w+)}", self.path):
            parameters.append({"name": name, "in": "path", "required": True, "schema": text})
        for field in msgspec.structs.fields(self._types["query"]) if "query" in self._types else ():
            place = {"name": field.encode_name, "in": "query", "required": field.required}
            parameters.append(place | {"schema": schema(field.type)})
        found: Json = {"summary": inspect.getdoc(self._handler), "parameters": parameters}
        if "body" in self._types:
            found["requestBody"] = {"content": {"application/json": {"schema": schema(self._types["body"])}}}
        if (result := self._types["return"]) is None:
            return found | {"responses": {"204": {"description": "Accepted."}}}
        streams = result is StreamingResponse
        content = {"text/event-stream": {}} if streams else {"application/json": {"schema": schema(result)}}
        return found | {"responses": {"200": {"description": "In opencode's shape.", "content": content}}}


class Routes(list[Operation]):
    def __call__(self, method: str, path: str) -> Callable[[Handler], Handler]:
        def add(handler: Handler) -> Handler:
            self.append(Operation(method, path, handler))
            return handler

        return add


def openapi(operations: Sequence[Operation]) -> Json:
    schemas: Json = {}
    paths: dict[str, Json] = {}

    def schema(type: Any) -> Json:
        (found,), components = msgspec.json.schema_components([type], ref_template="#/components/schemas/{name}")
        schemas.update(components)
        return found

    for operation in operations:
        paths.setdefault(operation.path, {})[operation.method.lower()] = operation.document(schema)
    return {
        "openapi": "3.1.0",
        "info": {"title": "pawl", "version": __version__},
        "security": [{"password": []}],
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": {"password": {"type": "http", "scheme": "basic"}}},
    }
