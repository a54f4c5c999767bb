"""Reads which models are set up from the LLM_* variables and `models.json`, without loading an SDK."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

from ram import secrets
from ram.config.files import ConfigError, read_json
from ram.config.settings import Settings
from ram.llm.config import (
    ANTHROPIC_HOST,
    AZURE_HOST,
    OPENROUTER_HOST,
    PATHS,
    Api,
    ModelConfig,
    ModelsFile,
    ProviderConfig,
    Selectable,
    TranscriptionConfig,
    base_url,
)

FILE = "models.json"
ENVIRONMENT = "LLM_ENDPOINT"  # the name of the provider that the variables describe


@dataclass(frozen=True)
class Provider:
    """An endpoint and its key."""

    name: str
    endpoint: str  # without a slash at the end
    key: str = field(repr=False)  # empty for a server that needs none
    key_source: str  # where the operator changes it
    api: Api | None

    @property
    def host(self) -> str:
        return urlsplit(self.endpoint).netloc

    @property
    def is_openai(self) -> bool:
        """Whether the host is OpenAI's or Azure OpenAI's."""
        return bool(re.search(rf"\.api\.openai\.com$|{AZURE_HOST}", f".{urlsplit(self.endpoint).hostname}"))


@dataclass(frozen=True)
class ModelSpec:
    """All the settings of one model, with the defaults filled in."""

    name: str  # Ram's name for the model
    id: str  # the provider's name for it
    api: Api
    provider: Provider
    config: ModelConfig

    @property
    def cap_parameter(self) -> str:
        """The name of the output cap in a request."""
        if self.api != "chat_completions":
            return "max_output_tokens" if self.api == "responses" else "max_tokens"
        default = "max_completion_tokens" if self.provider.is_openai else "max_tokens"
        return self.config.max_tokens_parameter or default

    @property
    def url(self) -> str:
        """Where requests go. Providers give the Messages API's base URL with or without /v1."""
        endpoint = self.provider.endpoint
        base = endpoint.removesuffix("/v1") + "/v1" if self.api == "anthropic" else endpoint
        return base + PATHS[self.api]

    @property
    def is_claude(self) -> bool:
        return "claude" in self.id.lower()

    @property
    def cache_lifetime(self) -> str:
        """The lifetime that cache markers ask for. It is empty if requests get no markers."""
        takes_markers = self.api == "anthropic" or (self.is_claude and self.provider.host == OPENROUTER_HOST)
        lifetime = self.config.cache or ("5m" if takes_markers else "off")
        return "" if lifetime == "off" else lifetime


@dataclass(frozen=True)
class Catalog:
    """The models that are set up, and the names of those that have a role."""

    models: dict[str, ModelSpec]
    default: str
    deep: str
    fallback: str
    transcription: tuple[TranscriptionConfig, Provider] | None = None

    def get(self, name: str = "") -> ModelSpec:
        if spec := self.models.get(name or self.default):
            return spec
        names = ", ".join(self.models)
        raise ConfigError(f"The model {name!r} is not set up. Add it to {FILE}, or use one of: {names}.")

    def selectable(self, name: str) -> Selectable:
        """Who may choose this model. By default, people can choose only what they could use anyway."""
        if name not in self.models:
            return "nobody"
        return self.models[name].config.selectable or (
            "anyone" if name in (self.default, self.deep) else "nobody"
        )


def is_configured(settings: Settings) -> bool:
    """Whether any model setting exists. An incomplete set-up counts, so that its error is shown."""
    if settings.llm_endpoint or settings.llm_model or settings.llm_api_key.get_secret_value():
        return True
    file = read_json(settings.ram_home / FILE, ModelsFile)
    return bool(file.models or file.providers)


def load(
    settings: Settings,
    *,
    keys: bool = True,
    required: bool = False,
    variables: Mapping[str, str] | None = None,
) -> Catalog:
    """Read the settings. With `keys=False` the result holds no secret, so the dashboard can show it.

    An `api_key_env` is looked up in `variables`, or else in the environment.
    """
    path = settings.ram_home / FILE
    file = read_json(path, ModelsFile, required=required)
    for provider in file.providers.values():  # This includes those that no model uses yet.
        secrets.register(provider.api_key.get_secret_value())
    key_variables = (variables or os.environ) if keys else None
    named = [settings.llm_model, settings.llm_deep_model]
    configs = {name: ModelConfig() for name in named if name} | file.models
    default = named[0] or file.default or next(iter(file.models), "")
    deep = named[1] or file.deep
    if not default:
        raise ConfigError(
            f"No model is set up. Set LLM_ENDPOINT, LLM_API_KEY and LLM_MODEL, or write {path}."
        )
    for role, name in (("default", default), ("deep", deep), ("fallback", file.fallback)):
        if name and name not in configs:
            raise ConfigError(f'{path}: {role}: {name!r} is not under "models". Add it there.')

    provider_names = {name: _provider_name(settings, file, name, config) for name, config in configs.items()}
    if settings.llm_endpoint:
        provider_names[default] = ENVIRONMENT
    providers = {
        name: _provider(settings, file, name, name == provider_names[default], key_variables)
        for name in {*provider_names.values()}
    }
    models = {name: _spec(name, config, providers[provider_names[name]]) for name, config in configs.items()}
    if settings.llm_api_mode:
        models[default] = replace(models[default], api=settings.llm_api_mode)
    transcription = None
    if speech := file.transcription:
        name = _provider_name(settings, file, "transcription", ModelConfig(provider=speech.provider))
        transcription = speech, providers.get(name) or _provider(settings, file, name, False, key_variables)
    return Catalog(models, default, deep, file.fallback, transcription)


def _spec(name: str, config: ModelConfig, provider: Provider) -> ModelSpec:
    usual: Api = "anthropic" if provider.host == ANTHROPIC_HOST else "chat_completions"
    default: Api = "responses" if provider.is_openai else usual
    return ModelSpec(name, config.id or name, config.api_mode or provider.api or default, provider, config)


def _provider_name(settings: Settings, file: ModelsFile, name: str, config: ModelConfig) -> str:
    path = settings.ram_home / FILE
    if config.provider in file.providers:
        return config.provider
    if config.provider:
        raise ConfigError(f'{path}: models.{name}.provider: add {config.provider!r} under "providers".')
    if settings.llm_endpoint:
        return ENVIRONMENT
    if len(file.providers) == 1:
        return next(iter(file.providers))
    raise ConfigError(f'The model {name!r} has no endpoint. Set LLM_ENDPOINT, or its "provider" in {path}.')


def _provider(
    settings: Settings, file: ModelsFile, name: str, of_default: bool, variables: Mapping[str, str] | None
) -> Provider:
    """Build a provider. For the default model's provider, the LLM_* variables override the file.

    Without `variables`, the provider holds no key.
    """
    config = _from_environment(settings) if name == ENVIRONMENT else file.providers[name]
    if name == ENVIRONMENT or (of_default and settings.llm_api_key.get_secret_value()):
        key, source = settings.llm_api_key.get_secret_value(), "LLM_API_KEY"
    elif config.api_key_env:
        key, source = (variables or os.environ).get(config.api_key_env, ""), config.api_key_env
        if variables is not None and not key:
            raise ConfigError(
                f"{settings.ram_home / FILE}: providers.{name}.api_key_env: {source} is empty. "
                "Set it in .env and save this file again, or start Ram with it in the environment."
            )
    else:
        key, source = config.api_key.get_secret_value(), f"providers.{name}.api_key in {FILE}"
    secrets.register(key)
    api = (settings.llm_api_mode if of_default else None) or config.api_mode
    return Provider(name, config.endpoint, "" if variables is None else key, source, api)


def _from_environment(settings: Settings) -> ProviderConfig:
    try:
        return ProviderConfig(endpoint=base_url(settings.llm_endpoint))
    except ValueError as error:
        raise ConfigError(f"LLM_ENDPOINT: {error}.") from None
