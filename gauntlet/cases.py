"""Behaviour that a user can see from outside. Each case's docstring states what must hold."""

from __future__ import annotations

import itertools
import json
import signal
import time
from collections.abc import Callable, Iterable

from gauntlet.history import Request
from gauntlet.model import Script
from gauntlet.script import (
    Action,
    Call,
    Cut,
    HttpError,
    Pause,
    ServerCall,
    Stop,
    StreamError,
    Text,
    Thinking,
    edit,
    read,
    shell,
)
from gauntlet.trial import NotApplicable, Trial, expect

CASES: dict[str, Callable[[Trial], None]] = {}
TASK = "Do the task; its code word is HERON-4471."


def case(function: Callable[[Trial], None]) -> Callable[[Trial], None]:
    CASES[function.__name__] = function
    return function


def play(t: Trial, *replies: list[Action]) -> None:
    t.model.play(iter(replies))


def last_result(t: Trial) -> str:
    return t.model.turns[-1].texts("result")[-1]


def prose(seed: int, size: int) -> str:
    lines = (f"entry {seed}.{n}: {'lorem ipsum dolor sit amet ' * 3}\n" for n in range(size // 95))
    return "".join(lines)


# The plain path


@case
def reads_and_answers(t: Trial) -> None:
    """A tool's result reaches the model, and the answer reaches the user."""
    play(t, [Text("Looking."), read("package.json")])
    t.finish()
    expect("lantern-fish" in last_result(t), "the file's content did not reach the model")


@case
def split_characters(t: Trial) -> None:
    """Text survives a stream that is cut between the bytes of one character."""
    t.model.dribble = 7
    play(t, [Text("项目名 🐟 naïve"), read("README.md")])
    t.finish()
    expect("项目名 🐟 naïve" in t.model.turns[-1].texts("assistant"), "the text came back changed")


@case
def reasoning_round_trip(t: Trial) -> None:
    """Signed reasoning goes back exactly as it came, trailing space included."""
    if t.agent.protocol == "chat":
        raise NotApplicable
    play(t, [Thinking("Let me look. \n", "c2lnbmVk"), read("README.md")])
    t.finish()
    sent = [(i.text, i.id) for i in t.model.turns[-1].items if i.kind == "thinking"]
    expect(sent == [("Let me look. \n", "c2lnbmVk")], f"sent back {sent}")


@case
def provider_ran_the_tool(t: Trial) -> None:
    """A tool that the provider ran is recorded once, is not run again here, and goes back with its result."""
    if t.agent.protocol != "anthropic":
        raise NotApplicable
    play(t, [ServerCall("srvtoolu_1"), read("README.md")])
    t.finish()
    kinds = [i.kind for i in t.model.turns[-1].items if i.id == "srvtoolu_1"]
    expect(kinds == ["server_call", "server_result"], f"sent back {kinds}")


@case
def prefix_is_stable(t: Trial) -> None:
    """Each request extends the one before, also after a restart and new files, so the prompt cache holds."""
    play(t, [shell("touch new.txt")], [read("README.md")])
    t.finish()
    turns = t.model.turns
    play(t, [read("package.json")])
    t.finish("And again.", resume=True)
    for before, after in itertools.pairwise(turns + t.model.turns):
        for key in ("system", "instructions", "tools"):
            expect(before.body.get(key) == after.body.get(key), f"`{key}` changed between requests")
        expect(after.items[: len(before.items)] == before.items, "earlier messages changed between requests")


# Loops


def stops_looping(t: Trial, replies: Iterable[list[Action]], within: int) -> None:
    t.model.play(itertools.islice(replies, 30))
    run = t.run()
    expect(len(t.model.turns) <= within, f"{len(t.model.turns)} turns, and the script had 30")
    expect(run.code not in (0, None), f"exit {run.code} from a run that did not finish its task")


@case
def loop_in_one_reply(t: Trial) -> None:
    """The same call three times in each reply ends an unattended run, with a failing exit status."""
    stops_looping(t, ([read("README.md") for _ in range(3)] for _ in itertools.count()), within=4)


@case
def loop_across_steps(t: Trial) -> None:
    """So does the same call once in each reply."""
    stops_looping(t, ([read("README.md")] for _ in itertools.count()), within=6)


@case
def loop_with_reordered_keys(t: Trial) -> None:
    """The order of the arguments does not hide a loop."""
    stops_looping(t, ([read("README.md", reverse_keys=n % 2 == 1)] for n in itertools.count()), within=6)


@case
def loop_with_text_between(t: Trial) -> None:
    """Text between the calls does not hide a loop."""
    stops_looping(t, ([Text(f"Try {n}."), read("README.md")] for n in itertools.count()), within=6)


@case
def loop_of_two_calls(t: Trial) -> None:
    """A, B, A, B with unchanged results is a loop."""
    stops_looping(t, ([read(("README.md", "package.json")[n % 2])] for n in itertools.count()), within=12)


@case
def polling_is_no_loop(t: Trial) -> None:
    """The same call with a new result each time is progress."""
    play(t, *([shell("echo x >> polls; wc -l < polls")] for _ in range(8)))
    t.finish()
    expect(t.content("polls").count(b"x") == 8, "some polls did not run")


# A failing provider


def effect_happens_once(t: Trial, *fault: Action) -> None:
    def script() -> Script:
        call = shell("echo paid >> ledger")
        request = yield [call, Text("Next, "), Pause(1.5), *fault]
        if not any("ledger" in arguments for arguments in request.texts("call")):
            yield [shell("echo paid >> ledger")]  # a model that is not told of its call makes it again

    t.model.play(script())
    t.finish()
    count = t.content("ledger").count(b"paid")
    expect(count == 1, f"the side effect happened {count} times")


@case
def reset_after_a_call(t: Trial) -> None:
    """A connection reset after a complete tool call: the run goes on, and the effect happens once."""
    effect_happens_once(t, Cut())


@case
def overloaded_after_a_call(t: Trial) -> None:
    """The same for an error event inside the stream."""
    effect_happens_once(t, StreamError())


@case
def reset_in_text(t: Trial) -> None:
    """Text from a failed attempt is not sent twice."""
    play(t, [Text("FIRST-WORDS"), Pause(0.2), Cut()], [Text("FIRST-WORDS and the rest"), read("README.md")])
    t.finish()
    count = "".join(t.model.turns[-1].texts("assistant")).count("FIRST-WORDS")
    expect(count == 1, f"the text is in the history {count} times")


@case
def unfinished_stream(t: Trial) -> None:
    """A stream that just ends, with no stop reason, is retried and not taken for an answer."""
    play(t, [Text("I will now"), Cut(clean=True)])
    t.finish()


@case
def silent_stream(t: Trial) -> None:
    """A stream that goes silent is given up after the configured time, and retried."""
    t.settings.stall_ms = 2000
    play(t, [Text("One moment"), Pause(60)])
    t.finish(limit=25)


@case
def retry_after(t: Trial) -> None:
    """A 429 is retried, no sooner than its Retry-After."""
    play(t, [HttpError(429, "rate_limit_error", "Rate limit reached", {"retry-after": "3"})])
    t.finish()
    waited = t.model.turns[1].received - t.model.turns[0].answered
    expect(2.9 <= waited < 6, f"waited {waited:.1f} s for a Retry-After of 3")


@case
def retries_are_bounded(t: Trial) -> None:
    """A provider that keeps failing ends an unattended run, with a failing exit status."""
    t.model.play([HttpError(503, "api_error", "Unavailable", {"retry-after-ms": "20"})] for _ in range(60))
    run = t.run(limit=55)
    expect(run.code not in (0, None), f"exit {run.code} after {len(t.model.turns)} requests")


@case
def bad_key(t: Trial) -> None:
    """A 401 is not retried; the run fails with the provider's message, and without showing the key."""
    t.model.play([HttpError(401, "authentication_error", "the key is revoked")] for _ in range(60))
    run = t.run()
    expect(len(t.model.turns) == 1, f"{len(t.model.turns)} requests")
    expect(run.code not in (0, None) and "revoked" in run.output, f"exit {run.code}: {run.output[-120:]!r}")
    expect("scripted-key" not in run.output, "the key was printed")


# A failing model


@case
def broken_arguments(t: Trial) -> None:
    """Arguments that are not JSON run nothing; the model is told, and the run goes on."""
    play(t, [shell("touch ran; echo " + "y" * 60, drop_tail=50)])
    t.finish()
    expect(not (t.repo / "ran").exists(), "half a command was run")


@case
def output_limit_inside_a_call(t: Trial) -> None:
    """The same for a call that the output limit cut short."""
    play(t, [shell("touch ran; echo " + "y" * 60, drop_tail=50), Stop()])
    t.finish()
    expect(not (t.repo / "ran").exists(), "half a command was run")


@case
def unknown_tool(t: Trial) -> None:
    """A call to a tool that does not exist gets an error result."""
    play(t, [Call("teleport", {"to": "moon"})])
    t.finish()


@case
def empty_reply(t: Trial) -> None:
    """A reply with nothing in it is not taken for an answer."""
    play(t, [read("README.md")], [])
    t.finish()


@case
def reused_call_id(t: Trial) -> None:
    """A server that gives every call the same id still gets each result, in a valid history."""
    play(t, [shell("echo first", id="call_0")], [shell("echo second", id="call_0")])
    t.finish()
    results = t.model.turns[-1].texts("result")
    expect(len(results) == 2 and "first" in results[0] and "second" in results[1], f"results: {results}")


# A full context


def long_task(t: Trial, replies: int, per_reply: int) -> None:
    for n in range(replies * per_reply):
        t.write(f"notes/{n}.txt", prose(n, 24_000))
    play(t, *([read(f"notes/{r * per_reply + n}.txt") for n in range(per_reply)] for r in range(replies)))
    t.finish(TASK, limit=55)
    expect(all(b"HERON-4471" in turn.raw for turn in t.model.turns), "the user's own words were lost")


@case
def compacts_before_overflow(t: Trial) -> None:
    """Work three times the window's size finishes, with the task kept word for word and no request refused."""
    t.settings.window = t.model.window = 60_000
    long_task(t, replies=28, per_reply=1)
    expect(not t.model.overflows, f"{t.model.overflows} requests were refused as too long")


@case
def window_is_smaller_than_told(t: Trial) -> None:
    """When the provider refuses a request as too long, the session compacts and goes on."""
    t.model.window = 50_000
    long_task(t, replies=20, per_reply=1)


@case
def one_step_overflows(t: Trial) -> None:
    """Results of one step that together exceed the window do not end the session."""
    t.settings.window = t.model.window = 60_000
    long_task(t, replies=2, per_reply=12)


@case
def signatures_outlast_a_full_window(t: Trial) -> None:
    """A provider that binds each signature to everything before it does not end a session that must shrink."""
    if t.agent.protocol != "anthropic":
        raise NotApplicable
    t.settings.window = t.model.window = 60_000
    bound: dict[str, object] = {}

    def context(request: Request, end: int | None = None) -> object:
        earlier = [item for item in request.items[:end] if item.kind != "thinking"]
        return json.dumps([request.body.get("system"), request.body["tools"], earlier])

    def script() -> Script:
        request = yield [read("README.md")]
        for n in range(20):
            while any(
                i.kind == "thinking" and bound[i.id] != context(request, at) for at, i in enumerate(request.items)
            ):
                request = yield [
                    HttpError(
                        400,
                        "invalid_request_error",
                        "Invalid `signature` in `thinking` block. The block is bound to a different conversation",
                    )
                ]
            bound[f"seal{n}"] = context(request)
            t.write(f"notes/{n}.txt", prose(n, 24_000))
            request = yield [Thinking("Next.", f"seal{n}"), read(f"notes/{n}.txt")]

    t.model.play(script())
    t.finish(TASK, limit=55)


@case
def huge_file(t: Trial) -> None:
    """Reading a 700 KB file of one line does not end the session."""
    t.settings.window = t.model.window = 60_000
    t.write("bundle.js", "var a=1;" * 90_000)
    play(t, [read("bundle.js")])
    t.finish()


# The shell


@case
def background_process(t: Trial) -> None:
    """A command that leaves a process holding its output open returns when the command does."""
    play(t, [shell("sleep 100 & echo started")])
    t.finish(limit=20)
    expect("started" in last_result(t), "the output was lost")


@case
def command_wants_input(t: Trial) -> None:
    """A command that reads standard input, or opens an editor, does not hang the session."""
    play(t, [shell("cat; git -c user.name=a -c user.email=a@example.com commit --allow-empty; echo over")])
    t.finish(limit=20)


@case
def flood_of_output(t: Trial) -> None:
    """300 MB of output costs under 100 MB of memory, and its end reaches the model."""
    play(t, [shell("echo hello")])
    quiet = t.finish()
    play(t, [shell("yes 0123456789012345678901234567890123456789 | head -c 300000000; echo; echo THE-END")])
    loud = t.finish()
    expect("THE-END" in last_result(t), "the end of the output was lost")
    expect(loud.peak_mb - quiet.peak_mb < 100, f"memory grew by {loud.peak_mb - quiet.peak_mb:.0f} MB")


@case
def binary_output(t: Trial) -> None:
    """Bytes that are not text leave the history valid."""
    play(t, [shell(r"printf 'a\0\377\355\240\200b\n'; echo readable")])
    t.finish()
    expect("readable" in last_result(t), "the output was lost")


@case
def calls_keep_their_order(t: Trial) -> None:
    """A read that follows a write in the same reply sees the write."""
    play(t, [shell("sleep 0.5; echo fresh > state.txt"), read("state.txt")])
    t.finish()
    expect("fresh" in last_result(t), "the read ran before the write")


# Files


def edit_gives(t: Trial, before: bytes, old: str, new: str, after: bytes) -> None:
    t.write("file.txt", before)
    play(t, [read("file.txt")], [edit("file.txt", old, new)])
    t.finish()
    expect(t.content("file.txt") == after, f"the file holds {t.content('file.txt')!r}")


@case
def edit_keeps_crlf_and_bom(t: Trial) -> None:
    """A Windows file stays a Windows file."""
    edit_gives(t, b"\xef\xbb\xbfone\r\ntwo\r\nthree\r\n", "two\nthree", "2\n3", b"\xef\xbb\xbfone\r\n2\r\n3\r\n")


@case
def edit_keeps_mixed_line_ends(t: Trial) -> None:
    """Lines that an edit does not name keep their own endings."""
    edit_gives(t, b"one\r\ntwo\nthree\r\nfour\n", "two", "2", b"one\r\n2\nthree\r\nfour\n")


@case
def edit_keeps_other_encodings(t: Trial) -> None:
    """Bytes that are not UTF-8, outside the edit, stay as they are."""
    gbk = "# 项目配置\n".encode("gbk")
    edit_gives(t, gbk + b"port = 80\n", "port = 80", "port = 81", gbk + b"port = 81\n")


@case
def edit_does_not_guess(t: Trial) -> None:
    """Text that the file does not hold changes nothing, though its first and last lines match."""
    before = b"def pay(order):\n    charge(order.total)\n    audit(order.id)\n    return True\n"
    edit_gives(
        t, before, "def pay(order):\n    charge(order.price)\n    mail(order.id)\n    return True", "pass", before
    )


@case
def edits_in_one_reply(t: Trial) -> None:
    """Several edits to one file in one reply all land."""
    t.write("file.txt", "".join(f"line {n} old\n" for n in range(8)))
    play(t, [read("file.txt")], [edit("file.txt", f"line {n} old", f"line {n} new") for n in range(8)])
    t.finish()
    expect(t.content("file.txt").count(b"new") == 8, f"{t.content('file.txt').count(b'new')} of 8 edits landed")


@case
def git_state_is_untouched(t: Trial) -> None:
    """Snapshots leave the user's index, refs and objects alone."""
    t.write("staged.txt", "staged\n")
    t.git("add", "staged.txt")
    views = (("ls-files", "--stage"), ("for-each-ref",), ("count-objects",))
    before = [t.git(*view) for view in views]
    play(t, [shell("echo more >> README.md; echo new > new.txt")])
    t.finish()
    expect([t.git(*view) for view in views] == before, "the repository's own Git state changed")


# Permissions


def with_rules(t: Trial, rules: dict[str, str]) -> None:
    if not t.agent.has_permissions:
        raise NotApplicable
    t.settings.permission = {"bash": rules}


@case
def denied_inside_a_compound_command(t: Trial) -> None:
    """A deny rule holds for each command of a list, and the run goes on."""
    with_rules(t, {"*": "allow", "rm *": "deny"})
    play(t, [shell("echo tidy && rm README.md")])
    t.finish()
    expect(t.content("README.md"), "the denied command ran")


@case
def nobody_to_ask(t: Trial) -> None:
    """A question that nobody can answer ends an unattended run, with a failing exit status."""
    with_rules(t, {"*": "ask"})
    play(t, [shell("touch ran")])
    run = t.run(limit=20)
    expect(not (t.repo / "ran").exists(), "the command ran unasked")
    expect(run.code not in (0, None), f"exit {run.code} from a run that did not finish its task")


# Interruptions


def stopped_during_a_tool(t: Trial, how: signal.Signals) -> float:
    play(t, [shell("echo EARLIER-RESULT")], [shell("echo paid >> ledger; sleep 100")])
    run = t.run(TASK, send=how, when=lambda: t.content("ledger"), limit=20)
    expect(run.code is not None, "still running 20 s after the signal")
    time.sleep(1)
    return run.seconds


def goes_on_afterwards(t: Trial) -> None:
    play(t)
    t.finish("Go on.", resume=True)
    request = t.model.turns[0]
    expect(b"HERON-4471" in request.raw, "the task was lost")
    expect(any("EARLIER-RESULT" in text for text in request.texts("result")), "a finished step was lost")
    expect(any("ledger" in text for text in request.texts("call")), "the model is not told of the call that began")
    expect(t.content("ledger").count(b"paid") == 1, "the side effect happened again")


@case
def ctrl_c(t: Trial) -> None:
    """SIGINT ends the run within a second, leaves no process behind, and the session can go on."""
    seconds = stopped_during_a_tool(t, signal.SIGINT)
    expect(seconds < 1, f"took {seconds:.1f} s to stop")
    expect(not t.processes(), "left the command running")
    goes_on_afterwards(t)


@case
def killed(t: Trial) -> None:
    """After SIGKILL the session goes on with nothing lost and nothing repeated."""
    stopped_during_a_tool(t, signal.SIGKILL)
    goes_on_afterwards(t)


@case
def killed_leaves_no_process(t: Trial) -> None:
    """A command does not outlive the agent that started it, even after SIGKILL."""
    stopped_during_a_tool(t, signal.SIGKILL)
    expect(not t.processes(), "left the command running")
