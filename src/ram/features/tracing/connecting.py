"""Checks the variables, and loads the SDK."""

from typing import TYPE_CHECKING

from ram.config import ConfigError
from ram.features.tracing import variables

if TYPE_CHECKING:
    from ram.features.tracing.collector import Collector

NO_SDK = "OpenTelemetry needs the `otel` extra. Start Ram with ./run.sh, which installs it."


def connect() -> "Collector | None":
    """Return None if tracing is off. Raise ConfigError if it is asked for but cannot work."""
    variables.register_secrets()
    if variables.why_off():
        return None
    variables.check()
    try:
        from ram.features.tracing.collector import Collector

        return Collector()
    except ImportError:
        raise ConfigError(NO_SDK) from None
    except ValueError as error:
        raise ConfigError(f"An OTEL_* variable is not valid: {error}") from None
