"""Settings from the environment and `.env`: secrets, addresses and the model."""

from typing import Annotated, Any, Literal
from urllib.parse import unquote

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from ram import secrets
from ram.config import network, sources, values
from ram.config.files import ConfigError
from ram.config.sources import Variable, Variables
from ram.config.values import Address, Port, Token, Url

NO_SECRET = SecretStr("")
OOS_PREFIX = "oos:"
UNSET = Variable("", "")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_ignore_empty=True, extra="ignore", hide_input_in_errors=True)

    ram_home: values.Folder = Field(
        sources.DEFAULT_HOME, description="Holds the settings files, the database, skills and workspaces"
    )
    ram_host: Address = Field("127.0.0.1", description="Address of the bot's port")
    ram_port: Port = Field(
        8000,
        description="The bot's port. If the default is taken, Socket Mode with no webhook uses a free one",
    )
    ram_management_host: Address = Field(
        "127.0.0.1", description="Address of the dashboard. Any but loopback needs `RAM_MANAGEMENT_TOKEN`"
    )
    ram_management_port: Port = Field(8001, description="Port of the dashboard, its API, health and metrics")
    ram_management_token: Token = Field(
        NO_SECRET, description="Token of the dashboard and its API. Without it, Ram makes one in `RAM_HOME`"
    )
    ram_admins: values.UserIds = Field(
        "", description="Slack user ids, comma-separated. Without it, the workspace's admins and owners"
    )
    ram_database_url: values.DatabaseUrl = Field(
        NO_SECRET, description="A `postgresql://` URL. Without it, SQLite in `RAM_HOME/ram.db`"
    )
    ram_encryption_key: Token = Field(
        NO_SECRET,
        description="Encrypts MCP sign-ins; 32 characters or more. On SQLite, Ram makes one if unset",
    )
    ram_public_url: Url = Field("", description="Where browsers reach the bot's port, for MCP sign-ins")
    ram_log_level: Annotated[Literal["DEBUG", "INFO", "WARNING", "ERROR"], values.UpperCase] = Field(
        "INFO", description="The least that is logged"
    )
    ram_oos_region: str = Field("", description="Region of `oos:` parameters. Without it, the instance's")
    ram_oos_url: Url = Field("", description="OOS endpoint. Without it, the region's public one")
    ram_oos_metadata_url: Url = Field("http://100.100.100.200", description="The ECS metadata service")

    slack_bot_token: values.BotToken = Field(NO_SECRET, description="The app's `xoxb-` token")
    slack_app_token: values.AppToken = Field(NO_SECRET, description="An `xapp-` token selects Socket Mode")
    slack_signing_secret: values.SigningSecret = Field(
        NO_SECRET, description="Checks events that come over HTTP, when there is no app token"
    )
    slack_api_url: values.BaseUrl = Field(
        "https://slack.com/api/", description="Its origin is also trusted for files and response URLs"
    )

    llm_endpoint: Url = Field("", description="Base URL of Anthropic's or an OpenAI-compatible API")
    llm_api_key: Token = Field(NO_SECRET, description="Its key")
    llm_model: str = Field("", description="The default model")
    llm_deep_model: str = Field("", description="The model of deep mode")
    llm_api_mode: Annotated[
        Literal["chat_completions", "responses", "anthropic"] | None, values.SnakeCase
    ] = Field(
        None, description="`responses` on OpenAI and Azure, `anthropic` on Anthropic, else `chat_completions`"
    )

    tavily_api_key: Token = Field(NO_SECRET, description="Switches web search on")
    tavily_api_url: Url = Field("https://api.tavily.com", description="Tavily's API")

    azure_devops_url: Url = Field("", description="The collection, as in `https://dev.azure.com/org`")
    azure_devops_pat: Token = Field(NO_SECRET, description="A personal access token")
    azure_devops_project: str = Field("", description="The default project")

    github_token: Token = Field(NO_SECRET, description="For pull requests and triage")
    github_api_url: Url = Field(
        "https://api.github.com", description="On Enterprise Server, `https://HOST/api/v3`"
    )
    github_webhook_secret: SecretStr = Field(NO_SECRET, description="Opens `/api/github/webhook`")

    @property
    def admins(self) -> list[str]:
        return self.ram_admins.replace(",", " ").split()

    @property
    def database_url(self) -> str:
        return self.ram_database_url.get_secret_value() or f"sqlite:///{self.ram_home / 'ram.db'}"


NAMES = [name.upper() for name in Settings.model_fields]


def load_settings() -> Settings:
    """Also puts every variable into the environment, where libraries look for proxies and keys."""
    variables = sources.gather(NAMES)
    sources.export(variables)
    network.prepare(variables)
    if references := {name: found for name, found in variables.items() if found.value.startswith(OOS_PREFIX)}:
        parameters = _from_oos(references, checked(variables | dict.fromkeys(references, UNSET)))
        sources.export(parameters)
        network.prepare(variables := variables | parameters)
    return checked(variables)


def readable_variables() -> dict[str, str]:
    """The variables as they are now, with those added to `.env` since the start. OOS is not asked again."""
    found = sources.gather(NAMES)
    return {name: each.value for name, each in found.items() if not each.value.startswith(OOS_PREFIX)}


def checked(variables: Variables) -> Settings:
    """The environment's settings with `variables` on top. Their secrets are registered."""
    given: dict[str, Any] = {
        key: variables[name].value or field.default
        for key, field in Settings.model_fields.items()
        if (name := key.upper()) in variables
    }
    try:
        settings = Settings(**given)
    except ValidationError as error:
        problems = (
            (str(e["loc"][0]).upper(), e["msg"].removeprefix("Value error, ")) for e in error.errors()
        )
        lines = (f"{name} ({variables[name].origin}): {problem}." for name, problem in problems)
        raise ConfigError("\n".join(lines)) from None
    _register_secrets(settings, variables)
    if settings.slack_bot_token:
        network.check_way_to_slack(settings.slack_api_url)
    return settings


def _from_oos(references: Variables, settings: Settings) -> Variables:
    from ram.config.oos import OosError, ParameterStore

    store = ParameterStore(settings.ram_oos_region, settings.ram_oos_url, settings.ram_oos_metadata_url)
    found: Variables = {}
    for name, reference in references.items():
        parameter = reference.value.removeprefix(OOS_PREFIX)
        try:
            found[name] = Variable(store.read(parameter), f"the OOS parameter {parameter}", guarded=True)
        except OosError as error:
            raise ConfigError(f"{name} ({reference.origin}): {error}") from None
    return found


def _register_secrets(settings: Settings, variables: Variables) -> None:
    for _, value in settings:
        if isinstance(value, SecretStr):
            secrets.register(value.get_secret_value())
    for name, variable in variables.items():
        if variable.guarded and name not in NAMES and name not in sources.PROXIES:
            secrets.register(variable.value)
        elif (name in NAMES or name in sources.PROXIES) and (password := values.password_in(variable.value)):
            secrets.register(password)
            secrets.register(unquote(password))
