"""The way back: opencode's messages as entries. Whatever they hold, the history that results is valid."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import takewhile

import msgspec
from msgspec.structs import replace

from pawl.app.folders import output_folder
from pawl.app.project import Project
from pawl.core import entries as e
from pawl.core.compaction import Plan
from pawl.core.errors import SessionNotFound, ToolFailure
from pawl.core.messages import Note, Outcome, Prompt, Reply, Result
from pawl.core.parts import Attachment, Call, Finish, Part, ProviderCall, ProviderResult, Reasoning, Text, Usage
from pawl.core.window import Window, weigh
from pawl.faces.opencode import document as d
from pawl.faces.opencode.shapes import content_of
from pawl.ports import Store
from pawl.runtime.recorder import Recorder
from pawl.runtime.settle import NEVER_STARTED, OUTCOME_UNKNOWN
from pawl.workspace.attachments import attachment_of
from pawl.workspace.shelf import FolderShelf

FINISHES: dict[str | None, Finish] = {"length": "length", "content-filter": "refused", None: "interrupted"}
CLEARED = "[Old output was cleared for room.]"


def import_session(store: Store, document: d.Document, project: Project) -> str:
    """Stores it under its own id, as a session of the project's folder. Returns that id."""
    info, parent = document.info, None
    with suppress(SessionNotFound):
        parent = store.info(info.parent).id if info.parent else None
    undone = info.revert.message if info.revert else None
    entries = _History(project, info.id).of(list(takewhile(lambda each: each.info.id != undone, document.messages)))
    store.create(str(project.directory), title=info.title, parent=parent, entries=entries, id=info.id).close()
    return info.id


class _History:
    def __init__(self, project: Project, id: str) -> None:
        self._recorder = Recorder(secrets=project.secrets)
        self._shelf = FolderShelf(output_folder() / id, self._recorder.mask)
        self._entries: list[e.Entry] = []
        self._now = 0.0

    def of(self, messages: Sequence[d.Message]) -> list[e.Entry]:
        for message in messages:
            self._advance(message.info.time.created)
            if message.info.role == "user":
                self._user(message)
            elif message.info.summary is True:
                self._summary(message)
            else:
                self._assistant(message)
        self._end_run()
        return self._entries

    def _advance(self, millis: float) -> float:
        self._now = max(self._now, millis / 1000) or time.time()
        return self._now

    def _record(self, entry: e.Entry) -> None:
        self._entries.append(self._recorder.record(replace(entry, time=self._now)))

    def _end_run(self) -> None:
        if self._recorder.transcript.facts.busy:
            self._record(e.Stopped("done"))

    def _user(self, message: d.Message) -> None:
        parts = [part for part in message.parts if not part.ignored]
        if any(part.type == "compaction" for part in parts):
            return  # It only asks for the summary that follows.
        said = [part.text or part.prompt for part in parts if part.type in ("text", "subtask") and not part.synthetic]
        attachments, losses = _attachments([part for part in parts if part.type == "file"])
        context = "\n".join([*(part.text for part in parts if part.type == "text" and part.synthetic), *losses])
        if (text := "\n".join(said)).strip() or attachments or (context.strip() and not self._entries):
            self._end_run()
            self._record(Prompt(text, attachments, context, message.info.agent))
        elif context.strip():
            self._record(Note(context, "imported"))

    def _assistant(self, message: d.Message) -> None:
        info, steps = message.info, _steps(message.parts)
        if (model := f"{info.provider}/{info.model_id}") not in ("/", self._recorder.transcript.facts.model):
            self._record(e.Switched(model))
        for step in steps:
            ending = next((part for part in step if part.type == "step-finish"), None)
            last, acted = step is steps[-1], any(_has_begun(part) for part in step if part.type == "tool")
            if ending or last or acted:  # Any other is an attempt that broke off, and was made again.
                usage = (ending or info).usage if ending or len(steps) == 1 else Usage()
                self._step(step, FINISHES.get(info.finish, "done") if last else "done", usage, info)
        if info.error:
            self._advance(info.time.completed)
            self._record(info.error.stop)

    def _step(self, sources: list[d.Part], finish: Finish, usage: Usage, info: d.Info) -> None:
        transcript, started = self._recorder.transcript, self._now
        number, taken = transcript.facts.steps + 1, set[str]()
        parts: list[Part] = []
        calls: list[tuple[Call, d.State]] = []
        for source in sources:
            if source.type in ("text", "reasoning") and source.text and not source.ignored:
                parts.append(Text(source.text) if source.type == "text" else Reasoning(source.text))
            elif source.type == "tool" and (source.metadata or {}).get("providerExecuted"):
                parts += _provider_call(source)
            elif source.type == "tool":
                fresh = source.call_id and source.call_id not in transcript.call_ids and source.call_id not in taken
                taken.add(id := source.call_id if fresh else f"imported_{number}_{len(calls)}_{len(self._entries)}")
                parts.append(call := Call(f"{number}.{len(calls)}", id, source.tool, _arguments(source.state)))
                calls.append((call, source.state))
        if not parts:
            return
        self._advance(min((state.time.start for _, state in calls), default=info.time.completed))
        # With no protocol it is no model's own reply, so only its text and calls are ever sent.
        self._record(Reply(number, transcript.facts.model, "", tuple(parts), finish, usage, started))
        for call, state in calls:
            self._advance(state.time.end)
            self._record(_result(call.key, state))
            if call.name == "todowrite" and state.status == "completed":
                with suppress(msgspec.ValidationError):
                    self._record(e.Planned(msgspec.convert(state.input, e.Planned).todos))
        self._record(e.Settled(number))

    def _summary(self, message: d.Message) -> None:
        summary = "\n".join(part.text for part in message.parts if part.type == "text").strip()
        transcript, started = self._recorder.transcript, self._now
        if summary and transcript.history and message.info.finish and not message.info.error:
            plan = Plan(transcript, Window(), self._shelf.keep, must_shrink=True)
            history, facts = plan.summarised(summary, transcript.facts)
            tokens = int(sum(map(weigh, history)) * transcript.density)
            self._advance(message.info.time.completed)
            self._record(
                e.Compacted(tuple(history), facts, transcript.tokens, tokens, summary, message.info.usage, started)
            )


def _steps(parts: list[d.Part]) -> list[list[d.Part]]:
    """One message can hold several requests: retries and, in older exports, a whole turn."""
    steps: list[list[d.Part]] = [[]]
    for part in parts:
        if part.type == "step-start" and steps[-1]:
            steps.append([])
        steps[-1].append(part)
    return steps


def _has_begun(call: d.Part) -> bool:
    return call.state.status != "pending"


def _arguments(state: d.State) -> str:
    return msgspec.json.encode(state.input if isinstance(state.input, dict) else {}).decode()


def _provider_call(source: d.Part) -> Iterator[Part]:
    state = source.state
    yield ProviderCall(source.call_id, source.tool, _arguments(state))
    yield ProviderResult(source.call_id, state.output or state.error, state.status != "completed")


def _result(key: str, state: d.State) -> Result:
    details, started = state.metadata or {}, state.time.start / 1000 or None
    if state.status == "completed":
        attachments, losses = ((), []) if state.time.compacted else _attachments(state.attachments)
        output = "\n".join([CLEARED if state.time.compacted else state.output, *losses])
        return Result(key, "ok", output, state.title, details, attachments, started)
    if state.status == "error":
        outcome: Outcome = "interrupted" if details.get("interrupted") else "error"
        return Result(key, outcome, state.error, state.title, details, started=started)
    return Result(key, "interrupted", NEVER_STARTED if state.status == "pending" else OUTCOME_UNKNOWN, started=started)


def _attachments(files: Sequence[d.File | d.Part]) -> tuple[tuple[Attachment, ...], list[str]]:
    """The images and PDFs, and a line for each file that cannot be kept. A link is never followed."""
    kept, losses = [], []
    for file in files:
        if file.mime in ("text/plain", "application/x-directory"):
            continue  # opencode has put its content in a part of its own.
        try:
            if (attachment := attachment_of(content_of(file.url), file.filename)) is None:
                raise ValueError("it is no image or PDF")
            kept.append(attachment)
        except (ValueError, ToolFailure) as error:
            losses.append(f"[The attached file {file.filename or file.mime} was left out: {error}]")
    return tuple(kept), losses
