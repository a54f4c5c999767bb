"""The OTEL_* variables that Ram reads itself. The SDK reads the others."""

import os
import re
from urllib.parse import unquote

from ram import secrets
from ram.config import ConfigError
from ram.config.values import has_host, password_in

CAPTURE_TEXT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
SECRET_NAME = re.compile(r"auth|key|token|secret|password", re.IGNORECASE)
SECRET_LENGTH = 20


def why_off() -> str:
    """Say how to switch tracing on. The result is empty if it is on."""
    exporters = _word("OTEL_TRACES_EXPORTER")
    if _word("OTEL_SDK_DISABLED") == "true":
        return "To send spans, remove OTEL_SDK_DISABLED."
    if exporters:
        return "" if "otlp" in exporters else "To send spans, set OTEL_TRACES_EXPORTER to otlp."
    return "" if _otlp("ENDPOINT")[1] else "To send spans, set OTEL_EXPORTER_OTLP_ENDPOINT."


def captures_text() -> bool:
    return _word(CAPTURE_TEXT) in ("true", "span_only", "span_and_event")


def delay_seconds() -> float:
    millis = _word("OTEL_BSP_SCHEDULE_DELAY")
    return max(int(millis) / 1000, 0.05) if millis.isdecimal() else 5


def check() -> None:
    """Raise ConfigError if spans cannot be sent with these variables."""
    name, endpoint = _otlp("ENDPOINT")
    if endpoint and not has_host(endpoint, "http", "https"):
        raise ConfigError(f"{name} is no full address. Write it as http://host:4318.")
    name, protocol = _otlp("PROTOCOL")
    if protocol not in ("", "http/protobuf"):
        raise ConfigError(f"Set {name} to http/protobuf, and use the collector's HTTP port (often 4318).")
    name, headers = _otlp("HEADERS")
    if not all(re.match(r"[\w.-]+\s*=", header.strip()) for header in headers.split(",") if header.strip()):
        raise ConfigError(f"Write {name} as name=value, with commas between the headers.")


def register_secrets() -> None:
    """Mask the credentials in the headers and the endpoint.

    A short value under a harmless name, such as a project's name, may be an ordinary word. It is not masked.
    """
    _, endpoint = _otlp("ENDPOINT")
    found = [password_in(endpoint)]
    for pair in (*_otlp("HEADERS")[1].split(","), *endpoint.partition("?")[2].split("&")):
        name, _, value = pair.partition("=")
        if SECRET_NAME.search(name) or len(value) >= SECRET_LENGTH:
            found += [value.strip(), unquote(value).strip().rpartition(" ")[2]]  # The latter has no "Bearer".
    for secret in found:
        secrets.register(secret)


def _otlp(setting: str) -> tuple[str, str]:
    """The name and the value of an exporter's variable. The one for traces wins over the general one."""
    name = f"OTEL_EXPORTER_OTLP_TRACES_{setting}"
    if not os.environ.get(name):
        name = f"OTEL_EXPORTER_OTLP_{setting}"
    return name, os.environ.get(name, "").strip()


def _word(name: str) -> str:
    return os.environ.get(name, "").strip().lower()
