"""OpenTelemetry."""

from pydantic import Field

from ram.config.files import Section


class TracingConfig(Section):
    otel_private_text: bool = Field(
        False, description="If spans carry text, include that of DMs and private channels too"
    )
