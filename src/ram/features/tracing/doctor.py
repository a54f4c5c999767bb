"""`ram doctor otel`."""

from contextlib import closing

from ram.config import Config, ConfigError
from ram.config.settings import Settings
from ram.features.tracing import variables
from ram.features.tracing.config import TracingConfig
from ram.features.tracing.connecting import connect
from ram.findings import Finding, Findings


async def check_collector(_settings: Settings, config: Config) -> Findings:
    if not (collector := connect()):
        yield Finding("off", variables.why_off())
        return
    with closing(collector):
        if problem := await collector.probe():
            raise ConfigError(problem)
    if not variables.captures_text():
        text = "no text"
    elif config.section(TracingConfig).otel_private_text:
        text = "all text, also that of DMs and private channels"
    else:
        text = "text, except that of DMs and private channels"
    yield Finding("ok", f"The collector answers. Spans carry {text}")
