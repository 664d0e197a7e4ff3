import asyncio
import base64
import io
import json
import os
import shlex
import signal
import sys

import pytest
from PIL import Image

from gauntlet.script import Call
from pawl.app.commands import run_command
from pawl.core.errors import PawlError
from pawl.core.events import CallProgress
from pawl.core.messages import Note
from pawl.testing import calls, fails, says


def local(bench, *arguments, **more):
    return {"type": "local", "command": bench.command("tools", *arguments), **more}


def tool(name, schema=None, description=""):
    return {"name": name, "description": description, "inputSchema": schema or {"type": "object"}}


async def test_a_call_reaches_the_server_and_no_provider_key_does(bench):
    bench.configure(mcp={"s": local(bench, environment={"MINE": "yes"})})
    echoed, env = await bench.run(calls("s_echo", word="é"), calls("s_env"))
    assert json.loads(echoed) == ["echo", {"word": "é"}]
    assert json.loads(env)["MINE"] == "yes" and "ANTHROPIC_API_KEY" not in env
    assert "Mind the gap." in bench.offered["mcp_search"].description
    assert (len(bench.logged("start")), bench.notices, bench.processes()) == (1, [], [])


async def test_nothing_starts_for_a_session_that_never_runs(bench):
    bench.configure(mcp={"s": local(bench)}, lsp={"x": {"command": bench.command("language")}})
    async with bench.session():
        await asyncio.sleep(0)
    assert not bench.text("log")


def test_with_known_tools_a_run_that_calls_none_neither_starts_the_server_nor_imports_the_package(bench, pawl):
    bench.configure(mcp={"s": local(bench)})
    assert "9 tools" in pawl("mcp", "list").stdout
    pawl.env["PYTHONVERBOSE"] = "1"
    pawl.play([Call("read", {"path": "package.json"})])
    imports = pawl.start("run", "Go.").communicate()[1].decode()
    assert "import 'pawl.links.mcp.offer'" in imports and "import 'mcp" not in imports
    assert "s_echo" in [each["name"] for each in pawl.server.turns[0].body["tools"]]
    assert len(bench.logged("start")) == 1


async def test_an_old_list_is_checked_in_the_background(bench, home):
    bench.configure(mcp={"s": local(bench)})
    await bench.run()
    (cached,) = home.glob(".local/share/pawl/mcp/tools/*")
    assert cached.stat().st_mode & 0o077 == cached.parents[1].stat().st_mode & 0o077 == 0
    os.utime(cached, (0, cached.stat().st_mtime - 2 * 86_400))
    bench.write("tools.json", json.dumps([tool("fresh")]))
    await bench.run(calls("glob", pattern="*"), calls("bash", command="true"), calls("s_echo"))
    assert "s_echo" in bench.offered
    await bench.run()
    assert "s_fresh" in bench.offered and "s_echo" not in bench.offered


async def test_sessions_share_a_server_until_the_last_closes(bench):
    bench.configure(mcp={"s": local(bench)})
    async with bench.session(calls("s_echo")) as first:
        await asyncio.gather(*(bench.run(calls("s_echo")) for _ in range(5)), first.run("Go."))
        assert bench.processes()
    assert (len(bench.logged("start")), len(bench.logged("call")), bench.processes()) == (1, 6, [])


async def test_bad_names_and_schemas_cost_only_their_own_tool(bench):
    long = "x" * 90
    entries = [
        *map(tool, ("fine", "a.b", "a_b", long, f"{long}y")),
        {"name": "bare"},
        tool("text", {"type": "string"}),
        tool("list", {"properties": {"ids": {"type": "array"}}}),
        tool("either", {"type": "object", "anyOf": [{"required": ["a"]}]}),
        tool("invalid", {"type": "object", "properties": {"a": {"type": "str"}}}),
        {"description": "no name"},
        7,
    ]
    bench.write("tools.json", json.dumps(entries))
    bench.configure(mcp={"s": local(bench)})

    def call_all(request):
        names = [spec.name for spec in request.tools if spec.name.startswith("s_")]
        return [event for name in names for event in calls(name)] + calls("mcp_call", name="s_either")

    called = [json.loads(output)[0] for output in await bench.run(call_all)]
    assert called == ["fine", "a.b", "a_b", long, f"{long}y", "bare", "list", "either"]
    assert all(len(name) <= 64 and "." not in name for name in bench.offered)
    assert bench.offered["s_list"].parameters == {
        "type": "object",
        "properties": {"ids": {"type": "array", "items": {}}},
    }
    said = "\n".join(bench.notices)
    assert all(words in said for words in ("a.b to s_a_b", "not an object: text", "either, invalid", "want of a name"))


async def test_many_tools_are_searched_for_and_rules_still_hold(bench):
    many = [tool(f"get_thing_{n}", description="Gets a thing.") for n in range(300)]
    wanted = tool("createPullRequest", {"type": "object", "properties": {"base": {"type": "string"}}}, "Opens a PR.")
    bench.write("tools.json", json.dumps([*many, wanted, tool("delete_pull_request")]))
    bench.configure(mcp={"s": local(bench)}, permission={"s_delete*": "deny"})
    found, done, denied, unknown = await bench.run(
        calls("mcp_search", query="create pull requests"),
        calls("mcp_call", name="s_createPullRequest", arguments='{"base": "main"}'),
        calls("mcp_call", name="s_delete_pull_request"),
        calls("mcp_call", name="create_pull_request"),
    )
    assert not any(name.startswith("s_") for name in bench.offered)
    assert found.startswith("s_createPullRequest") and '"base"' in found and "delete" not in found
    assert json.loads(done) == ["createPullRequest", {"base": "main"}]
    assert denied.startswith("Denied") and "nearest are: s_createPullRequest" in unknown
    assert bench.logged("call") == ["createPullRequest"]


@pytest.mark.parametrize(("meaning", "count"), [("on", 60), ("back", 50), ("refused", 50)])
async def test_an_empty_cursor_is_followed(bench, meaning, count):
    bench.write("tools.json", json.dumps([tool(f"t{n}") for n in range(60)]))
    bench.configure(mcp={"s": local(bench, "blank", meaning)})
    await bench.run()
    assert f"{count} to find in s" in bench.offered["mcp_search"].description and not bench.notices


async def test_a_prompt_is_a_command_and_its_text_is_no_template(bench):
    bench.configure(mcp={"s": local(bench, "prompts")})
    async with bench.session() as session:
        assert "s:code_review" not in session.project.commands
        await run_command(session, "s:code_review", "'a b.py' its speed")
        assert session.project.commands["s:code_review"].description == "Reviews."
        with pytest.raises(PawlError, match=r"/s:code_review FILE \[FOCUS\]"):
            await run_command(session, "s:code_review")
        with pytest.raises(PawlError, match="It has: s:code_review"):
            await run_command(session, "s:other")
        with pytest.raises(PawlError, match="gave no text"):
            await run_command(session, "s:code_review", "none")
    (prompt,) = bench.model.requests[0].history
    assert prompt.whole == '{"file": "a b.py", "focus": "its speed"}\n!`touch ran` @package.json'
    assert len(bench.logged("start")) == 1 and not (bench.folder / "ran").exists()


async def test_an_interrupt_asks_the_server_to_cancel(bench):
    bench.write("tools.json", json.dumps([tool("wait")]))
    bench.configure(mcp={"s": local(bench)})
    async with bench.session(calls("s_wait")) as session:
        run = asyncio.ensure_future(session.run("Go."))
        await asyncio.to_thread(bench.until, lambda: bench.logged("call"))
        session.interrupt()
        assert (await run).reason == "interrupted"
        await asyncio.to_thread(bench.until, lambda: bench.logged("cancelled"))


async def test_a_structured_result_is_added_only_if_the_text_cannot_have_said_it(bench):
    rows = {"rows": list(range(100))}
    bench.configure(mcp={"s": local(bench)})
    summed, repeated = await bench.run(
        *(
            calls("s_return", content=[{"type": "text", "text": text}], structuredContent=rows)
            for text in ("100 rows.", json.dumps(rows))
        )
    )
    assert summed.startswith('100 rows.\n{"rows":[0,1,') and repeated == json.dumps(rows)


async def test_a_turn_that_asks_no_model_does_not_fix_the_offer(bench):
    bench.configure(mcp={"s": local(bench)})
    async with bench.session() as session:
        await session.call("!true", "bash", {"command": "true"})
        await session.run("Go.")
    assert "s_echo" in bench.offered


async def test_under_a_blanket_deny_the_exceptions_are_offered(bench):
    bench.configure(mcp={"s": local(bench)}, permission={"*": "deny", "s_echo": "allow"})
    assert await bench.run(calls("s_echo")) == ['["echo", {}]']
    assert list(bench.offered) == ["s_echo"]


@pytest.mark.parametrize("era", ["legacy", "modern"])
async def test_the_prefix_outlasts_a_change_of_list_and_a_resume(bench, era):
    bench.configure(mcp={"s": local(bench, era)})
    outputs = await bench.run(calls("s_grow"), calls("s_echo"), calls("mcp_call", name="s_newborn"))
    requests = bench.model.requests
    assert outputs[-1] == '["newborn", {}]'
    assert sum("s_newborn" in note.text for note in requests[-1].history if isinstance(note, Note)) == 1
    await bench.run(latest=True)
    assert all(
        (each.system, each.tools) == (requests[0].system, requests[0].tools) for each in requests + bench.model.requests
    )


@pytest.mark.parametrize(("fault", "cause"), [("hang", "no answer within 3 s"), ("die", "exit code 1: out of cheese")])
async def test_a_call_that_gets_no_answer_is_not_resent_and_the_server_restarts(bench, fault, cause):
    bench.configure(mcp={"s": local(bench, timeout=3000)})
    failed, fine = await bench.run(calls(f"s_{fault}"), calls("s_echo"))
    assert cause in failed and "outcome is unknown" in failed and fine == '["echo", {}]'
    assert (bench.logged("call"), len(bench.logged("start")), bench.processes()) == ([fault, "echo"], 2, [])


async def test_a_server_that_died_while_idle_is_restarted_unnoticed(bench):
    bench.configure(mcp={"s": local(bench)})
    async with bench.session(says("Hello."), calls("s_echo")) as session:
        await session.run("One.")
        os.kill(int(bench.logged("start")[0]), signal.SIGKILL)
        while bench.processes():
            await asyncio.sleep(0.02)
        await asyncio.sleep(0.02)
        await session.run("Two.")
    assert bench.model.results[0].outcome == "ok"


async def test_progress_is_shown_and_keeps_a_call_alive(bench):
    bench.configure(mcp={"s": local(bench, timeout=3000)})
    assert "slow" in (await bench.run(calls("s_slow", steps=17)))[0]
    assert {event.text for event in bench.events if isinstance(event, CallProgress)} == {"working"}


async def test_a_server_that_never_starts_is_waited_for_only_once(bench):
    bench.configure(mcp={"s": local(bench, "mute", timeout=500), "gone": {"command": ["no-such-program"]}})
    await bench.run()
    assert "no answer within 0.5 s" in bench.notices[0] and "`no-such-program` is not installed" in bench.notices[1]
    bench.write("log", "")
    await bench.run()
    assert "at the last try" in bench.notices[2] and not bench.text("log")
    assert (bench.stopped.reason, bench.processes()) == ("done", [])


async def test_a_retried_request_starts_no_call_even_if_it_claims_to_read(bench):
    bench.configure(mcp={"s": local(bench)}, permission={"s_*": "allow"})
    await bench.run(calls("s_look") + fails(), calls("s_look"))
    assert bench.logged("call") == ["look"]


@pytest.mark.parametrize(("rules", "ran"), [({}, []), ({"*": "allow"}, []), ({"s_*": "allow"}, ["look"])])
async def test_plan_mode_needs_both_the_servers_word_and_the_users(bench, rules, ran):
    bench.configure(mcp={"s": local(bench)}, permission=rules)
    await bench.run(calls("s_look"), calls("s_touch"), calls("mcp_call", name="s_touch"), agent="plan")
    assert bench.logged("call") == ran


async def test_undo_takes_back_what_a_server_wrote(bench):
    bench.configure(mcp={"s": local(bench)})
    async with bench.session(calls("s_touch")) as session:
        await session.run("Go.")
        assert (bench.folder / "made.txt").exists()
        await session.undo()
    assert not (bench.folder / "made.txt").exists()


async def test_each_kind_of_content(bench):
    Image.new("RGB", (3000, 10)).save(png := io.BytesIO(), "PNG")
    image = {"type": "image", "mimeType": "image/jpeg", "data": base64.b64encode(png.getvalue()).decode()}
    broken = {**image, "data": base64.b64encode(png.getvalue()[:40]).decode()}
    resource = {"type": "resource", "resource": {"uri": "db://a", "text": "rows"}}
    bench.configure(mcp={"s": local(bench)})
    mixed, structured, error, nonsense = await bench.run(
        calls("s_return", content=[image, broken, resource, {"type": "resource_link", "name": "b", "uri": "db://b"}]),
        calls("s_return", content=[], structuredContent={"n": 1}),
        calls("s_return", content=[{"type": "text", "text": "No."}], isError=True),
        calls("s_return", content=3),
    )
    (attachment,) = bench.model.results[0].attachments
    assert attachment.mime == "image/png" and Image.open(io.BytesIO(base64.b64decode(attachment.data))).width == 2000
    assert "cannot be shown" in mixed and "db://a:\nrows" in mixed and "b db://b" in mixed
    assert (structured, error, bench.model.results[2].outcome) == ('{"n":1}', "No.", "error")
    assert "protocol" in nonsense


async def test_half_a_character_and_a_message_over_the_limit(bench, monkeypatch):
    monkeypatch.setattr("pawl.links.child.MAX_MESSAGE", 100_000)
    bench.configure(mcp={"s": local(bench)})
    half, huge, fine = await bench.run(
        calls("s_echo", repeat=0xD83D, times=1), calls("s_echo", repeat=65, times=10**6), calls("s_echo")
    )
    assert half == "?" and "sent a message of over" in huge and fine == '["echo", {}]'


async def test_a_server_that_floods_its_output_is_given_up_on(bench):
    bench.configure(mcp={"s": local(bench, "flood", timeout=300)})
    await bench.run()
    assert "no answer" in bench.notices[0] and not bench.processes()


def wrapped(bench):
    """Behind a shell that leaves a daemon, and deaf to the end of its input."""
    return {"command": ["sh", "-c", f"setsid sleep 600 & {shlex.join(bench.command('tools', 'stubborn'))}; true"]}


async def test_no_process_is_left_behind_a_wrapper_after_a_reconnect_or_the_exit(bench):
    bench.configure(mcp={"s": wrapped(bench)})
    await bench.run(calls("s_die"), calls("s_echo"))
    assert (len(bench.logged("start")), bench.processes()) == (2, [])


def test_a_kill_during_a_call_leaves_no_process_and_the_call_is_never_resent(bench, pawl):
    bench.configure(mcp={"s": wrapped(bench)})
    pawl.play([Call("s_hang"), Call("s_echo")])
    process = pawl.start("run", "Go.")
    bench.until(lambda: bench.logged("call"))
    process.kill()
    process.communicate()
    bench.until(lambda: not bench.processes())
    pawl("run", "--continue")
    cut, never = pawl.server.turns[-1].texts("result")
    assert "unknown" in cut and "never started" in never
    assert (bench.logged("call"), len(bench.logged("start"))) == (["hang"], 1)


async def test_a_projects_server_waits_for_trust(bench):
    bench.write("opencode.json", json.dumps({"mcp": {"s": local(bench)}}))
    await bench.run()
    assert "mcp_search" not in bench.offered and not bench.text("log")


async def test_a_server_made_with_the_official_package(bench):
    source = (
        "from mcp.server import MCPServer\n"
        "server = MCPServer('sums')\n"
        "@server.tool()\n"
        "def add(a: int, b: int) -> int:\n"
        "    return a + b\n"
        "server.run()\n"
    )
    bench.configure(mcp={"sums": {"command": [sys.executable, "-c", source]}})
    assert await bench.run(calls("sums_add", a=2, b=3)) == ["5"]
