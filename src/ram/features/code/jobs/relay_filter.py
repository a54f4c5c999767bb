"""What the relay lets through to the provider."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

import orjson

from ram.agent.messages import Json
from ram.llm import caching
from ram.llm.catalog import ModelSpec
from ram.llm.config import Api
from ram.secrets import clean_json

# Any program in the sandbox can call the relay, so only these keys pass. Other keys and tool types could
# make the provider fetch from the web, use another model, or read what the account has stored.
KEYS = {"messages", "input", "instructions", "tools", "tool_choice", "parallel_tool_calls", "stream", "stop"}
KEYS |= {"temperature", "top_p", "max_tokens", "max_completion_tokens", "max_output_tokens", "text"}
KEYS |= {"reasoning", "reasoning_effort", "thinking", "response_format", "include", "prompt_cache_key"}
ANTHROPIC_KEYS = KEYS | {"system", "stop_sequences", "top_k", "output_config", "cache_control"}
# These betas change only the form of a reply. Others switch on tools that run at Anthropic.
BETAS = re.compile(
    r"(interleaved-thinking|thinking|fine-grained-tool-streaming|structured-outputs|effort)-[\w-]+", re.ASCII
)
LOCAL_TOOLS = ("function", "custom", "namespace", "local_shell", "apply_patch", "tool_search")
LINKS = ("image_url", "video_url", "audio_url", "file_url", "file_data", "file_id", "server_url")
INLINE_SOURCES = ("base64", "text", "content")  # Anthropic fetches nothing for these kinds of source.


def filter_request(raw: bytes, spec: ModelSpec, api: Api) -> tuple[bytes, list[bytes]]:
    """The body to send, and its parts for the trace. Raises ValueError for one that is not relayed."""
    asked = orjson.loads(raw)
    history = "input" if api == "responses" else "messages"
    if not isinstance(asked, dict) or not isinstance(messages := asked.get(history), list):
        raise ValueError(f"The request must be a JSON object with a list under {history!r}.")
    if any(_is_link(node) for node in _objects([messages, asked.get("system")])):
        raise ValueError("Links for the provider to fetch are not relayed. Send the content itself.")
    body = {
        key: value for key, value in asked.items() if key in (ANTHROPIC_KEYS if api == "anthropic" else KEYS)
    }
    for holder in (body, *(message for message in messages if isinstance(message, dict))):
        if tools := holder.pop("tools", None):
            holder["tools"] = [tool for tool in tools if _is_local(tool, api)]
    if api == "responses":
        body["store"] = False
    elif api == "chat_completions" and body.get("stream"):
        body["stream_options"] = {"include_usage": True}
    # OpenCode's name for the output limit depends on its version, not on what the provider accepts.
    if cap := body.pop("max_tokens", None) or body.pop("max_completion_tokens", None):
        body[replace(spec, api=api).cap_parameter] = cap
    if spec.cache_lifetime and not any("cache_control" in node for node in _objects(body)):
        caching.mark(body, api, spec.cache_lifetime)
    body |= (spec.config.options if api == spec.api else {}) | {"model": spec.id}
    rest = {key: value for key, value in body.items() if key != history}
    return orjson.dumps(body), [orjson.dumps(clean_json(part)) for part in (rest, *messages)]


def filter_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """The headers to send. A CLI writes its request for one version of Anthropic's API, and some betas."""
    if not re.fullmatch(r"[0-9-]{10}", version := headers.get("anthropic-version", "")):
        return {}
    betas = filter(BETAS.fullmatch, map(str.strip, headers.get("anthropic-beta", "").split(",")))
    return {"anthropic-version": version, "anthropic-beta": ",".join(betas)}


def _is_local(tool: object, api: Api) -> bool:
    """Whether the CLI runs this tool itself. In Anthropic's API, such a tool needs no type."""
    kinds = (None, "custom") if api == "anthropic" else LOCAL_TOOLS
    return isinstance(tool, dict) and tool.get("type") in kinds


def _objects(value: object) -> Iterator[Json]:
    """Each object in a value, except in tools' schemas and arguments, which the provider takes as data."""
    if isinstance(value, dict):
        yield value
        data = ("input",) if value.get("type") == "tool_use" else ("parameters", "input_schema")
        value = [child for key, child in value.items() if key not in data]
    for child in value if isinstance(value, list) else ():
        yield from _objects(child)


def _is_link(node: Json) -> bool:
    if isinstance(source := node.get("source"), dict) and source.get("type") not in INLINE_SOURCES:
        return True
    targets = (node[key] for key in LINKS if node.get(key))
    return any(not str(t.get("url") if isinstance(t, dict) else t).startswith("data:") for t in targets)
