"""Asks a server what it offers: its models, and the window that each was really loaded with."""

import asyncio
from typing import Any
from urllib.parse import urlencode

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
    listed = next(iter(models.values())) if len(models) == 1 else models.get(id)  # A lone model answers to any name.
    return replace(endpoint, context=listed or await _loaded_window(endpoint))


async def offered(endpoint: Endpoint) -> tuple[Endpoint, dict[str, int | None]]:
    """The endpoint at the address that answers, and its models, each with its window if the list gives it."""
    path = "/models?limit=1000" if endpoint.dialect == "anthropic" else "/models"  # Its pages hold 20 otherwise.
    for base in (endpoint.base, *endpoint.other_bases):
        try:
            listing = await _ask(endpoint, join(api_bases(base, version_first=True)[0], path))
        except Unavailable:
            continue
        models = _windows(listing, "data", "id")
        if endpoint.dialect == "google":
            models = {name.removeprefix("models/"): window for name, window in models.items()}
        return replace(endpoint, base=base), models
    raise Unavailable


async def _loaded_window(endpoint: Endpoint) -> int | None:
    """Each kind of server has a page of its own for this."""
    root = endpoint.base.rstrip("/").removesuffix("/v1")
    if endpoint.dialect in ("", "llamacpp"):
        # llama.cpp's router of several models must be told which. A lone server ignores the query.
        query = f"?{urlencode({'model': endpoint.id, 'autoload': 'false'})}" if endpoint.dialect else ""
        props = await _ask(endpoint, join(root, f"/props{query}"))
        if window := count(props, "default_generation_settings", "n_ctx"):
            return window
    if endpoint.dialect in ("", "lmstudio") and (listing := await _ask(endpoint, join(root, "/api/v0/models"))):
        return _windows(listing, "data", "id").get(endpoint.id)
    if endpoint.dialect in ("", "ollama") and (running := await _ask(endpoint, join(root, "/api/ps"))):
        if not _ollama_window(running, endpoint.id):
            # Ollama settles the window when it loads a model, and a request with no prompt does just that.
            await _ask(endpoint, join(root, "/api/generate"), {"model": endpoint.id})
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


async def _ask(endpoint: Endpoint, url: str, body: Any = None) -> Any:
    """The page's JSON, or None if the server has no such page. A `body` sets it to work, so that may take long."""
    deadline = asyncio.get_running_loop().time() + (PATIENCE if body is None else endpoint.deadlines.headers)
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
