"""One span for each run, and under it one for each request and each call."""

import time
from typing import TYPE_CHECKING

from msgspec.structs import replace
from opentelemetry import context, trace
from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from pawl.app.account import Account, Line
from pawl.app.features.telemetry import attributes
from pawl.app.features.telemetry.attributes import Attributes
from pawl.app.pricing import price
from pawl.core.calls import CallMoved
from pawl.core.entries import Compacted, Entry, Failed, Stopped
from pawl.core.events import Event
from pawl.core.messages import Prompt, Reply
from pawl.core.parts import Usage
from pawl.core.verdict import Compact, Continue

if TYPE_CHECKING:
    from pawl.app.session import AgentSession

CONTENT_SWITCH = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


class Spans:
    """Listens to a session, and begins a `_Run` with the first event of each."""

    def __init__(self, tracer: Tracer, session: "AgentSession") -> None:
        self._tracer, self._session = tracer, session
        self._run: _Run | None = None

    def __call__(self, event: Event) -> None:
        if not self._run and isinstance(event, Prompt | Continue | Compact | Compacted | CallMoved):
            start = event.started if isinstance(event, Compacted) else time.time()
            self._run = _Run(self._tracer, self._session, start)
        if not (run := self._run):
            return
        if isinstance(event, CallMoved):
            run.move(event)
        elif isinstance(event, Entry):
            run.apply(event)
        if isinstance(event, Stopped):
            self._run = None
            run.stop(event)


class _Run:
    """The spans of one run. A request's is made once its verdict is known, and a call's as it starts."""

    def __init__(self, tracer: Tracer, session: "AgentSession", start: float) -> None:
        self._tracer, self._session, env = tracer, session, session.project.env
        self._with_content = env.get(CONTENT_SWITCH, "").lower() in ("true", "span_only", "span_and_event")
        self._account = Account(model=session.transcript.facts.model)
        self._sent = self._heard = 0  # How many lines have become spans, and how many were shown to the model.
        self._calls: dict[str, Span] = {}
        self._usage = Usage()
        # The caller's span, if there is one: a subagent's is the call that began it. Else the parent process's.
        carrier = {name: env.get(name.upper(), "") for name in ("traceparent", "tracestate")}
        inherited = TraceContextTextMapPropagator().extract(carrier)
        self._parent = context.get_current() if trace.get_current_span().get_span_context().is_valid else inherited
        self._span = self._start("invoke_agent", session.agent.name, start, {"gen_ai.agent.name": session.agent.name})
        self._parent = trace.set_span_in_context(self._span)

    def apply(self, entry: Entry) -> None:
        self._account.apply(entry)
        for line in self._account.lines[self._sent :]:
            if isinstance(line.entry, Reply | Failed | Compacted):
                if not line.verdict:
                    break
                self._request(line)
            self._sent += 1

    def move(self, call: CallMoved) -> None:
        if call.state == "running":
            self._calls[call.key] = span = self._start_call(call, time.time())
            context.attach(trace.set_span_in_context(span))  # This is the call's own task, which ends with the call.
        elif call.state == "settled":
            self._end_call(call)

    def stop(self, stopped: Stopped) -> None:
        lines = self._account.lines
        facts = attributes.of_model(self._account.model) | attributes.of_usage(self._usage)
        facts |= {"pawl.cost": self._usage.cost, "pawl.stop": stopped.reason}
        facts["error.type"] = None if stopped.reason in ("done", "interrupted") else stopped.reason
        if self._with_content:
            answer = next((line for line in reversed(lines) if isinstance(line.entry, Reply)), None)
            facts |= attributes.content_of((line for line in lines if isinstance(line.entry, Prompt)), answer)
        self._end(self._span, stopped.time, facts, stopped.text)

    def _request(self, line: Line) -> None:
        entry, facts = line.entry, attributes.of_request(line)
        if usage := line.usage:
            facts["pawl.cost"] = cost = price(self._session.project, line.model, usage)
            self._usage += replace(usage, cost=cost)
        if isinstance(entry, Reply):
            if self._with_content:
                facts |= attributes.content_of(self._account.lines[self._heard : self._sent], line)
            self._heard = self._sent
        if isinstance(entry, Compacted) and not usage:
            span = self._tracer.start_span("compact", self._parent, start_time=_nanoseconds(line.start))
        else:
            span = self._start("chat", facts["gen_ai.request.model"], line.start, attributes.of_model(line.model))
        self._end(span, entry.time, facts, entry.failure.message if isinstance(entry, Failed) else "")

    def _start_call(self, call: CallMoved, start: float) -> Span:
        facts = {"gen_ai.tool.name": call.name, "gen_ai.tool.type": "function"}
        return self._start("execute_tool", call.name, start, facts)

    def _end_call(self, call: CallMoved) -> None:
        span = self._calls.pop(call.key, None)
        if (act := self._account.acts.get(call.key)) and (result := act.result):
            facts = attributes.of_act(act) | (attributes.content_of_act(act) if self._with_content else {})
            self._end(span or self._start_call(call, result.time), result.time, facts, "")
        elif span:  # A read that began while its reply was still coming, and the reply then failed.
            self._end(span, time.time(), {"pawl.outcome": "dropped"}, "")

    def _start(self, operation: str, subject: str, start: float, facts: Attributes) -> Span:
        facts |= {"gen_ai.operation.name": operation, "gen_ai.conversation.id": self._session.id}
        kind = SpanKind.CLIENT if operation == "chat" else SpanKind.INTERNAL
        return self._tracer.start_span(f"{operation} {subject}", self._parent, kind, facts, None, _nanoseconds(start))

    def _end(self, span: Span, end: float, facts: Attributes, cause: str) -> None:
        span.set_attributes({name: value for name, value in facts.items() if value is not None})
        if facts.get("error.type"):
            span.set_status(StatusCode.ERROR, cause if self._with_content else None)  # A cause can quote the prompt.
        span.end(_nanoseconds(end))


def _nanoseconds(moment: float) -> int:
    return int(moment * 1e9)
