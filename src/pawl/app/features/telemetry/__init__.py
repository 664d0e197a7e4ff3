"""Sends a session's account to an OpenTelemetry collector. It joins a session only where an endpoint is set."""

import asyncio
from collections.abc import Mapping
from typing import TYPE_CHECKING

from pawl.app.features.base import Feature
from pawl.core.errors import ConfigError
from pawl.core.transcript import Transcript

if TYPE_CHECKING:
    from pawl.app.features.telemetry.collector import Collector


class Telemetry(Feature):
    """The variables may be meant for other programs, so a fault here is a notice and never stops a run."""

    _collector: "Collector | None" = None
    _problem = ""

    async def open(self) -> None:
        env = self.session.project.env
        exporters = map(str.strip, (_choice(env, "OTEL_TRACES_EXPORTER") or "otlp").split(","))
        if _choice(env, "OTEL_SDK_DISABLED") == "true" or "otlp" not in exporters:
            return
        is_child = bool(self.session.store.info(self.session.id).parent)
        try:
            collector = await asyncio.to_thread(_connect, _endpoint(env))
        except ConfigError as error:
            self._problem = "" if is_child else f"No spans are sent. {error}"
            return
        from pawl.app.features.telemetry.spans import Spans

        self.session.listen(Spans(collector.tracer, self.session))
        self._collector = None if is_child else collector  # A child's spans leave with its parent's.

    async def before_step(self, transcript: Transcript) -> None:
        if self._problem:  # Nobody listened yet when the session was opened.
            self.warn(self._problem)
            self._problem = ""

    async def close(self) -> None:
        if self._collector and not await self._collector.flush():
            self.warn("The OpenTelemetry collector did not take this session's spans. Check its endpoint and headers.")


def _connect(endpoint: str) -> "Collector":
    try:
        from pawl.app.features.telemetry.collector import collector_at
    except ImportError:
        how = "In a clone of pawl, run `pip install '.[otel]'`, or the same with `pipx install --force`"
        raise ConfigError(f"They need the `otel` extra. {how}") from None
    try:
        return collector_at(endpoint)
    except (ValueError, OSError) as error:
        raise ConfigError(f"An OTEL_ variable is wrong: {error}") from None


def _choice(env: Mapping[str, str], name: str) -> str:
    """OpenTelemetry reads a choice without regard to case, and an empty variable as one that is not set."""
    return env.get(name, "").strip().lower()


def _endpoint(env: Mapping[str, str]) -> str:
    if (_choice(env, "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or _choice(env, "OTEL_EXPORTER_OTLP_PROTOCOL")) == "grpc":
        raise ConfigError("pawl speaks OTLP over HTTP. Set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf, and its port.")
    base = env.get("OTEL_EXPORTER_OTLP_ENDPOINT", "").strip().rstrip("/")
    url = env.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "").strip() or f"{base}/v1/traces"
    if not url.startswith(("http://", "https://")):
        raise ConfigError("The OTLP endpoint is not a web address. Write it as http://host:port.")
    return url
