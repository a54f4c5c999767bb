"""Classifies a provider's error, and writes a message that names the fix."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import orjson

from ram.agent.model import ErrorKind, ModelError, Usage
from ram.i18n import N_, _, join
from ram.llm.catalog import ModelSpec
from ram.secrets import clean

MAX_QUOTE = 300
MESSAGE_KEYS = ("error", "message", "detail", "msg", "base_resp", "status_msg")
# These patterns search the lower-case body of an error. CODE comes before a provider's own error number.
CODE = r'code": ?"?'
OVERFLOW = (
    r"context.(length|window|size|limit).{0,40}(exceeded|exceeds|is only|too small)|context overflow"
    r"|(exceed|greater than|longer than|larger than|too large for|too long for)[^.]{0,50}"
    r"(context|max.{0,12}(model|prompt|input|seq|sequence|message).(len|tokens)|model.token.limit)"
    r"|(prompt|input|messages|conversation)( length)?( is| was| are)?.too.long|request_too_large"
    r"|(prompt|input).(token count|tokens|length).{0,40}exceed|prompt exceeds|too many (input )?tokens"
    r"|maximum (context|prompt) length|max_seq_len|tokens_limit_reached|max_new_tokens. must be <="
    r"|range of input length should be|reduce the length of the (messages|input|prompt)"
    rf"|(上下文|输入|prompt) ?(长度)?(超长|过长|超过|超出)|{CODE}1261\b"  # GLM
)
MONEY = (
    r"insufficient.(\w+.)?(quota|balance|credit|funds)|out of credits|used all available credits"
    r"|(balance|credits?).(is |are )?(too low|insufficient|exhausted)|billing_(hard_limit|not_active|error)"
    r"|spend(ing)?.(limit|cap)|budget.(has been )?exceeded|specified api usage limits|key limit exceeded"
    r"|organization_usage_limit_exceeded|exceeded_current_quota_error|余额不足|额度不足|欠费"
    r"|overdue balance|have any credits"  # Volcengine and xAI send these with status 403.
    rf"|{CODE}(30001|1113|1008)\b"  # SiliconFlow, GLM, MiniMax
)
REFUSED = (
    r"data_?inspection_?failed|content.(filter|policy|management policy|exists risk)|was flagged"
    r"|(bio|cyber)_policy|policy.?violation|prohibited_content|sensitive.?content|considered high risk"
    rf"|{CODE}(1301|1026|1027)\b"  # GLM, MiniMax
)
# The first rule that has the error's status, or whose pattern is in its body, gives the kind.
RULES: tuple[tuple[ErrorKind, tuple[int, ...], str], ...] = (
    ("money", (402,), r"#overdue-payment|arrearage"),
    ("overflow", (413,), r"request too large"),
    # DashScope and Gemini describe a rate limit as an unpaid bill, and Bedrock describes it as an overflow.
    ("throttled", (), r"#token-limit|please retry in|please wait before|tokens per (min|hour|day)"),
    ("overflow", (), OVERFLOW),
    ("money", (), MONEY),
    ("throttled", (429,), rf"rate_limit|{CODE}1302\b"),
    ("refused", (), REFUSED),
    (
        "auth",
        (401, 403),
        r"invalid_api_key|api key not valid|pass a valid api key|incorrect api key|authentication_error",
    ),
    # llama.cpp and vLLM send these with status 500.
    ("bad_request", (), r"image input is not supported|requires --jinja|tool call id was"),
)
# An error in a stream has no status. These codes mean that the same request would fail again.
BAD_REQUEST_CODE = r'"(code|type)":"\w*(invalid_|unsupported_|image|_mismatch|not_found)|"status_code":2013'
SUMMARIES: dict[ErrorKind, tuple[str, str]] = {
    "overflow": (
        N_("The model {model} at {host} found the request too long ({detail})."),
        N_('Start a new thread, or ask an admin to check its "window".'),
    ),
    "auth": (
        N_("The model {model} at {host} refused Ram's key ({detail})."),
        N_("An admin should check {key}, and that the key may use this model."),
    ),
    "money": (
        N_("The model {model} at {host} is out of credit ({detail})."),
        N_("An admin should top up the account or raise its spending limit."),
    ),
    "throttled": (
        N_("The model {model} at {host} is over its rate limit ({detail})."),
        N_("Try again in a minute."),
    ),
    "outage": (
        N_("The model {model} at {host} is not working ({detail})."),
        N_("Try again soon. If it lasts, an admin should run `ram doctor`."),
    ),
    "timeout": (
        N_("The model {model} at {host} took too long ({detail})."),
        N_("Try again, or ask for less at once."),
    ),
    "refused": (
        N_("The model {model} at {host} blocked this under its content rules ({detail})."),
        N_("Say `context reset`, then put it differently."),
    ),
    "bad_request": (
        N_("The model {model} at {host} refused the request ({detail})."),
        N_("An admin should check the model's name and options in models.json."),
    ),
}
CHECK_ADDRESS = N_("An admin should check the model's name and the endpoint, which often ends in /v1.")
FIXES = {
    "/v1/responses": N_('An admin should set LLM_API_MODE=responses, or "api_mode" in models.json.'),
    "max_completion_tokens": N_('An admin should check the model\'s "max_tokens_parameter" in models.json.'),
    r"max_tokens: \d+|budget_tokens": N_(
        'An admin should check "max_output_tokens" and "options" in models.json.'
    ),
    r"(?<!view_)image": N_("Send the image again as a smaller PNG or JPEG, or say `context reset`."),
    "--enable-auto-tool-choice": N_("An admin should start vLLM with that flag and --tool-call-parser."),
}


class AttemptError(Exception):
    """One failed attempt. `to_model_error` adds the model's name and the fix, for people to read."""

    def __init__(
        self,
        kind: ErrorKind,
        detail: str,
        *,
        fix: str = "",
        body: str = "",
        status: int = 0,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(detail)
        self.kind = kind
        self.fix = fix  # marked with `N_`
        self.body = body  # the provider's whole error
        self.status = status  # its HTTP status, or 0 if Ram found the fault itself
        self.retry_after = retry_after
        self.usage: Usage | None = None

    def to_model_error(self, spec: ModelSpec) -> ModelError:
        what, fix = SUMMARIES[self.kind]
        detail = " ".join(clean(str(self)).split())[:MAX_QUOTE].rstrip(".")
        what = _(what, model=spec.name, host=spec.provider.host, detail=detail)
        message = join(" ", [what, _(self.fix or fix, key=spec.provider.key_source)])
        return ModelError(self.kind, message, retry_after=self.retry_after, usage=self.usage)


def from_status(status: int, text: str, headers: Mapping[str, str]) -> AttemptError:
    try:
        said = _message(orjson.loads(text))
    except ValueError:
        said = "" if text.lstrip().startswith("<") else text
    return _classify(status, text, f"HTTP {status}: {said}" if said else f"HTTP {status}", headers)


def from_event(event: Any) -> AttemptError:
    """Classify an error inside a response with status 200. OpenRouter puts the real status in `code`."""
    text = orjson.dumps(event).decode()
    if code := re.search(r'"(?:code|status)":"?([45]\d\d)\b', text):
        status = int(code[1])
    else:
        status = 400 if re.search(BAD_REQUEST_CODE, text) else 500
    return _classify(status, text, _message(event) or text, {})


def _classify(status: int, text: str, detail: str, headers: Mapping[str, str]) -> AttemptError:
    body = text.lower()
    other: ErrorKind = "outage" if status >= 500 or status in (408, 409) else "bad_request"
    kind = next((kind for kind, codes, words in RULES if status in codes or re.search(words, body)), other)
    fix = ""
    if kind == "bad_request":
        default = CHECK_ADDRESS if status < 400 or status in (404, 405) else ""
        fix = next((fix for words, fix in FIXES.items() if re.search(words, body) and status != 404), default)
    return AttemptError(
        kind, detail, fix=fix, body=text, status=status, retry_after=_retry_after(headers, body)
    )


def _message(error: Any) -> str:
    """Find an error's text, which may be nested or in a list. OpenRouter adds the upstream's own text."""
    if isinstance(error, list):
        return _message(error[0]) if error else ""
    if not isinstance(error, dict):
        return str(error or "")
    said = _message(next(filter(None, map(error.get, MESSAGE_KEYS)), None))
    upstream = metadata.get("raw") if isinstance(metadata := error.get("metadata"), dict) else None
    return f"{said}: {upstream}" if upstream else said


def _retry_after(headers: Mapping[str, str], body: str) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d{1,9}(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) * unit
    with suppress(ValueError):
        return max(0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    told = re.search(r"(?:retry|try again) in (\d{1,9}(?:\.\d+)?)(m?)s", body)
    return float(told[1]) / (1000 if told[2] else 1) if told else None
