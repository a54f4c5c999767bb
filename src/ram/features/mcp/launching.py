"""Turns a server's settings into what the SDK needs: its variables, and the command line of its program."""

import asyncio
import os
import re
import shutil
from pathlib import Path

from mcp import StdioServerParameters
from mcp.client.stdio import DEFAULT_INHERITED_ENV_VARS

from ram import sandbox, secrets
from ram.config import ConfigError
from ram.config.values import password_in
from ram.features.mcp.config import McpServerConfig

SECRET_NAME = re.compile(r"token|key|secret|passw|auth|cookie|credential|(^|_)pat$", re.IGNORECASE)


async def stdio_parameters(name: str, config: McpServerConfig, ram_home: Path) -> StdioServerParameters:
    """The server's program, started so that it cannot read Ram's database or secrets."""
    if problem := await sandbox.problem():
        raise ConfigError(f"Ram hides its own files from a server with bubblewrap. {problem}")
    return await asyncio.to_thread(_parameters, name, config, ram_home)


def _parameters(name: str, config: McpServerConfig, ram_home: Path) -> StdioServerParameters:
    folder = ram_home / "mcp" / name
    folder.mkdir(parents=True, exist_ok=True)
    command, cwd = os.path.expanduser(expand(config.command)), folder / os.path.expanduser(expand(config.cwd))
    arguments, env = [expand(argument) for argument in config.args], expand_values(config.env)
    # The system's own errors name no setting. These quote the config as written, without its secrets.
    if not cwd.is_dir():
        raise ConfigError(
            f"there is no folder `{config.cwd}`. Correct `mcp_servers.{name}.cwd` in config.json"
        )
    if not shutil.which(str(cwd / command) if "/" in command else command, path=env.get("PATH")):
        fix = f"Install it, or correct `mcp_servers.{name}.command` in config.json"
        raise ConfigError(f"there is no program `{config.command}`. {fix}")
    named = [cwd / word.rpartition("=")[2] for word in (command, *arguments, *env.values(), ".")]
    needed = [
        folder,
        *(_needed(path.resolve(), ram_home.resolve()) for path in named if os.path.exists(path)),
    ]
    line = sandbox.without_ram_files([command, *arguments], ram_home, folder.with_suffix(".home"), needed)
    return StdioServerParameters(command=line[0], args=line[1:], env=env, cwd=cwd)


def _needed(path: Path, ram_home: Path) -> Path:
    """A program that was installed in RAM_HOME needs its whole folder there, with its libraries."""
    if ram_home not in path.parents:
        return path
    parts = path.relative_to(ram_home).parts
    return ram_home.joinpath(*parts[: 2 if parts[0] == "mcp" else 1])


def expand_values(written: dict[str, str]) -> dict[str, str]:
    """Expand each value, and register as secrets those whose names suggest one."""
    values = {name: expand(value) for name, value in written.items()}
    for name, value in values.items():
        if SECRET_NAME.search(name):
            secrets.register(value.removeprefix("Bearer "))
    return values


def expand(text: str) -> str:
    """Replace each `${NAME}` with the value of Ram's own variable, which is then masked as a secret."""

    def value(reference: re.Match[str]) -> str:
        name = reference[1]
        if not (found := os.environ.get(name)):
            raise ConfigError(f"the variable {name} is not set. Add it to .env and restart Ram")
        if name not in DEFAULT_INHERITED_ENV_VARS:
            secrets.register(found)
        return found

    secrets.register(password_in(expanded := re.sub(r"\$\{(\w+)\}", value, text)))
    return expanded
