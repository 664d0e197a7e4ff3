"""The MCP project's own servers."""

import fcntl
import os
import socket
import subprocess
from pathlib import Path

import pytest

from pawl.app.commands import run_command
from pawl.testing import calls

pytestmark = pytest.mark.clients

VERSION = "2026.8.31"
FOLDER = Path.home() / f".cache/pawl-tests/mcp-{VERSION}"
REAL_ENV = dict(os.environ)


@pytest.fixture(scope="module")
def programs():
    FOLDER.mkdir(parents=True, exist_ok=True)
    with open(FOLDER / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (FOLDER / "installed").exists():
            packages = [f"@modelcontextprotocol/server-{name}@{VERSION}" for name in ("filesystem", "everything")]
            subprocess.run(
                ["npm", "install", "--ignore-scripts", "--prefix", FOLDER, *packages], env=REAL_ENV, check=True
            )
            (FOLDER / "installed").touch()
    return FOLDER / "node_modules/.bin"


async def test_filesystem(bench, programs):
    bench.configure(mcp={"files": {"type": "local", "command": [f"{programs}/mcp-server-filesystem", "."]}})
    path = str(bench.folder / "note.txt")
    _, read, outside = await bench.run(
        calls("files_write_file", path=path, content="héllo"),
        calls("files_read_text_file", path=path),
        calls("files_list_directory", path=str(bench.folder.parent)),
    )
    assert read == bench.text("note.txt") == "héllo" and "denied" in outside
    assert "files_edit_file" in bench.offered and (bench.notices, bench.processes()) == ([], [])


@pytest.fixture(params=["stdio", "streamableHttp", "sse"])
def everything(request, programs, bench):
    command = [f"{programs}/mcp-server-everything", request.param]
    if request.param == "stdio":
        yield {"type": "local", "command": command}
        return
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    env = {**os.environ, "PORT": str(port)}
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as server:
        next(line for line in server.stderr if str(port) in line)
        yield {"type": "remote", "url": f"http://127.0.0.1:{port}/{'sse' if request.param == 'sse' else 'mcp'}"}
        server.terminate()


async def test_a_prompt_of_everything(bench, everything):
    bench.configure(mcp={"all": everything})
    async with bench.session() as session:
        await run_command(session, "all:args-prompt", "'New York' NY")
    assert "New York, NY" in bench.model.requests[0].history[0].text


async def test_everything(bench, everything):
    bench.configure(mcp={"all": everything})
    echo, total, image, structured, links, slow, wrong = await bench.run(
        calls("all_echo", message="hi"),
        calls("mcp_call", name="all_get-sum", arguments={"a": 2, "b": 40}),
        calls("all_get-tiny-image"),
        calls("all_get-structured-content", location="Chicago"),
        calls("all_get-resource-links", count=2),
        calls("all_trigger-long-running-operation", duration=0.2, steps=2),
        calls("all_get-sum", a="two"),
    )
    assert "hi" in echo and "42" in total and "temperature" in structured and "demo://" in links
    assert "Attached" in image and [each.mime for each in bench.model.results[2].attachments] == ["image/png"]
    assert "completed" in slow and "number" in wrong and bench.model.results[-1].outcome == "error"
    assert (bench.notices, bench.processes()) == ([], [])
