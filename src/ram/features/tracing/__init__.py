"""Sends runs, model calls and tool calls to an OpenTelemetry collector.

The spans are built from the stored trace, not while a run works. So a collector cannot slow a run, and a
run that outlives its process still makes one trace.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from ram.feature import Check, Feature
from ram.features.tracing.config import TracingConfig

if TYPE_CHECKING:
    from ram.host import Host


class TracingFeature(Feature):
    config_sections = (TracingConfig,)

    async def install(self, host: Host) -> None:
        if any(name.startswith("OTEL_") for name in os.environ):
            from ram.features.tracing.install import install

            await install(host)

    def doctor_checks(self) -> dict[str, Check]:
        from ram.features.tracing.doctor import check_collector

        return {"otel": check_collector}
