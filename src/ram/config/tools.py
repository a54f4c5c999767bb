"""The built-in tools."""

import re
import shlex
from contextlib import suppress
from ipaddress import ip_network
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, PositiveFloat

from ram.config.files import Section

READ_ONLY_COMMANDS = (
    *shlex.split("basename cat cd column comm cut date df diff dirname du echo find grep head jq ls nl"),
    *shlex.split("printf pwd rg sed seq sha256sum sort stat tail test tr true uname uniq wc which whoami"),
    *(f"git {command}" for command in ("blame", "diff", "log", "ls-files", "show", "status")),
)


def _command(entry: str) -> str:
    words = shlex.split(entry)
    if not words or any("*" in word for word in words if word != "*") or "*" in words[:-1]:
        raise ValueError('give the first words of a command, such as "git status"; only the last may be *')
    return entry.strip()


def _absolute(path: Path) -> Path:
    path = path.expanduser()
    if not path.is_absolute() or ".." in path.parts:
        raise ValueError("give a whole path, such as /var/log/nginx")
    if path in (Path("/"), Path("/home")) or path.parts[1] in ("proc", "sys", "dev", "workspace"):
        raise ValueError("the sandbox has its own folder of this name. Give a narrower or another path")
    return path


def _host(entry: str) -> str:
    entry = entry.strip().lower().rstrip(".")
    with suppress(ValueError):
        return str(ip_network(entry.strip("[]"), strict=False))
    if not re.fullmatch(r"(\*\.)?[\w-]+(\.[\w-]+)*", entry):
        raise ValueError("give a host without scheme or port, such as wiki.corp, *.corp or 10.1.0.0/16")
    return entry.encode("idna").decode()


class ToolsConfig(Section):
    bash_allowlist: list[Annotated[str, AfterValidator(_command)]] = Field(
        list(READ_ONLY_COMMANDS),
        description="Commands that run without approval, by their first words. `>` allows writing files",
    )
    bash_timeout_seconds: PositiveFloat = Field(60, description="When a command is ended")
    bash_read_paths: list[Annotated[Path, AfterValidator(_absolute)]] = Field(
        [], description="Further files and folders that commands may read"
    )
    fetch_allowed_hosts: list[Annotated[str, AfterValidator(_host)]] = Field(
        [], description="Hosts, `*.domains` and networks that may be fetched although they are not public"
    )
    fetch_timeout_seconds: PositiveFloat = Field(30, description="For downloading one page")
    web_search_keyless: bool = Field(False, description="Without TAVILY_API_KEY, use Tavily's capped trial")
