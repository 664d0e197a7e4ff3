"""What MCP servers, language servers, formatters and hooks add to a run.

python -m benchmarks.links
"""

import json
import sys
from pathlib import Path
from statistics import median

from benchmarks.wide import Tuned
from gauntlet.script import Call, edit
from gauntlet.trial import Trial

BIN = Path(sys.executable).parent
SERVER = Path(__file__).parents[1] / "tests/links/servers/tools.py"
MCP = {"s": {"command": [sys.executable, "-I", "-S", str(SERVER)]}}
RUNS, STEPS = 5, 10


def play(trial, replies):
    """The ms to the first request, and to each later one from the reply before it."""
    trial.model.play(iter(replies))
    started, turns = trial.finish().started, trial.model.turns
    return [
        1000 * (turn.received - since)
        for turn, since in zip(turns, [started, *(t.answered for t in turns)], strict=False)
    ]


def mcp(tools):
    with Trial(Tuned(mcp=MCP if tools else {})) as trial:
        schema = {"type": "object", "properties": {f"field_{n}": {"type": "string"} for n in range(5)}}
        listed = [{"name": f"t{n}", "description": "Does a thing. " * 15, "inputSchema": schema} for n in range(tools)]
        trial.write("tools.json", json.dumps(listed))
        unknown, known = play(trial, [])[0], median(play(trial, [])[0] for _ in range(RUNS))
        print(f"{tools:5} MCP tools   first request {known:.0f} ms, {len(trial.model.turns[0].raw):,} bytes", end="")
        if tools:
            calls = [[Call("mcp_call", {"name": "s_t0", "arguments": {"n": n}})] for n in range(STEPS)]
            _, first, *later = play(trial, calls)
            print(
                f" ({unknown:.0f} ms the first time); first call {first:.0f} ms, later {median(later):.0f} ms", end=""
            )
        print()


def edits(name, **settings):
    with Trial(Tuned(**settings)) as trial:
        trial.write("a.py", "x = 0\n")
        _, first, *later = play(trial, [[edit("a.py", f"= {n}", f"= {n + 1}")] for n in range(STEPS)])
        print(f"{name:16}  first edit {first:.0f} ms, later {median(later):.0f} ms")


if __name__ == "__main__":
    for count in (0, 20, 200, 2000):
        mcp(count)
    edits("nothing")
    edits("ty", lsp={"pyright": {"command": [f"{BIN}/ty", "server"]}})
    edits("pylsp", lsp={"pyright": {"command": [f"{BIN}/pylsp"]}})
    edits("ruff format", formatter={"ruff": {"command": [f"{BIN}/ruff", "format", "$FILE"]}})
    edits("a hook", hooks={"PreToolUse": [{"hooks": [{"command": "true"}]}]})
