import asyncio
import tracemalloc
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pawl.core.errors import ToolFailure
from pawl.core.permissions import Need
from pawl.ports import Context
from pawl.tools.bash import Bash
from pawl.tools.job import Job
from pawl.workspace.shell.capture import KEPT, Capture


async def test_the_model_sees_both_streams_in_order_and_the_exit_code(bench):
    output = await bench.call("echo one; echo two >&2; echo three; exit 3", description="Count")
    assert output.text == "one\ntwo\nthree\n[Exit code 3.]"
    assert output.details == {"output": "one\ntwo\nthree\n", "exit": 3, "truncated": False}
    assert await bench.run("true") == "[Exit code 0.]"
    assert await bench.run("kill -9 $$") == "[Exit code 137.]"


async def test_each_command_has_a_new_shell_in_its_folder(bench):
    await bench.run("mkdir sub; cd sub; export A=1")
    assert await bench.run('echo "$PWD$A"') == f"{bench.root}\n[Exit code 0.]"
    assert await bench.run("pwd", workdir="sub") == f"{bench.root}/sub\n[Exit code 0.]"


async def test_the_intent_names_the_command_and_its_folder(bench):
    tool = Bash(bench.shell)
    intent = tool.intent(tool.parse({"command": "ls", "workdir": "sub", "unsandboxed": True}))
    assert (intent.effect, intent.timeout) == ("write", None)
    assert intent.needs == (Need("bash", "ls", f"{bench.root}/sub", unconfined=True),)
    assert len(msgspec.json.encode([tool.spec, Job(bench.shell).spec])) < 1300


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"command": "ls", "workdir": "missing"}, "no folder"),
        ({"command": "ls", "workdir": "a\0b"}, "no folder"),
        ({"command": "echo \0"}, "NUL"),
        ({"command": "echo " + "x" * 200_000}, "in a file"),
    ],
    ids=["folder", "nul in folder", "nul", "long"],
)
async def test_what_cannot_run_is_refused_with_the_cause(bench, arguments, message):
    with pytest.raises(ToolFailure, match=message):
        await bench.run(**arguments)


async def test_a_long_command_arrives_whole(bench):
    assert await bench.run(f"wc -c <<'END'\n{'é' * 60_000}\nEND") == "120001\n[Exit code 0.]"


async def test_nothing_waits_for_a_person(bench):
    bench.environment.update(GIT_EDITOR="sleep 600;", GIT_ASKPASS="sleep", PAGER="sleep 600")
    bench.git("init")
    assert await bench.run("cat; read x") == "[Exit code 1.]"
    assert not await bench.succeeds("read x < /dev/tty")
    assert "empty commit message" in await bench.run("git -c user.name=a -c user.email=a@b commit --allow-empty")
    assert "prompts disabled" in await bench.run("printf 'protocol=https\\nhost=localhost\\n' | git credential fill")


async def test_a_command_starts_with_ordinary_signals_and_no_descriptor_of_ours(bench):
    assert await bench.run("yes | head -1; echo ${PIPESTATUS[0]}") == "y\n141\n[Exit code 0.]"
    assert await bench.run("for n in {3..30}; do [ -e /dev/fd/$n ] && echo $n; done; true") == "[Exit code 0.]"


async def test_bytes_that_are_no_text_are_marked(bench):
    assert await bench.run(r"printf 'a\0\377b'") == "a␀\ufffdb\n[Exit code 0.]"


async def test_long_output_keeps_both_ends_and_a_copy_named_by_its_content(bench):
    output = await bench.call("seq 20000", Context(limit=4800))
    assert len(output.text.encode()) <= 4800
    assert output.text.startswith("1\n2\n") and output.text.endswith("\n20000\n[Exit code 0.]")
    assert output.details["outputPath"] in output.text
    assert Path(output.details["outputPath"]).read_text().split() == [str(n + 1) for n in range(20000)]
    assert await bench.call("seq 20000", Context(limit=4800)) == output


async def test_a_flood_costs_bounded_memory_and_disk(bench):
    tracemalloc.start()
    try:
        output = await bench.call("echo START; yes 0123456789 | head -c 100000000; echo END")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 15 * KEPT
    copy = Path(output.details["outputPath"]).read_text()
    assert len(copy) < 2 * KEPT + 100
    assert copy.startswith("START") and "bytes not kept" in copy and copy.endswith("END\n")


async def test_output_survives_a_shelf_that_cannot_be_written(bench):
    bench.shell.shelf.folder.write_text("in the way")
    text = await bench.run("seq 20000")
    assert "No copy could be kept" in text and "20000" in text


class NoShelf:
    def keep(self, text):
        return "/shelf/output.txt"


@given(st.lists(st.binary(max_size=200) | st.text(max_size=200).map(str.encode), max_size=8), st.integers(150, 600))
def test_any_output_fits_its_limit(chunks, limit):
    capture = Capture()
    for chunk in chunks:
        capture.add(chunk)
    assert len(capture.within(limit, NoShelf())[0].encode()) <= limit
    assert len(capture.last(limit).encode()) <= limit


async def test_commands_can_run_at_once(bench):
    waits, answers = "until [ -e go ]; do sleep 0.01; done; echo waited", "touch go; echo answered"
    texts = await asyncio.gather(bench.run(waits), bench.run(answers))
    assert [text.split()[0] for text in texts] == ["waited", "answered"]
