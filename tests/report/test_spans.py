import json
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes

from pawl.app.features.telemetry import collector as export
from pawl.core.stream import Notice
from pawl.testing import calls, fails, says

READ = calls("read", filePath="package.json")


class Collector(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Intake)
        self.bodies, self.env = [], {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{self.server_port}/"}

    @property
    def spans(self):
        batches = (batch for body in self.bodies for batch in ExportTraceServiceRequest.FromString(body).resource_spans)
        return sorted((span for batch in batches for span in batch.scope_spans[0].spans), key=start)


class Intake(BaseHTTPRequestHandler):
    def do_POST(self):
        assert self.path == "/v1/traces"
        self.server.bodies.append(self.rfile.read(int(self.headers["content-length"])))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *args):
        pass


def start(span):
    return span.start_time_unix_nano


def facts(span):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in span.attributes}


@pytest.fixture
def collector():
    with Collector() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


async def notices(agent):
    heard = []
    async with agent.session() as session:
        session.listen(heard.append)
        assert (await session.run("Go")).reason == "done"
    return [event.text for event in heard if isinstance(event, Notice)]


async def test_a_run_is_a_tree_of_spans_with_the_accounts_facts_and_none_of_its_text(desk, collector):
    task = calls("task", description="SECRET", prompt="SECRET", subagent_type="general")
    replies = (
        fails("SECRET"),
        says("SECRET") + task,
        READ + calls("read", filePath="SECRET"),
        says("SECRET"),
        says("Ok"),
    )
    await desk.agent(*replies, env=collector.env).run("SECRET")
    run, failed, first, call, child, _, found, missing, _, last = spans = collector.spans
    chat, names = "chat claude-sonnet-4-5", {span.span_id: span.name for span in spans}
    assert [(span.name, names.get(span.parent_span_id)) for span in (run, failed, call, child, found, last)] == [
        ("invoke_agent build", None),
        (chat, "invoke_agent build"),
        ("execute_tool task", "invoke_agent build"),
        ("invoke_agent general", "execute_tool task"),
        ("execute_tool read", "invoke_agent general"),
        (chat, "invoke_agent build"),
    ]
    assert len({span.trace_id for span in spans}) == 1
    assert not any(text in body for body in collector.bodies for text in (b"SECRET", b"lantern", b"package.json"))
    known = {value for value in vars(gen_ai_attributes).values() if isinstance(value, str)}
    newer = {name for span in spans for name in facts(span) if name.startswith("gen_ai.")} - known
    assert newer == {"gen_ai.usage.cache_write.input_tokens"}  # The package still has its old name, `cache_creation`.

    assert (facts(failed)["error.type"], facts(failed)["pawl.verdict.reason"]) == ("transient", "retry")
    assert [span.status.code for span in (failed, missing, found, run)] == [2, 2, 0, 0]
    report = await desk.report()
    step = next(row for row in report.rows if row.label == "1")
    assert (facts(first)["gen_ai.usage.input_tokens"], facts(first)["pawl.cost"]) == (step.tokens.input, step.cost)
    assert (facts(first)["gen_ai.provider.name"], facts(first)["gen_ai.conversation.id"]) == ("anthropic", report.id)
    assert facts(run)["pawl.cost"] + facts(child)["pawl.cost"] == pytest.approx(report.cost)
    assert (facts(last)["pawl.verdict"], facts(run)["pawl.stop"]) == ("stop", "done")


async def test_the_conventions_switch_adds_the_text(desk, collector):
    env = collector.env | {"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "SPAN_ONLY"}
    await desk.agent(READ, says("A fish."), env=env).run("Name it")
    run, _, call, last = map(facts, collector.spans)
    assert json.loads(run["gen_ai.input.messages"])[0]["parts"] == [{"type": "text", "content": "Name it"}]
    assert "lantern-fish" in call["gen_ai.tool.call.result"]
    assert [message["role"] for message in json.loads(last["gen_ai.input.messages"])] == ["tool"]
    answer = {"role": "assistant", "parts": [{"type": "text", "content": "A fish."}], "finish_reason": "stop"}
    assert json.loads(last["gen_ai.output.messages"]) == [answer]


def test_the_command_sends_its_spans_before_it_exits_into_its_callers_trace(pawl, collector):
    pawl.env |= collector.env | {"TRACEPARENT": f"00-{'ab' * 16}-{'cd' * 8}-01", "TRACESTATE": "vendor=1"}
    pawl("run", "Hi")
    run, _ = collector.spans
    assert (run.trace_id.hex(), run.parent_span_id.hex(), run.trace_state) == ("ab" * 16, "cd" * 8, "vendor=1")


def test_with_no_endpoint_nothing_is_even_imported(pawl):
    pawl.env |= {"PYTHONPROFILEIMPORTTIME": "1"}
    imports = pawl("run", "Hi").stderr
    assert ("pawl.app.agent" in imports, "telemetry" in imports) == (True, False)


async def test_a_collector_that_never_answers_is_given_up_on(desk, monkeypatch):
    monkeypatch.setattr(export, "PATIENCE", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{silent.getsockname()[1]}"}
        (notice,) = await notices(desk.agent(says("Hi"), env=env))
    assert "did not take" in notice


@pytest.mark.parametrize(
    ("env", "remedy"),
    [
        ({}, ".[otel]"),
        ({"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, "http/protobuf"),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": "collector"}, "http://host:port"),
        ({"OTEL_SDK_DISABLED": "true"}, None),
        ({"OTEL_TRACES_EXPORTER": "None"}, None),
        ({"OTEL_TRACES_EXPORTER": "zipkin"}, None),
        ({"OTEL_TRACES_EXPORTER": "console, OTLP"}, ".[otel]"),
    ],
)
async def test_what_keeps_spans_from_being_sent_is_said_once(desk, collector, monkeypatch, env, remedy):
    monkeypatch.delitem(sys.modules, export.__name__)
    monkeypatch.setitem(sys.modules, "opentelemetry.sdk.resources", None)  # As if the extra were missing.
    said = await notices(desk.agent(READ, says("Hi"), env=collector.env | env))
    assert ([remedy in notice for notice in said], collector.bodies) == ([True] * bool(remedy), [])
