"""Settings from the environment and `.env`: secrets, addresses and the model."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from ram import secrets
from ram.config.files import ConfigError, explain

Port = Annotated[int, Field(ge=0, le=65535)]
NO_SECRET = SecretStr("")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_file_encoding="utf-8-sig", env_ignore_empty=True, extra="ignore")

    ram_home: Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())] = Path("~/.ram")
    ram_host: str = "127.0.0.1"
    ram_port: Port = 8000
    ram_management_host: str = "127.0.0.1"
    ram_management_port: Port = 8001
    ram_management_token: SecretStr = NO_SECRET
    ram_admins: str = ""
    ram_database_url: SecretStr = NO_SECRET
    ram_log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"

    slack_bot_token: SecretStr = NO_SECRET
    slack_app_token: SecretStr = NO_SECRET
    slack_signing_secret: SecretStr = NO_SECRET
    slack_api_url: str = "https://slack.com/api/"

    llm_endpoint: str = ""
    llm_api_key: SecretStr = NO_SECRET
    llm_model: str = ""
    llm_deep_model: str = ""
    llm_api_mode: Literal["chat_completions", "responses"] | None = None

    tavily_api_key: SecretStr = NO_SECRET
    tavily_api_url: str = "https://api.tavily.com"

    azure_devops_url: str = ""
    azure_devops_pat: SecretStr = NO_SECRET
    azure_devops_project: str = ""

    github_token: SecretStr = NO_SECRET
    github_api_url: str = "https://api.github.com"
    github_webhook_secret: SecretStr = NO_SECRET

    @property
    def admins(self) -> list[str]:
        return self.ram_admins.upper().replace(",", " ").split()

    @property
    def database_url(self) -> str:
        return self.ram_database_url.get_secret_value() or f"sqlite:///{self.ram_home / 'ram.db'}"


def load_settings() -> Settings:
    """The environment wins over `./.env`, which wins over `RAM_HOME/.env`."""
    try:
        home = Settings(_env_file=".env").ram_home
        settings = Settings(_env_file=(home / ".env", ".env"))
    except ValidationError as error:
        raise ConfigError(f"{explain(error)}. Correct it in the environment or in .env.") from None
    for _, value in settings:
        if isinstance(value, SecretStr):
            secrets.register(value.get_secret_value())
    return settings
