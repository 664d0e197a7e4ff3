"""Real providers' recorded responses as cases: what the agent understood shows in its next request."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

from gauntlet.cases import play, prose
from gauntlet.script import Recorded, read
from gauntlet.trial import NotApplicable, Trial, expect


def speak(t: Trial, protocol: str) -> None:
    if protocol not in t.agent.protocols:
        raise NotApplicable
    t.agent = type(t.agent)(protocol)
    t.settings.window = 2_000_000


def squeeze(text: str) -> str:
    return "".join(text.rpartition("</think>")[2].split())


def stream(path: Path, t: Trial) -> None:
    expected = json.loads(path.with_suffix(".expected.json").read_text())
    speak(t, path.parent.name)
    play(t, [Recorded(path.read_bytes())])
    run = t.run()
    if expected["error"]:
        expect(t.model.reached_end or run.code not in (0, None), "an error inside the stream was taken for an answer")
        return
    expect(run.code == 0, f"exit {run.code}: {run.output[-120:]!r}")
    play(t)
    t.finish("Go on.", resume=True)
    request = t.model.turns[0]
    expect(squeeze(expected["text"]) in squeeze("".join(request.texts("assistant"))), "the text came back changed")
    calls = [json.loads(arguments or "{}") for arguments in request.texts("call")]
    expect(calls == [call["arguments"] for call in expected["tool_calls"]], f"the calls came back as {calls}"[:200])
    for block in expected.get("native") or []:
        seal = block.get("signature") or block.get("data") or ""
        expect(seal.encode() in request.raw, "signed reasoning did not come back")


def error(path: Path, t: Trial) -> None:
    recorded = json.loads(path.read_text())
    speak(t, "chat" if recorded["protocol"] == "other" else recorded["protocol"])
    for n in range(12):
        t.write(f"{n}.txt", prose(n, 24_000))
    reads = ([read(f"{n}.txt")] for n in range(12))
    play(t, *reads, [Recorded(recorded["body"].encode(), recorded["status"], recorded["headers"])])
    if recorded["class"] in ("auth", "fatal"):
        run = t.run()
        expect(
            run.code not in (0, None) and len(t.model.turns) == 13, f"exit {run.code}, {len(t.model.turns)} requests"
        )
        return
    t.finish(limit=90)
    refused, after = t.model.turns[12:14]
    expect(recorded["class"] == "retry" or after.tokens < refused.tokens, "the request did not shrink")


def replays(folder: Path) -> dict[str, Callable[[Trial], None]]:
    found = [(stream, path) for path in sorted(folder.glob("*/*.sse"))]
    found += [(error, path) for path in sorted(folder.glob("errors/*.json"))]
    return {f"{path.parent.name}/{path.stem}": partial(check, path) for check, path in found}
