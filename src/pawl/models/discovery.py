"""Asks a server what it offers: its models, and the window that each was really loaded with."""

import asyncio
from typing import Any

import msgspec
from msgspec.structs import replace

from pawl.models import http
from pawl.models.decoding import count
from pawl.models.endpoint import Endpoint
from pawl.models.urls import api_bases, join

PATIENCE = 3.0
WINDOW_FIELDS = (("meta", "n_ctx"), ("max_model_len",), ("loaded_context_length",), ("context_length",))


class Unavailable(Exception):
    """The server is down or still loading, so it is worth asking again."""


async def discover(endpoint: Endpoint) -> Endpoint:
    """The endpoint, with its address, model and window filled in as far as a local server tells them."""
    endpoint, models = await offered(endpoint)
    names = [name for name in models if "embed" not in name]
    id = endpoint.id or (names[0] if names and endpoint.usual_id not in names else endpoint.usual_id)
    endpoint = replace(endpoint, id=id)
    if endpoint.context:
        return endpoint
    # A server of one model answers to any name.
    listed = models.get(id) or (next(iter(models.values())) if len(models) == 1 else None)
    return replace(endpoint, context=listed or await _loaded_window(endpoint))


async def offered(endpoint: Endpoint) -> tuple[Endpoint, dict[str, int | None]]:
    """The endpoint at the address that answers, and its models, each with its window if the list gives it."""
    for base in (endpoint.base, *endpoint.other_bases):
        try:
            listing = await _ask(endpoint, join(api_bases(base, version_first=True)[0], "/models"))
        except Unavailable:
            continue
        return replace(endpoint, base=base), _windows(listing, "data", "id")
    raise Unavailable


async def _loaded_window(endpoint: Endpoint) -> int | None:
    """Each kind of server has a page of its own for this."""
    root = endpoint.base.rstrip("/").removesuffix("/v1")
    if endpoint.dialect in ("", "llamacpp"):
        props = await _ask(endpoint, join(root, "/props"))
        if window := count(props, "default_generation_settings", "n_ctx"):
            return window
    if endpoint.dialect in ("", "lmstudio") and (listing := await _ask(endpoint, join(root, "/api/v0/models"))):
        return _windows(listing, "data", "id").get(endpoint.id)
    if endpoint.dialect in ("", "ollama") and (running := await _ask(endpoint, join(root, "/api/ps"))):
        if not _ollama_window(running, endpoint.id):
            # Ollama settles the window when it loads a model, and a request with no prompt does just that.
            await _ask(endpoint, join(root, "/api/generate"), {"model": endpoint.id}, endpoint.deadlines.headers)
            running = await _ask(endpoint, join(root, "/api/ps"))
        return _ollama_window(running, endpoint.id)
    return None


def _ollama_window(running: Any, id: str) -> int | None:
    windows = _windows(running, "models", "name")
    return windows.get(id) or windows.get(f"{id}:latest")


def _windows(listing: Any, field: str, key: str) -> dict[str, int | None]:
    entries = listing.get(field) if isinstance(listing, dict) else None
    return {
        entry[key]: next(filter(None, (count(entry, *path) for path in WINDOW_FIELDS)), None)
        for entry in (entries if isinstance(entries, list) else ())
        if isinstance(entry, dict) and isinstance(entry.get(key), str)
    }


async def _ask(endpoint: Endpoint, url: str, body: Any = None, patience: float = PATIENCE) -> Any:
    """The page's JSON, or None if the server has no such page."""
    deadline = asyncio.get_running_loop().time() + patience
    async with http.connections():
        exchange = http.send(url, endpoint.all_headers, None if body is None else msgspec.json.encode(body))
        try:
            await exchange.begin(deadline)
            if exchange.status == 503:
                raise Unavailable
            page = await exchange.document(deadline)
            return msgspec.json.decode(page) if exchange.status == 200 else None
        except (http.TransportError, TimeoutError) as error:
            raise Unavailable from error
        except (ValueError, RecursionError):
            return None
        finally:
            exchange.close()
