"""A model against real servers on loopback."""

import asyncio
import gc
import select
import socket
import subprocess
import sys
import threading
import warnings

import pytest

from gauntlet.script import Cut, Text, read
from pawl.core import stream as s
from pawl.core.messages import Prompt
from pawl.models import http
from pawl.models.endpoint import Deadlines
from pawl.models.remote import PROTOCOLS, RemoteModel
from tests.models.support import KEY, answer, ask, endpoint, failure_of, only, request, sse, text_of

CHAT = "/v1/chat/completions"
CHUNK = sse({"choices": [{"delta": {"content": "a"}}]})
THOUGHT = sse({"choices": [{"delta": {"reasoning": "a"}}]})


def model(site, path="", **settings):
    return RemoteModel(endpoint("chat", site.url + path, **settings))


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_a_reply_and_then_a_reset(server, protocol):
    server.dribble = 7
    server.play(iter([[Text("项目 🐟"), read("a")], [Text("Half"), Cut()]]))
    remote = RemoteModel(endpoint(protocol, server.url))

    events = await ask(remote)

    assert (events[0], type(events[-2]), events[-1]) == (s.StepStart(protocol), s.StepFinish, s.StreamEnd())
    assert (text_of(events), [call.name for call in only(events, s.ToolCall)]) == ("项目 🐟", ["read"])
    assert (await failure_of(remote)).kind == "transient"


async def test_https_needs_trust_and_keeps_its_connection(sites, certificate, monkeypatch):
    site = sites(certificate)
    site.pages[CHAT] = answer()
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    failure = await failure_of(model(site))
    assert (failure.kind, "SSL_CERT_FILE" in failure.message, site.seen) == ("fatal", True, [])

    monkeypatch.setenv("SSL_CERT_FILE", str(certificate[0]))
    async with http.connections():
        for _ in range(3):
            assert text_of(await ask(model(site), Prompt("x" * 2_000_000))) == "Hi."
    assert len(site.ports) == 1
    headers = site.seen[0][1]
    assert (headers["authorization"], headers["expect"]) == (f"Bearer {KEY}", None)


@pytest.mark.parametrize("secure", [False, True])
async def test_a_proxy_carries_all_but_loopback(sites, certificate, monkeypatch, secure):
    site, proxy = sites(certificate), sites(certificate if secure else None)
    site.pages[CHAT] = 429, {"retry-after": "2"}, b"Later."

    def tunnel(handler):
        handler.begin(200, {"via": "proxy"})
        with socket.create_connection(site.server_address) as far:
            other = {far: handler.connection, handler.connection: far}
            while data := (ready := select.select(other, [], [])[0][0]).recv(65_536):
                other[ready].sendall(data)

    proxy.pages["model.invalid:443"] = tunnel
    monkeypatch.setenv("https_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "other.invalid")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate[0]))

    for base in "https://model.invalid", site.url:
        failure = await failure_of(RemoteModel(endpoint("chat", base)))
        assert (failure.status, failure.retry_after) == (429, 2)
    assert proxy.paths == ["model.invalid:443"]


async def test_a_key_follows_no_redirect(sites):
    site, elsewhere = sites(), sites()
    site.pages[CHAT] = 307, {"location": elsewhere.url + CHAT}, b""
    failure = await failure_of(model(site))
    assert (failure.kind, elsewhere.url in failure.message, elsewhere.seen) == ("fatal", True, [])


async def test_a_base_with_no_version_is_tried_with_one_and_that_is_remembered(site):
    site.pages[f"/api{CHAT}?a=1"] = answer()
    for _ in range(2):
        assert text_of(await ask(model(site, "/api/?a=1"))) == "Hi."
    assert site.paths == ["/api/chat/completions?a=1", f"/api{CHAT}?a=1", f"/api{CHAT}?a=1"]


async def test_an_unknown_model_is_not_taken_for_a_wrong_address(site):
    site.pages["/api/chat/completions"] = 404, {}, b'{"error": {"message": "The model `m` does not exist"}}'
    assert "Check the model's name" in (await failure_of(model(site, "/api"))).message
    assert len(site.seen) == 1


async def test_an_address_is_unreachable_only_until_it_has_answered(site):
    def hang_up(handler):
        handler.close_connection = True

    kinds = []
    for page in hang_up, (200, {"content-type": "text/html"}, b"<html>"), answer(), hang_up:
        site.pages[CHAT] = page
        kinds += [event.failure.kind for event in only(await ask(model(site)), s.StreamError)]
    assert kinds == ["unreachable", "unreachable", "transient"]


async def test_an_error_with_status_200_is_read(site):
    site.pages[CHAT] = {"error": {"message": "Incorrect API key provided"}}
    assert (await failure_of(model(site))).kind == "auth"


def forever(opening, beat):
    def page(handler):
        if opening is not None:
            handler.begin()
            handler.wfile.write(opening)
        while not handler.server.closing.wait(0.01):
            handler.wfile.write(beat)

    return page


@pytest.mark.parametrize(
    ("page", "deadlines", "words"),
    [
        (forever(None, b""), Deadlines(headers=0.1), "sent nothing for 0.1 s"),
        (forever(CHUNK, b""), Deadlines(idle=0.1), "sent nothing for 0.1 s"),
        (forever(CHUNK, b": ping\n\n" + sse({"choices": [{"delta": {}}]})), Deadlines(idle=0.1), "sent nothing"),
        (forever(THOUGHT, b""), Deadlines(hidden=0.1), "sent nothing for 0.1 s"),
        (forever(CHUNK, CHUNK), Deadlines(total=0.1), "took longer"),
    ],
)
async def test_every_wait_ends(site, page, deadlines, words):
    site.pages[CHAT] = page
    events = await ask(model(site, deadlines=deadlines), trace=True)
    assert words in events[-1].failure.message


async def test_a_finished_reply_does_not_wait_for_the_server_to_hang_up(site):
    site.pages[CHAT] = forever(answer(), b"")
    assert (await ask(model(site)))[-1] == s.StreamEnd()


async def test_a_response_has_a_greatest_size(site, monkeypatch):
    monkeypatch.setattr(http, "MAX_STREAM", 10_000)
    site.pages[CHAT] = forever(b"", CHUNK * 100)
    assert "is longer than" in (await failure_of(model(site))).message


async def test_closing_the_stream_hangs_up(site):
    gone = threading.Event()

    def page(handler):
        handler.begin()
        handler.wfile.write(CHUNK)
        handler.rfile.read()
        gone.set()

    site.pages[CHAT] = page
    async with http.connections():
        stream = model(site).stream(request())
        while not isinstance(await anext(stream), s.TextDelta):
            pass
        await stream.aclose()
        assert await asyncio.to_thread(gone.wait, 30)


def test_one_model_serves_many_sessions_on_one_loop_after_another(site):
    site.pages[CHAT] = answer()
    shared = model(site)

    async def many():
        return await asyncio.gather(*(ask(shared) for _ in range(20)))

    gc.collect()  # Other tests' garbage must not warn here.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        replies = asyncio.run(many()) + asyncio.run(many())
        gc.collect(1)
    assert ([text_of(events) for events in replies], caught, http._pools) == (["Hi."] * 40, [], {})


async def test_a_trace_shows_each_event_and_no_key(site):
    site.pages[CHAT] = answer(text=KEY)
    lines = [wire.text for wire in only(await ask(model(site), trace=True), s.Wire)]
    assert lines[0].startswith(f"> POST {site.url}{CHAT} (")
    assert (lines[1], lines[-1], len(lines)) == ("< HTTP 200 text/event-stream", "< [DONE]", 7)
    assert KEY not in "".join(lines) + repr(model(site).endpoint)


async def test_a_server_that_cuts_the_prompt_is_reported_once_and_its_count_is_not_believed(site):
    site.pages[CHAT] = answer(tokens=2_048)
    ollama = model(site, dialect="ollama", local=True, context=32_000)
    short, first, second = [await ask(ollama, Prompt("word " * words)) for words in (2_000, 10_000, 10_000)]
    assert [events[-2].usage.context for events in (short, first, second)] == [2_048, 0, 0]
    assert ["OLLAMA_CONTEXT_LENGTH" in text_of(events, s.Notice) for events in (short, first, second)] == [0, 1, 0]


def test_only_the_adapter_in_use_is_imported():
    code = "from pawl.app import providers as p, config as c; import sys\n"
    code += "p.resolve_model(None, c.Config(), {'ANTHROPIC_API_KEY': 'k'}); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    spared = {"genai_prices", *(f"pawl.models.{name}" for name in ("chat", "responses", "failures", "discovery"))}
    assert "pawl.models.anthropic" in loaded and not spared & set(loaded)
