"""One server among folders, listeners and other processes."""

import asyncio
import json
import os
import socket
import subprocess
from contextlib import closing, suppress
from urllib.parse import quote

import msgspec

from gauntlet.script import Pause, Text
from pawl.app import sessions
from pawl.core.errors import JournalError, SessionBusy
from pawl.faces.server import bus
from pawl.faces.server.hub import Hub
from pawl.faces.server.leases import MAX_IDLE
from tests.server.served import TOKEN, Events, parts_of, texts, until


def is_free(id):
    with closing(sessions.open_store()) as store, suppress(SessionBusy):
        store.open(id).close()
        return True
    return False


def test_each_folder_has_its_own_config_sessions_and_events(pawl, serve, tmp_path):
    served = serve(permission="allow")
    (other := tmp_path / "Größe 大").mkdir()
    (other / "pawl.json").write_text('{"command": {"mine": {"template": "x"}}}')
    there = Events(served.http, headers={"x-opencode-directory": quote(str(other))})
    everywhere = Events(served.http, "/global/event")
    here, far = served.session(), served.post("/session", directory=other)["id"]

    call = parts_of([served.post(f"/session/{far}/shell", {"command": "pwd"})], "tool")[0]
    served.prompt(here, "Hi")

    assert call["state"]["metadata"]["output"] == f"{other}\n"
    assert [[each["id"] for each in served.get("/session", directory=d)] for d in ("", other)] == [[here], [far]]
    for events, heard in (served.events, {here}), (there, {far}), (everywhere, {here, far}):
        events.wait("session.idle", len(heard))
        assert {each["sessionID"] for each in events.of("message.updated")} == heard
    named = {event["directory"] for event in everywhere[:] if not event["payload"]["type"].startswith("server.")}
    assert named == {str(pawl.project), str(other)}

    def commands(directory):
        return {each["name"] for each in served.get("/command", directory=directory)}

    assert commands(other) - commands("") == {"mine"}
    (other / "pawl.json").write_text('{"command": {"new": {"template": "x"}}}')
    served.post("/instance/dispose", directory=other)
    assert commands(other) - commands("") == {"new"}


def test_a_session_is_held_only_while_it_is_needed(pawl, serve):
    served = serve(permission="allow")
    with_job, *plain = [served.session() for _ in range(MAX_IDLE + 3)]
    served.post(f"/session/{with_job}/shell", {"command": "sleep 60 &"})
    for id in plain:
        served.prompt(id, "Hi")

    until(lambda: all(map(is_free, plain)))
    assert not is_free(with_job)

    pawl.play([Text("From the command line"), Pause(60)])
    with pawl.start("run", "-s", plain[-1], "Elsewhere") as elsewhere:
        elsewhere.stdout.read(4)
        assert texts(*served.history(plain[-1]))[-1] == "Elsewhere"
        body = {"parts": [{"type": "text", "text": "Here"}]}
        assert "another pawl" in served.post(f"/session/{plain[-1]}/message", body, status=409)["message"]
        elsewhere.terminate()
    assert texts(served.prompt(plain[-1], "Here")) == ["ALL-DONE"]


def test_a_session_that_has_not_run_is_let_go_at_once_even_with_servers_in_the_config(serve):
    served = serve(mcp={"off": {"command": ["true"], "enabled": False}})
    served.post(f"/session/{(id := served.session())}/unrevert")
    until(lambda: is_free(id))


def test_a_listener_that_never_reads_holds_up_nobody(pawl, serve):
    served = serve()
    with socket.socket() as deaf:
        deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        deaf.connect((served.http.base_url.host, served.http.base_url.port))
        deaf.sendall(f"GET /event HTTP/1.1\r\nhost: localhost\r\nauthorization: Basic {TOKEN}\r\n\r\n".encode())
        deaf.recv(1)
        for _ in range(16):  # More than the kernel's buffers take.
            served.post("/tui/append-prompt", {"text": "x" * 2**19})
        assert texts(served.prompt(served.session(), "Hi")) == ["ALL-DONE"]
        served.events.wait("session.idle")
        served.stop()
    assert served.process.returncode == 0


async def test_a_listener_that_falls_too_far_behind_is_dropped_and_never_misses_an_event(monkeypatch):
    monkeypatch.setattr(bus, "MAX_BACKLOG", 5000)
    events, heard = bus.Bus(msgspec.json.encode), []
    slow, quick = events.listen("/a", list), events.listen("/a", list)
    await asyncio.gather(anext(slow), anext(quick))
    for n in range(200):
        events.publish("/a", "count", {"n": n})
        heard.append(json.loads((await anext(quick)).removeprefix(b"data: "))["properties"]["n"])

    assert heard == list(range(200))
    assert [chunk async for chunk in slow] == []
    await quick.aclose()


def test_files_are_found_read_and_compared_within_the_folder(pawl, serve, tmp_path):
    subprocess.run(["git", "init", "-qb", "trunk", pawl.project], check=True)
    for name in ("src/app.py", "src/deep/mapping.py", "build/app.o", ".env"):
        pawl.write(name, "needle\n")
    pawl.write(".gitignore", "build/\n")
    pawl.write("logo.png", b"\x89PNG\0\0\0\1\2\3")
    (pawl.project / "way-out").symlink_to(tmp_path)
    (tmp_path / "private").write_text("needle")
    served = serve()

    assert served.get("/find/file", query="APP") == ["src/app.py", "src/deep/mapping.py"]
    assert served.get("/find/file", query="sdp", type="directory") == ["src/deep/"]
    assert served.get("/find/file", query="[^\\") == []
    assert served.get("/api/fs/find", query="map", **{"location[directory]": pawl.project / "src"})["data"] == [
        {"path": "deep/mapping.py", "type": "file"}
    ]
    assert [each["path"]["text"] for each in served.get("/find", pattern="ne+dle")] == [
        "src/app.py",
        "src/deep/mapping.py",
    ]
    assert {each["path"]: each["ignored"] for each in served.get("/file")}.items() >= {
        "build/": True,
        "src/": False,
    }.items()
    assert served.get("/file/content", path="src/app.py") == {"type": "text", "content": "needle\n"}
    assert served.get("/file/content", path="logo.png")["mimeType"] == "image/png"
    for path in (".env", "way-out/private", str(tmp_path / "private"), "src", "missing", "a\0b"):
        served.get("/file/content", path=path, status=400)
    served.get("/find", pattern="(", status=400)

    def git(*args):
        subprocess.run(
            ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *args], cwd=pawl.project, check=True
        )

    git("add", "src", ".gitignore")
    git("commit", "-qm", "First")
    git("config", "diff.autoRefreshIndex", "false")
    os.utime(pawl.project / ".gitignore", (0, 0))
    git("config", "filter.mark.clean", "touch filtered; cat")
    git("config", "filter.mark.required", "true")
    pawl.write(".git/info/attributes", "* filter=mark\n")
    pawl.write("src/app.py", "thread\ndiff --git a b\n")
    (pawl.project / "src/deep/mapping.py").unlink()
    changes = {each["file"]: each for each in served.get("/vcs/diff")}
    assert changes["src/app.py"]["patch"].endswith("-needle\n+thread\n+diff --git a b\n")
    assert (changes["src/deep/mapping.py"]["status"], changes["package.json"]["additions"]) == ("deleted", 1)
    assert ("patch" in changes[".env"], (pawl.project / "filtered").exists()) == (False, False)
    assert served.get("/file/status")[0] == {"path": "src/app.py", "added": 2, "removed": 1, "status": "modified"}
    assert served.get("/vcs") == {"branch": "trunk"}


def test_a_terminal_ui_is_sent_commands_by_the_names_that_it_knows_and_refusals_that_it_would_ignore(serve):
    served = serve()
    for name in ("session_new", "messages_half_page_up", "session.toggle.generic_tool_output"):
        served.post("/tui/execute-command", {"command": name})
    served.post(f"/session/{served.session()}/command", {"command": "nothing"}, status=400)

    assert "no command named" in served.events.wait("tui.toast.show", variant="error")["message"]
    sent = [each["command"] for each in served.events.of("tui.command.execute")]
    assert sent == ["session.new", "session.half.page.up", "session.toggle.generic_tool_output"]


async def test_no_failure_of_a_task_is_lost(pawl, capsys):
    async def fail(error):
        raise error

    asyncio.get_running_loop().set_exception_handler(lambda loop, context: reported.append(context["exception"]))
    with closing(sessions.open_store()) as store:
        hub, reported, bug = Hub(store, pawl.project), [], KeyError("bug")
        tasks = [hub.spawn(fail(bug)), hub.spawn(fail(JournalError("The disk is full.")))]
        await hub.close()

    assert all(task.done() for task in tasks)
    assert (reported, "Error: The disk is full.\n" in capsys.readouterr().err) == ([bug], True)
