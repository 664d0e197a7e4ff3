"""Puts each line of an account into words. All text that leaves here is printable."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, assert_never

import msgspec
from msgspec.structs import replace

from pawl.app.account import Act, Happening, Line, is_crash, tokens_in
from pawl.app.pricing import price
from pawl.app.project import Project
from pawl.core import entries as e
from pawl.core.messages import Note, Prompt, Reply
from pawl.core.parts import Attachment, ProviderCall, ProviderResult, Reasoning
from pawl.faces import describe
from pawl.faces.report.clock import Clock, call_spans, request_spans
from pawl.faces.report.contents import REQUESTS, CallRow, Kind, Mark, Row, Section, Tokens
from pawl.faces.report.family import Placed
from pawl.faces.report.patches import MOST_FILES
from pawl.faces.report.reasons import why
from pawl.faces.text import one_line, printable
from pawl.ports import FileDiff

LONGEST_TEXT = 60_000  # More than any call's output, so only a huge prompt, argument or diff is cut.
TITLE = 200


class RowWriter:
    def __init__(self, project: Project, clock: Clock, diffs: Mapping[e.FileChange, FileDiff]) -> None:
        self._project, self._clock, self._diffs = project, clock, diffs

    def row(self, placed: Placed) -> Row:
        line, entry, usage, verdict = placed.line, placed.line.entry, placed.line.usage, placed.line.verdict
        kind, title, texts = _words(entry)
        return Row(
            kind=kind,
            label=placed.label,
            title=one_line(title, TITLE),
            time=line.start,
            at=self._clock.read(line.start),
            depth=placed.depth,
            session=printable(placed.session) if placed.depth else "",
            undone=placed.undone,
            mark=_mark(line),
            model=one_line(line.model) if kind in REQUESTS else "",
            tokens=Tokens(tokens_in(usage), usage.cache_read, usage.output) if usage else None,
            cost=price(self._project, line.model, usage) if usage else None,
            context=entry.usage.context if isinstance(entry, Reply) else 0,
            window=entry.window if isinstance(entry, Reply) else 0,
            verdict=one_line(": ".join(word for word in verdict or () if word not in ("", "ready"))),
            why=one_line(why(verdict, placed.following), 2 * TITLE) if verdict else "",
            spans=list(request_spans(self._clock, placed)),
            calls=[*_provider_calls(entry), *map(self._call, line.acts)],
            sections=_sections(texts),
        )

    def _call(self, act: Act) -> CallRow:
        result, changed = act.result, act.changed
        outcome, remark = (result.outcome, result.output) if result else ("unfinished", "")
        if result and outcome == "ok":
            remark = f"exit code {code}" if (code := result.details.get("exit")) else ""
        texts = _arguments(act.call.arguments) | {
            "Output": result.output if result else "",
            "You were asked for": result.asked_for if result else "",
            "Attached": _names(result.attachments if result else ()),
            "Also changed": "\n".join(change.path for change in changed.files[MOST_FILES:]),
            "Not covered by snapshots": "\n".join(changed.skipped),
        }
        diffs = filter(None, map(self._diffs.get, changed.files[:MOST_FILES]))
        return CallRow(
            name=one_line(act.call.name, 60),
            title=one_line((result and result.title) or act.call.arguments, TITLE),
            outcome=outcome,
            remark=one_line(remark, TITLE),
            spans=list(call_spans(self._clock, act)),
            sections=_sections(texts),
            files=[replace(diff, path=one_line(diff.path, 400), patch=_fitted(diff.patch)) for diff in diffs],
            more_files=len(changed.files[MOST_FILES:]),
        )


def _words(entry: Happening) -> tuple[Kind, str, dict[str, str]]:
    """An entry's kind, a title for it, and its texts by heading."""
    match entry:
        case Prompt():
            texts = {"Prompt": entry.text, "Attached": _names(entry.attachments), "Sent with it": entry.context}
            return "prompt", entry.text or texts["Attached"], texts
        case Note():
            return "note", f"Told the model: {entry.text}", {"Note to the model": entry.text}
        case Reply():
            reasoning = "\n\n".join(part.text for part in entry.parts if isinstance(part, Reasoning))
            return "step", entry.text.strip() or reasoning, {"Reasoning": reasoning, "Reply": entry.text}
        case e.Failed(failure=failure):
            return "failure", failure.message, {f"Failure ({failure.kind})": failure.message}
        case e.Compacted():
            return "compaction", describe.compacted(entry), {"Summary": entry.summary}
        case e.Switched():
            return "switch", f"Went on with {entry.model}.", {}
        case e.Stopped():
            return "stop", entry.text if is_crash(entry) else describe.stopped(entry), {"Cause": entry.text}
        case e.Undone():
            return "undo", "The last turn was undone.", {}
        case e.Redone():
            return "undo", "The turn that was undone was brought back.", {}
        case _:
            assert_never(entry)


def _mark(line: Line) -> Mark | None:
    match line.entry:
        case e.Failed():
            return "retry"
        case e.Compacted():
            return "compaction"
        case e.Stopped(reason="interrupted"):
            return "interrupt"
        case Reply(finish="repeating"):
            return "loop"
        case _:
            results = [act.result for act in line.acts if act.result]
            looping = any(one.outcome in ("repeated", "looped") or one.asked_for == "doom_loop" for one in results)
            return "loop" if looping else None


def _provider_calls(entry: Happening) -> Iterator[CallRow]:
    parts = entry.parts if isinstance(entry, Reply) else ()
    results = {part.id: part for part in parts if isinstance(part, ProviderResult)}
    for call in (part for part in parts if isinstance(part, ProviderCall)):
        result = results.get(call.id, ProviderResult(call.id, ""))
        name, title = one_line(call.name, 60), one_line(call.arguments, TITLE)
        sections = _sections(_arguments(call.arguments) | {"Output": result.output})
        yield CallRow(name, title, "error" if result.failed else "ok", "run by the provider", [], sections, [])


def _arguments(text: str) -> dict[str, str]:
    """As a person would write them: a string is not quoted, and one of many lines is set apart."""
    try:
        arguments = msgspec.json.decode(text, type=dict[str, Any])
        values = {
            name: value if isinstance(value, str) else msgspec.json.format(msgspec.json.encode(value)).decode()
            for name, value in arguments.items()
        }
    except (msgspec.DecodeError, RecursionError):
        return {"Input": text}
    long = {f"Input: {name}": value for name, value in values.items() if "\n" in value}
    return {"Input": "\n".join(f"{name}: {value}" for name, value in values.items() if "\n" not in value), **long}


def _names(attachments: Sequence[Attachment]) -> str:
    return "\n".join(f"{attachment.name} ({attachment.mime})".strip() for attachment in attachments)


def _sections(texts: dict[str, str]) -> list[Section]:
    return [Section(one_line(heading), _fitted(text)) for heading, text in texts.items() if text.strip()]


def _fitted(text: str) -> str:
    if (extra := len(text) - LONGEST_TEXT) > 0:
        half = LONGEST_TEXT // 2
        text = f"{text[:half]}\n[{extra:,} characters are left out here]\n{text[-half:]}"
    return printable(text)
