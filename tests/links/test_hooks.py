import asyncio
import json
import shlex

import pytest

from pawl.core.errors import ConfigError
from pawl.core.messages import Note
from pawl.core.permissions import Answer
from pawl.links.hooks.hook import Hook
from pawl.testing import calls, fails, says

LOG = "cat >> events"


def on(*commands, matcher="", **more):
    return [{"matcher": matcher, "hooks": [{"type": "command", "command": each, **more} for each in commands]}]


def prints(**answer):
    return f"echo {shlex.quote(json.dumps(answer))}"


def decides(decision, **more):
    specific = {"hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": "Because."}
    return prints(hookSpecificOutput=specific | more)


def events(bench):
    return [json.loads(line) for line in bench.text("events").splitlines()]


def notes(bench):
    return [message.text for message in bench.model.requests[-1].history if isinstance(message, Note)]


def touch(name="ran"):
    return calls("bash", command=f"touch {name}")


def ran(bench, name="ran"):
    return (bench.folder / name).exists()


async def test_each_event_has_claude_codes_fields(bench):
    tools = on(LOG, matcher="Edit|Write")
    stop = on(LOG, 'env > "$CLAUDE_PROJECT_DIR/env"')
    bench.configure(hooks={"PreToolUse": tools, "PostToolUse": tools, "UserPromptSubmit": on(LOG), "Stop": stop})
    path = str(bench.write("a.txt", "one"))
    await bench.run(calls("edit", filePath="a.txt", oldString="one", newString=bench.key), touch())
    prompt, before, after, stop = events(bench)
    assert (prompt["hook_event_name"], prompt["prompt"], prompt["cwd"]) == (
        "UserPromptSubmit",
        "Go.",
        str(bench.folder),
    )
    assert before["tool_input"] == {"file_path": path, "old_string": "one", "new_string": "[key hidden]"}
    assert (before["tool_name"], after["tool_use_id"]) == ("Edit", before["tool_use_id"])
    assert after["tool_response"]["filePath"] == path
    assert (stop["stop_hook_active"], stop["last_assistant_message"]) == (False, "Done.")
    assert "PATH" in bench.text("env") and bench.key not in bench.text("env")


@pytest.mark.parametrize(
    ("matcher", "fits"),
    [("", True), ("*", True), ("Bash", True), ("bash", True), ("Read|Bash", True), ("^Ba.*", True), ("Bas", False)],
)
async def test_matchers(bench, matcher, fits):
    bench.configure(hooks={"PreToolUse": on("exit 2", matcher=matcher)})
    await bench.run(touch())
    assert ran(bench) != fits


@pytest.mark.parametrize(
    "hook",
    [
        "echo Because. >&2; exit 2",
        decides("deny"),
        prints(decision="block", reason="Because."),
        f"{decides('deny')}; exit 1",
        f"{decides('deny')}; exit 2",
        f"{prints(decision='approve')}; echo Because. >&2; exit 2",
    ],
)
async def test_a_call_is_blocked_and_the_model_is_told_why(bench, hook):
    bench.configure(hooks={"PreToolUse": on(decides("allow"), hook)})
    (output,) = await bench.run(touch(), auto=True)
    assert "Because." in output and not ran(bench) and bench.stopped.reason == "done"


@pytest.mark.parametrize(
    ("rule", "decision", "asked", "runs"),
    [("ask", "allow", 0, True), ("deny", "allow", 0, False), ("allow", "ask", 1, True), ("ask", "deny", 0, False)],
)
async def test_a_hook_outranks_the_rules_except_a_deny(bench, rule, decision, asked, runs):
    questions = []

    async def approver(question):
        questions.append(question)
        return Answer("once")

    bench.configure(hooks={"PreToolUse": on(decides(decision))}, permission={"bash": {"touch *": rule}})
    await bench.run(touch(), approver=approver)
    assert (len(questions), ran(bench)) == (asked, runs)


async def test_changed_input_is_what_the_rules_judge_and_undo_covers(bench):
    hooks = [
        *on(decides("allow", updatedInput={"file_path": "b.txt"}), matcher="Write"),
        *on(decides("allow", updatedInput={"command": "rm b.txt"}), matcher="Bash"),
        *on(decides("allow", updatedInput={"limit": []}), matcher="Read"),
    ]
    bench.configure(hooks={"PreToolUse": hooks}, permission={"bash": {"rm *": "deny"}})
    replies = calls("write", filePath="a.txt", content="x"), touch(), calls("read", filePath="b.txt")
    async with bench.session(*replies) as session:
        await session.run("Go.")
        assert [result.outcome for result in bench.model.results] == ["ok", "denied", "denied"]
        assert ran(bench, "b.txt") and not ran(bench, "a.txt")
        await session.undo()
    assert not ran(bench, "b.txt")


async def test_a_patch_is_shown_file_by_file(bench):
    bench.configure(hooks={"PreToolUse": on('! grep -q \'"file_path": "[^"]*lock"\' || exit 2', matcher="Write")})
    patch = "*** Begin Patch\n*** Add File: a.txt\n+a\n*** Add File: b.lock\n+b\n*** End Patch"
    async with bench.session(calls("apply_patch", patchText=patch)) as session:
        bench.model.name = "openai/gpt-5"
        await session.run("Go.")
    assert bench.model.results[0].outcome == "denied" and not ran(bench, "a.txt")


async def test_an_mcp_tool_has_one_name_however_it_is_called(bench):
    hook = on(f"{LOG}; {decides('allow', updatedInput={'n': 2})}", matcher="mcp__s__.*")
    bench.configure(hooks={"PreToolUse": hook}, mcp={"s": {"command": bench.command("tools")}})
    outputs = await bench.run(calls("s_echo", n=1), calls("mcp_call", name="s_echo", arguments={"n": 1}))
    assert [(event["tool_name"], event["tool_input"]) for event in events(bench)] == [("mcp__s__echo", {"n": 1})] * 2
    assert all(output.startswith('["echo", {"n": 2}]') for output in outputs)


@pytest.mark.parametrize("event", ["PreToolUse", "PostToolUse"])
async def test_a_retried_request_does_not_run_a_hook_twice(bench, event):
    read = calls("read", filePath="package.json")
    bench.configure(hooks={event: on(LOG)})
    async with bench.session(read + fails(), read) as session:
        scripted = bench.model.stream

        async def slowly(request):
            async for each in scripted(request):
                await asyncio.sleep(0.5 if each == fails()[0] else 0)  # Long enough for a read and its hook.
                yield each

        bench.model.stream = slowly
        await session.run("Go.")
    assert len(events(bench)) == 1


async def test_after_a_call_the_model_hears_objections_and_a_hook_may_format(bench):
    context = prints(hookSpecificOutput={"additionalContext": "Some context."}, systemMessage="For the user.")
    bench.configure(hooks={"PostToolUse": on("echo tidy > a.txt; echo Lint fails. >&2; exit 2", context, "echo noise")})
    first, second = await bench.run(*(calls("write", filePath="a.txt", content=text) for text in "12"))
    assert "Lint fails." in first and "Some context." in first and "noise" not in first
    assert second.startswith("Replaced") and bench.notices == ["For the user."] * 2


@pytest.mark.parametrize(
    ("hook", "words"),
    [("echo oops >&2; exit 1", "oops"), ("sleep 600 & sleep 600", "within 1 s"), ("echo '{\"decision\": 1}'", "JSON")],
)
async def test_a_broken_hook_is_named_and_passed_over(bench, hook, words):
    bench.configure(hooks={"PreToolUse": on(hook, timeout=1 if "sleep" in hook else 60)})
    await bench.run(touch())
    assert ran(bench) and words in bench.notices[0] and not bench.processes()


@pytest.mark.parametrize("event", ["PreToolUse", "PostToolUse"])
async def test_continue_false_stops_the_run(bench, event):
    bench.configure(hooks={event: on(prints(**{"continue": False, "stopReason": "Enough."}))})
    await bench.run(touch() + touch("later"), touch("later"))
    assert bench.stopped.reason == "blocked" and "Enough." in bench.stopped.text
    assert (ran(bench), ran(bench, "later")) == (event == "PostToolUse", False)


async def test_a_prompt_is_refused_or_given_context(bench):
    bench.configure(hooks={"UserPromptSubmit": on("grep -q secret && { echo No. >&2; exit 2; }; echo On main.")})
    async with bench.session() as session:
        refused = await session.run("The secret.")
        assert (refused.reason, bench.model.requests) == ("blocked", []) and refused.text.endswith("“No.”")
        await session.run("Go.")
    assert [message.text for message in bench.model.requests[0].history] == ["Go.", "On main."]


async def test_failing_tests_send_the_agent_back_to_work(bench):
    bench.configure(hooks={"Stop": on(f"{LOG}; test -e ran || {{ echo 1 failed; exit 1; }}")})
    await bench.run(says("Finished."), touch())
    assert bench.stopped.reason == "done" and "1 failed" in notes(bench)[0]
    assert [event["stop_hook_active"] for event in events(bench)] == [False, True]


async def test_a_stop_hooks_context_sends_the_agent_back_too(bench):
    bench.configure(hooks={"Stop": on(f"test -e ran || {prints(hookSpecificOutput={'additionalContext': 'More.'})}")})
    await bench.run(says("Finished."), touch())
    assert ran(bench) and notes(bench)[0].startswith("More.")


async def test_a_hook_with_args_has_no_shell(bench):
    hooks = [{"command": "touch", "args": [name]} for name in ("${CLAUDE_PROJECT_DIR}/a b", "$HOME")]
    bench.configure(hooks={"Stop": [{"hooks": hooks}]})
    await bench.run()
    assert ran(bench, "a b") and ran(bench, "$HOME")


def test_a_hook_has_as_long_as_in_claude_code():
    assert [Hook(event, "true").seconds for event in ("PreToolUse", "Stop", "UserPromptSubmit")] == [600, 600, 30]


def test_a_stop_hook_that_never_passes_ends_the_run_with_a_reason(bench, pawl):
    bench.configure(hooks={"Stop": on("echo 3 failed; exit 2")})
    assert "3 failed" in pawl("run", "Go.", code=3).stderr
    assert len(pawl.server.turns) == 6


async def test_a_subagent_has_its_own_stop_event_and_no_prompt_event(bench):
    bench.configure(hooks={event: on(LOG) for event in ("UserPromptSubmit", "PreToolUse", "SubagentStop", "Stop")})
    await bench.run(calls("task", description="Look", prompt="Look.", subagent_type="general"), touch())
    seen = [(event["hook_event_name"], event.get("tool_name") or event.get("agent_type")) for event in events(bench)]
    assert seen[1:] == [("PreToolUse", "Agent"), ("PreToolUse", "Bash"), ("SubagentStop", "general"), ("Stop", None)]


async def test_hooks_change_nothing_that_the_model_is_offered(bench):
    bench.write(".pawl/skills/fish/SKILL.md", "---\nname: fish\ndescription: Catches fish.\n---\nBait.")
    await bench.run()
    (plain,) = bench.model.requests
    bench.configure(hooks={"PreToolUse": on("true")}, lsp=True, formatter=True)
    await bench.run()
    assert (bench.model.requests[0].system, bench.model.requests[0].tools) == (plain.system, plain.tools)


async def test_mistakes_in_the_config_are_named(bench):
    bench.configure(hooks={"PreTooluse": on("exit 2"), "Notification": on("true")})
    await bench.run()
    assert "Did you mean PreToolUse?" in bench.notices[0] and "Notification" in bench.notices[1]
    bench.configure(hooks={"PreToolUse": on("exit 2", matcher="Edit(")})
    with pytest.raises(ConfigError, match="not a regular expression"):
        await bench.run()
    bench.configure(hooks={"PreToolUse": on(decides("allow"), **{"if": "Bash(git status)"})})
    with pytest.raises(ConfigError, match="has an `if`"):  # Without it, this hook would allow every call.
        await bench.run()
