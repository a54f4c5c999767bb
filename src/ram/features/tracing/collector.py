"""Sends spans through the OpenTelemetry SDK. No other module imports the SDK."""

import hashlib
import logging
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import anyio.to_thread
import requests
from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import Decision

from ram.features.tracing.spans import Span
from ram.logs import log
from ram.secrets import clean

BAD_CONTENT = (400, 413, 422)  # Sending the same spans again would not help.
CHECK_HEADERS = "Check the credentials in OTEL_EXPORTER_OTLP_HEADERS."
CHECK_ENDPOINT = "Check that OTEL_EXPORTER_OTLP_ENDPOINT names the collector's HTTP port (often 4318)."


class _Session(requests.Session):
    """Keeps the outcome of the latest request, because the exporter does not say why it failed."""

    status = 0
    error = ""

    def request(self, *args: Any, **kwargs: Any) -> requests.Response:
        try:
            response = super().request(*args, **kwargs)
        except Exception as error:
            self.status, self.error = 0, type(error).__name__
            raise
        self.status = response.status_code
        return response


class _ChosenIds(IdGenerator):
    """Gives the SDK the ids that the next span must have."""

    trace_id = span_id = 0

    def generate_trace_id(self) -> int:
        return self.trace_id

    def generate_span_id(self) -> int:
        return self.span_id


class Collector:
    """Its provider is not the global one, so the spans of other libraries are not sent."""

    def __init__(self) -> None:
        # The exporter would log every attempt. Ram logs an outage once.
        logging.getLogger(OTLPSpanExporter.__module__).setLevel(logging.CRITICAL)
        ram = Resource({"service.name": "ram", "service.version": version("ram-agent")})
        resource = Resource.create().merge(ram).merge(OTELResourceDetector().detect())
        self._ids, self._session = _ChosenIds(), _Session()
        self._provider = TracerProvider(resource=resource, id_generator=self._ids, shutdown_on_exit=False)
        self._tracer = self._provider.get_tracer("ram")
        self._exporter = OTLPSpanExporter(session=self._session)

    async def send(self, spans: Sequence[Span]) -> str | None:
        """Return the problem if the spans must be sent again later."""

        def work() -> str | None:
            recorded = [found for span in spans if isinstance(found := self._record(span), ReadableSpan)]
            return self._export(recorded) if recorded else None

        # This is a daemon thread, so a collector that hangs does not delay a shutdown.
        return await anyio.to_thread.run_sync(work, abandon_on_cancel=True)

    async def probe(self) -> str | None:
        """Send a request without spans, and return the problem if there is one."""
        return await anyio.to_thread.run_sync(self._export, [], abandon_on_cancel=True)

    def close(self) -> None:
        self._exporter.shutdown()  # type: ignore[no-untyped-call]

    def _export(self, spans: Sequence[ReadableSpan]) -> str | None:
        self._session.status, self._session.error = 0, "the request was not sent"
        self._exporter.export(spans)
        status = self._session.status
        if status in BAD_CONTENT and len(spans) > 1:
            half = len(spans) // 2
            return self._export(spans[:half]) or self._export(spans[half:])
        if status in BAD_CONTENT and spans:
            log.warning("the OpenTelemetry collector refused a span", span=spans[0].name, status=status)
        elif not status:
            return f"The collector did not answer ({self._session.error}). {CHECK_ENDPOINT}"
        elif status >= 300:
            advice = CHECK_HEADERS if status in (401, 403) else CHECK_ENDPOINT
            return f"The collector answered HTTP {status}. {advice}"
        return None

    def _record(self, span: Span) -> trace.Span:
        """A span that the sampler leaves out is no `ReadableSpan`."""
        self._ids.trace_id, self._ids.span_id = _id(16, span.trace), _id(8, span.trace, span.key)
        recorded = self._tracer.start_span(
            span.name,
            self._parent(span),
            trace.SpanKind.CLIENT if span.is_client else trace.SpanKind.INTERNAL,
            {name: value for name, value in span.attributes.items() if value is not None},
            start_time=int(span.started_at * 1e9),
        )
        if span.attributes.get("error.type"):
            recorded.set_status(trace.StatusCode.ERROR, clean(span.error) or None)
        recorded.end(int(span.finished_at * 1e9))
        return recorded

    def _parent(self, span: Span) -> Context:
        if not span.parent:
            return Context()
        # The root is sent last, so the sampler is asked now what it will decide for it.
        sampling = self._provider.sampler.should_sample(Context(), self._ids.trace_id, span.name)
        flags = trace.TraceFlags(sampling.decision is Decision.RECORD_AND_SAMPLE)
        parent = trace.SpanContext(self._ids.trace_id, _id(8, span.trace, span.parent), False, flags)
        return trace.set_span_in_context(trace.NonRecordingSpan(parent), Context())


def _id(size: int, *names: str) -> int:
    return int.from_bytes(hashlib.blake2b("/".join(names).encode(), digest_size=size).digest())
