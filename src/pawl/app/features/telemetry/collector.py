"""The way out for spans. It is pawl's own, so a program that uses the library keeps its global tracer provider."""

import asyncio
import logging
import os
import threading
from collections.abc import Sequence
from functools import cache

import genai_prices  # noqa: F401  Spans carry prices, and this module is loaded off the event loop.
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExportResult

from pawl import __version__

PATIENCE = 2.0  # Seconds that a closing session waits for the collector.
PATIENCE_AFTER_FAILURE = 0.2


class Collector(OTLPSpanExporter):
    def __init__(self, endpoint: str) -> None:
        super().__init__(endpoint)
        self._failing = False
        named = os.environ.get("OTEL_SERVICE_NAME") or "service.name=" in os.environ.get("OTEL_RESOURCE_ATTRIBUTES", "")
        resource = Resource.create({} if named else {"service.name": "pawl", "service.version": __version__})
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        self._provider.add_span_processor(BatchSpanProcessor(self))
        self.tracer = self._provider.get_tracer("pawl", __version__)

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        result = super().export(spans)
        self._failing = result != SpanExportResult.SUCCESS
        return result

    async def flush(self) -> bool:
        """Whether the spans arrived. The SDK ignores a flush's timeout, so it runs in a thread that can be left."""
        thread = threading.Thread(target=self._provider.force_flush, daemon=True)
        thread.start()
        await asyncio.to_thread(thread.join, PATIENCE_AFTER_FAILURE if self._failing else PATIENCE)
        self._failing |= thread.is_alive()
        return not self._failing


@cache
def collector_at(endpoint: str) -> Collector:
    logging.getLogger("opentelemetry").addHandler(logging.NullHandler())  # Or each retry is printed over the answer.
    return Collector(endpoint)
