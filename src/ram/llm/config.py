"""The shape of `models.json`."""

import re
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt, SecretStr

from ram.agent.messages import Json
from ram.config.files import Section
from ram.config.values import Token, has_host

Api = Literal["chat_completions", "responses", "anthropic"]
Selectable = Literal["anyone", "admins", "nobody"]
Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]
PATHS: dict[Api, str] = {
    "chat_completions": "/chat/completions",
    "responses": "/responses",
    "anthropic": "/messages",
}
ANTHROPIC_HOST = "api.anthropic.com"
OPENROUTER_HOST = "openrouter.ai"
AZURE_HOST = r"\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)$"
RESERVED_KEYS = {"model", "messages", "input", "instructions", "system", "tools", "stream"}


def base_url(text: str) -> str:
    """Turn an endpoint into the API's base URL. Providers' docs often give the URL of one call."""
    if not has_host(text, "http", "https"):
        raise ValueError("this is no web address. Write one like https://api.deepseek.com/v1")
    url = urlsplit(text)
    if re.search(AZURE_HOST, url.hostname or "") and re.match(r"/?$|/openai|/models", url.path):
        url = url._replace(path="/openai/v1", query="")  # this API serves every deployment, with no version
    if "api-version=" in url.query:
        raise ValueError("use Azure's v1 API, which needs no api-version: https://HOST/openai/v1")
    if "@" in url.netloc or url.query or url.fragment:
        raise ValueError("write the address without a password or a query, and give the key on its own")
    return re.sub(f"({'|'.join(PATHS.values())})$", "", url.geturl().rstrip("/"))


def _variable_name(text: str) -> str:
    """Refuse a key that was pasted in place of a variable's name, because messages show the name."""
    if not re.fullmatch(r"[A-Z][A-Z0-9_]*|", text):
        raise ValueError('name a variable, such as DEEPSEEK_API_KEY. The key itself goes in "api_key"')
    return text


def _without_reserved_keys(options: Json) -> Json:
    if taken := sorted(RESERVED_KEYS & options.keys()):
        raise ValueError(f"Ram fills in {', '.join(taken)} itself. Remove it")
    return options


class Price(Section):
    input: Dollars = Field(description="US dollars for a million input tokens")
    output: Dollars = Field(description="The same for output, reasoning included")
    cached: Dollars | None = Field(None, description="The same for input read from the cache (as `input`)")
    cache_write: Dollars | None = Field(None, description="The same for input written to it (as `input`)")
    searches: Dollars = Field(0, description="US dollars for a thousand native web searches")


class ProviderConfig(Section):
    endpoint: Annotated[str, AfterValidator(base_url)] = Field(description="The API's base URL")
    api_key: Token = Field(SecretStr(""), description="The key; none for a server that needs none")
    api_key_env: Annotated[str, AfterValidator(_variable_name)] = Field(
        "", description="The variable that holds the key, in place of `api_key`"
    )
    api_mode: Api | None = Field(
        None, description="`responses` on OpenAI and Azure, `anthropic` on Anthropic, else `chat_completions`"
    )


class ModelConfig(Section):
    provider: str = Field("", description="A key of `providers`; else LLM_ENDPOINT, or the only provider")
    id: str = Field("", description="The provider's name for the model, if it differs from the key")
    api_mode: Api | None = Field(None, description="Wins over the provider's")
    selectable: Selectable | None = Field(
        None, description="Who may pick it with `/ram model` (`anyone` if default or deep, else `nobody`)"
    )
    window: Annotated[int, Field(ge=1000)] | None = Field(None, description="Context window, in tokens")
    max_output_tokens: PositiveInt | None = Field(
        None, description="Cap on a reply (the provider's own; 32,000 with `anthropic`)"
    )
    max_tokens_parameter: Literal["max_tokens", "max_completion_tokens"] | None = Field(
        None, description="The cap's name in Chat Completions (the second on OpenAI and Azure)"
    )
    images: bool = Field(True, description="Whether the model takes images")
    cache: Literal["5m", "1h", "off"] | None = Field(
        None, description="How long Claude caches a prompt (`5m` with `anthropic` and on OpenRouter)"
    )
    price: Price | None = Field(None, description="Wins over the bundled price list")
    web_search: bool | Json = Field(False, description="The provider's own search: true, or its settings")
    options: Annotated[Json, AfterValidator(_without_reserved_keys)] = Field(
        {}, description="Further keys of the request body, such as `temperature`"
    )
    untagged_thinking: bool = Field(False, description="Replies begin with reasoning that only </think> ends")
    silence_seconds: PositiveFloat = Field(180, description="The longest wait for the next piece of a reply")
    call_seconds: PositiveFloat = Field(900, description="The longest wait for a whole reply, with retries")


class TranscriptionConfig(Section):
    provider: str = Field("", description="A key of `providers`; else LLM_ENDPOINT, or the only provider")
    id: str = Field(min_length=1, description="The provider's name for the model, such as `whisper-1`")
    price_per_minute: Dollars = Field(description="US dollars for a minute of sound; 0 if it is free")


class ModelsFile(Section):
    providers: dict[str, ProviderConfig] = Field({}, description="Endpoints, by a name of your choice")
    models: dict[str, ModelConfig] = Field({}, description="Models, by the name that Ram shows")
    default: str = Field("", description="The model that answers (the first one)")
    deep: str = Field("", description="The model of deep mode")
    fallback: str = Field("", description="The model that steps in while another is down or throttled")
    transcription: TranscriptionConfig | None = Field(None, description="The model that transcribes clips")
