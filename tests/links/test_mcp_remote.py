import base64
import hashlib
import json
import ssl
import subprocess
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest

from gauntlet.script import Call
from pawl.testing import calls


class Remote(ThreadingHTTPServer):
    """An MCP server on loopback that takes the bearer tokens in `valid`, and its authorization server."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url, self.valid, self.session, self.modern = f"{self.origin}/mcp", {"fixed-key-0123456789"}, "one", False
        self.gateway = False
        self.calls, self.grants, self.revoked, self.asked = [], [], [], {}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, body=None, **headers):
        data = json.dumps(body).encode() if body else b""
        self.send_response(status)
        for name, value in {"content_type": "application/json", "content_length": len(data), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        remote, url = self.server, urlsplit(self.path)
        if url.path == "/about":
            self.reply(200, {"resource": remote.url, "authorization_servers": [remote.origin]})
        elif url.path.startswith("/.well-known/oauth-authorization-server"):
            names = ("authorization", "token", "registration", "revocation")
            endpoints = {f"{name}_endpoint": f"{remote.origin}/{name}" for name in names}
            self.reply(200, {"issuer": remote.origin, "code_challenge_methods_supported": ["S256"], **endpoints})
        elif url.path == "/authorization":
            asked = remote.asked = dict(parse_qsl(url.query))
            self.reply(302, location=f"{asked['redirect_uri']}?{urlencode({'code': 'c', 'state': asked['state']})}")
        else:
            self.reply(405 if url.path == "/mcp" else 404)

    def do_DELETE(self):
        self.reply(200)

    def do_POST(self):
        remote, body = self.server, self.rfile.read(int(self.headers["content-length"])).decode()
        if self.path == "/registration":
            self.reply(201, {**json.loads(body), "client_id": "made-up"})
        elif self.path == "/revocation":
            remote.revoked.append(dict(parse_qsl(body))["token"])
            self.reply(200)
        elif self.path == "/token":
            self.grant(dict(parse_qsl(body)))
        elif self.path != "/mcp":
            self.reply(404)
        elif self.headers.get("authorization", "").removeprefix("Bearer ") not in remote.valid:
            self.reply(401, www_authenticate=f'Bearer resource_metadata="{remote.origin}/about"')
        elif self.headers.get("mcp-session-id", remote.session) != remote.session:
            self.reply(404)
        else:
            self.serve(json.loads(body))

    def grant(self, form):
        remote = self.server
        if form["grant_type"] == "authorization_code":
            proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
            assert proof.decode().rstrip("=") == remote.asked["code_challenge"]
        remote.grants.append(form["grant_type"])
        remote.valid = {token := f"access-token-{len(remote.grants)}"}
        self.reply(200, {"access_token": token, "refresh_token": "again", "token_type": "Bearer", "expires_in": 3600})

    def serve(self, request):
        remote, answer = self.server, {"jsonrpc": "2.0", "id": request.get("id")}
        modern = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"} if remote.modern else {}
        match request["method"]:
            case "initialize" if remote.modern:
                return self.reply(404, {**answer, "error": {"code": -32601, "message": "Method not found"}})
            case "server/discover":
                result = {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
            case "initialize":
                about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "remote", "version": "1"}}
                result = {"protocolVersion": request["params"]["protocolVersion"], **about}
            case "tools/list":
                result = {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in ("ping", "drop")]}
            case "tools/call":
                remote.calls.append(request["params"]["name"])
                if remote.calls[-1] == "drop":
                    return self.reply(504) if remote.gateway else None
                result = {"content": [{"type": "text", "text": "pong"}]}
            case _:
                return self.reply(202)
        return self.reply(200, {**answer, "result": result | modern}, mcp_session_id=remote.session)


@pytest.fixture
def remote():
    with Remote() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def keyed(url, key="fixed-key-0123456789"):
    return {"r": {"type": "remote", "url": url, "headers": {"Authorization": f"Bearer {key}"}}}


def log_in(pawl):
    """Plays the person who follows the link."""
    pawl.env["BROWSER"] = "true"
    with pawl.start("mcp", "auth", "r", stdout=subprocess.PIPE, text=True) as process:
        link = next(line for line in process.stderr if line.startswith("http://127.0.0.1:"))
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(link.strip()).close()
        assert "2 tools" in process.stdout.read()
    assert process.returncode == 0


@pytest.mark.parametrize(("modern", "gateway"), [(False, False), (True, False), (False, True)])
async def test_a_dropped_call_is_not_resent(bench, remote, modern, gateway):
    remote.modern, remote.gateway = modern, gateway
    bench.configure(mcp=keyed(remote.url))
    dropped, fine = await bench.run(calls("r_drop"), calls("r_ping"))
    assert "outcome is unknown" in dropped and fine == "pong" and remote.calls == ["drop", "ping"]


def test_a_run_reaches_a_server_over_https(pawl, certificate):
    """`pawl run` loads asyncio without its TLS."""
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(*certificate)
    with Remote() as remote:
        remote.socket = context.wrap_socket(remote.socket, server_side=True)
        threading.Thread(target=remote.serve_forever, args=(0.02,), daemon=True).start()
        pawl.configure(mcp=keyed(remote.url.replace("http:", "https:")))
        pawl.env["SSL_CERT_FILE"] = str(certificate[0])
        pawl.play([Call("r_ping")])
        pawl("run", "Go.")
        remote.shutdown()
    assert pawl.server.turns[-1].texts("result") == ["pong"]


async def test_a_forgotten_session_is_made_anew(bench, remote):
    def restart(_):
        remote.session = "two"
        return calls("r_ping")

    bench.configure(mcp=keyed(remote.url))
    lost, fine = await bench.run(restart, calls("r_ping"))
    assert "forgotten its session" in lost and fine == "pong" and remote.calls == ["ping"]


async def test_failures_name_their_remedy(bench, remote):
    servers = {"key": keyed(remote.url, "wrong")["r"], "path": keyed(f"{remote.origin}/other")["r"]}
    bench.configure(mcp={**servers, "login": {"url": remote.url}, "empty": {"type": "remote"}})
    await bench.run()
    empty, key, path, login = bench.notices
    assert "neither" in empty and "HTTP 401" in key and "`headers`" in key and "HTTP 404" in path and "`url`" in path
    assert "pawl mcp auth login" in login and bench.stopped.reason == "done"


async def test_a_key_whose_variable_is_not_set_is_blamed_and_loopback_takes_no_proxy(bench, remote, monkeypatch):
    with Remote() as proxy:  # It never answers.
        monkeypatch.setenv("http_proxy", proxy.origin)
        monkeypatch.setenv("no_proxy", "")
        bench.configure(mcp=keyed(remote.url, "{env:NOT_SET}"))
        await bench.run()
    assert "HTTP 401. Check the key" in bench.notices[0]


async def test_login_refresh_and_logout(bench, pawl, remote, home):
    bench.configure(mcp={"r": {"type": "remote", "url": remote.url}})
    await bench.run()
    log_in(pawl)
    stored = [path for path in home.rglob("*") if path.is_file() and b"access-token" in path.read_bytes()]
    assert [(path.parent.name, path.stat().st_mode & 0o077) for path in stored] == [("mcp", 0)]
    remote.valid = set()
    assert await bench.run(calls("r_ping")) == ["pong"]
    assert (remote.grants, remote.calls) == (["authorization_code", "refresh_token"], ["ping"])
    assert "Logged out" in pawl("mcp", "logout", "r").stdout and remote.revoked
    assert "pawl mcp auth r" in (await bench.run(calls("r_ping")))[0]


async def test_a_client_that_is_registered_already(bench, pawl, remote):
    oauth = {"clientId": "ours", "scope": "read write", "redirectUri": "http://127.0.0.1:0/back"}
    bench.configure(mcp={"r": {"type": "remote", "url": remote.url, "oauth": oauth}})
    await bench.run()
    assert "pawl mcp auth r" in bench.notices[0]
    log_in(pawl)
    assert (remote.asked["client_id"], remote.asked["scope"]) == ("ours", "read write")
    assert await bench.run(calls("r_ping")) == ["pong"]
