"""Who may call the server, and what it never gives away."""

import json
import socket

import httpx2

from gauntlet.script import Text, shell
from pawl.faces.server.app import MAX_BODY
from tests.server.served import PASSWORD, TOKEN, parts_of


def test_it_wants_the_password_its_own_name_and_no_strange_page(serve):
    served = serve("--cors", "https://ui.example/")

    def status(method="GET", path="/global/health", auth=("opencode", PASSWORD), **headers):
        return served.http.request(method, path, auth=auth, headers=headers).status_code

    assert status() == 200
    for path in ("/global/health", "/doc", "/event", "/no/such/route"):
        assert status(path=path, auth=None) == 401
    assert [status(auth=wrong) for wrong in (("opencode", "guess"), ("other", PASSWORD), ("opencode", ""))] == [401] * 3
    assert [status(auth=None, authorization=junk) for junk in ("Basic ???a", "Bearer x", b"Basic \xe9")] == [401] * 3
    assert status(path=f"/path?auth_token={TOKEN}", auth=None) == 200
    assert [status(host=name) for name in ("localhost:9", "[::1]:9", "LOCALHOST")] == [200] * 3
    assert [status(host=name) for name in ("rebound.example", "localhost.example:4096", "")] == [403] * 3
    assert [status(origin=page) for page in ("https://other.example", "null", "http://localhost:3000")] == [403] * 3

    asking = {"origin": "https://ui.example", "access-control-request-method": "POST"}
    preflight = served.http.options("/session", auth=None, headers=asking)
    assert (preflight.is_success, preflight.headers["access-control-allow-origin"]) == (True, "https://ui.example")
    assert (status(origin="https://ui.example"), status(origin="https://ui.example", auth=None)) == (200, 401)


def test_with_no_password_set_it_makes_one_and_says_how_to_attach(pawl):
    with pawl.start("serve", "--port", "0") as process:
        try:
            url, how = process.stdout.readline().split()[-1].decode(), process.stdout.readline().decode().split()
            assert how[2:-1] == ["opencode", "attach", url, "--password"]
            with httpx2.Client(base_url=url, trust_env=False, verify=False) as http:
                assert [http.get("/path", auth=("opencode", word)).status_code for word in ("", how[-1])] == [401, 200]
            assert "Choose another with --port" in pawl("serve", "--port", url.split(":")[-1], code=1).stderr
        finally:
            process.terminate()
    assert process.returncode == 0


def test_opencodes_variable_gives_the_password_too(pawl):
    pawl.env["OPENCODE_SERVER_PASSWORD"] = PASSWORD
    with pawl.start("serve", "--port", "0") as process:
        try:
            url = process.stdout.readline().split()[-1].decode()
            assert url.startswith("http://127.0.0.1:")
            assert httpx2.get(f"{url}/path", auth=("opencode", PASSWORD), trust_env=False, verify=False).is_success
        finally:
            process.terminate()
        assert PASSWORD.encode() not in b"".join(process.communicate())


def test_bad_requests_get_a_cause(serve):
    served = serve()
    id = served.session()

    def refusal(path, content, status=400):
        response = served.http.post(path, content=content)
        assert response.status_code == status
        return response.json()["data"]["message"]

    def prompt(**body):
        return refusal(f"/session/{id}/message", json.dumps({"parts": [{"type": "text", "text": "Hi"}], **body}))

    assert "malformed" in refusal("/session", b"{title}")
    assert "GET /doc" in refusal("/session", b'{"metadata": {"a": ' + b"[" * 100_000)
    assert "$.parts[0].text" in prompt(parts=[{"type": "text", "text": 1}])
    assert "empty" in prompt(parts=[])
    assert "no agent named `nobody`" in prompt(agent="nobody")
    assert "no variant `loud`" in prompt(variant="loud")
    assert "no such file" in prompt(parts=[{"type": "file", "url": "file:///no/such/file"}])
    assert "only a link" in prompt(parts=[{"type": "file", "url": served.url}])
    assert "no command named" in refusal(f"/session/{id}/command", b'{"command": "nothing"}')
    assert "no session" in refusal("/session/ses_none/abort", b"", 404)
    assert "no message" in refusal(f"/session/{id}/revert", b'{"messageID": "msg_x"}', 404)
    assert "does not serve POST /pty" in refusal("/pty", b"", 404)
    assert "not a folder" in refusal("/session?directory=/no/such/folder", b"")
    assert served.post("/permission/per_x/reply", {"reply": "once"}, status=404)["_tag"] == "PermissionNotFoundError"
    assert (served.history(id), served.get("/session/status")) == ([], {})

    assert served.http.post("/session", content=(b" " * 2**20 for _ in range(MAX_BODY // 2**20 + 1))).status_code == 413
    with socket.create_connection((served.http.base_url.host, served.http.base_url.port)) as connection:
        head = f"POST /session?auth_token={TOKEN} HTTP/1.1\r\n"
        connection.sendall(f"{head}host: localhost\r\ncontent-length: {MAX_BODY + 1}\r\n\r\n".encode())
        assert connection.recv(12) == b"HTTP/1.1 413"  # Before any of the body has come.


def test_no_response_holds_a_key_and_no_command_sees_the_password(pawl, serve):
    key, other, token = pawl.env["ANTHROPIC_API_KEY"], "sk-other-0123456789", "mcp-token-0123456789"
    options = {"apiKey": other, "baseURL": pawl.server.url}
    served = serve(
        provider={
            "own": {"npm": "@ai-sdk/anthropic", "options": options, "models": {"m": {"headers": {"x-key": other}}}}
        },
        mcp={"off": {"url": pawl.server.url, "headers": {"Authorization": f"Bearer {token}"}, "enabled": False}},
        command={"leak": {"template": f"Use {other}"}},
        permission="allow",
    )
    pawl.write("notes.txt", f"key {key}\n")
    pawl.write("wide.txt", f"key {key}\n".encode("utf-16"))
    pawl.write("blob.bin", b"\0\1\2" + key.encode())
    pawl.write(".env", "PRIVATE=hunter2\n")
    id = served.session(title=key)
    pawl.play([shell("cat notes.txt; env")], [Text(f"It is {key}.")])
    served.prompt(id, f"Is it {other}?")

    paths = served.get("/doc")["paths"]
    for path in (path for path in paths if "get" in paths[path] and "event" not in path and "messageID" not in path):
        served.get(path.format(sessionID=id), pattern="key", **({"path": "notes.txt"} if "content" in path else {}))
    assert served.get("/file/content", path="wide.txt")["content"] == "key [key hidden]\n"
    served.get("/file/content", path="blob.bin", status=400)

    everything = "".join(response.text for response in served.responses) + json.dumps(served.events)
    assert [secret in everything for secret in (key, other, token, PASSWORD)] == [False] * 4
    assert "PATH=" in parts_of(served.history(id), "tool")[0]["state"]["output"]
