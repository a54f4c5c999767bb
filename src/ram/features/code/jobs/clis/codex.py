"""Codex, through `codex exec --json`."""

import json
import shlex
from collections.abc import Iterator
from contextlib import suppress

from ram.agent.messages import Json
from ram.features.code.jobs.clis.interface import (
    INSTALLED_AT,
    RELAY_URL,
    Cli,
    CliEvent,
    CliMessage,
    CliResult,
    CliStep,
    Launch,
    LaunchOptions,
    SessionStarted,
)
from ram.llm.config import Api
from ram.sandbox import WORKSPACE, Mount

# Codex's own sandbox cannot start inside Ram's.
SETTINGS = f"""
model_provider = "ram"
approval_policy = "never"
sandbox_mode = "danger-full-access"
web_search = "disabled"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"

[features]
plugins = false
remote_plugin = false
apps = false
daemon_auto_start = false
daemon_updates = false
api_key_model_discovery = false
unbounded_connection_retries = false

[model_providers.ram]
name = "ram"
base_url = "{RELAY_URL}"
wire_api = "responses"
request_max_retries = 3
stream_max_retries = 2
"""
# Codex reads an operator's files from its home, which the sandbox writes, so they are copied in there.
COPY_CONFIG = """mkdir -p ~/.codex && rm -f ~/.codex/config.toml ~/.codex/AGENTS.md || exit
if test -d /opt/cli-config; then cp -Rf --no-preserve=mode /opt/cli-config/. ~/.codex || exit; fi
exec "$@"
"""


class Codex(Cli):
    name = "codex"

    def api(self, usual: Api) -> Api:
        return "responses"

    def launch(self, options: LaunchOptions) -> Launch:
        settings = options.scratch / "config.toml"
        model = f"model = {json.dumps(options.model)}\nmodel_context_window = {options.window}"
        settings.write_text(model + SETTINGS)
        package = self.program.parents[1]  # This folder holds Codex's helper programs.
        if not (package / "codex-package.json").exists():
            package = self.program
        mounts = [Mount(package, INSTALLED_AT), Mount(settings, "/etc/codex/config.toml")]
        mounts += [Mount(options.own_config, "/opt/cli-config")] if options.own_config else []
        program = str(INSTALLED_AT / self.program.relative_to(package))
        resume = ["resume", options.session] if options.session else []
        return Launch(["sh", "-c", COPY_CONFIG, "sh", program, "exec", "--json", *resume, "-"], mounts)

    def read(self, line: Json) -> Iterator[CliEvent]:
        match line:
            case {"type": "thread.started", "thread_id": str(session)}:
                yield SessionStarted(session)
            case {"type": "turn.completed"}:
                yield CliResult()
            case {"type": "turn.failed", "error": {"message": str(message)}}:
                yield CliResult(message or "no reason given")
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                yield CliMessage(text)
            case {"type": "item.started" | "item.completed" as kind, "item": dict(item)}:
                yield from _steps(item, done=kind == "item.completed")


def _steps(item: Json, *, done: bool) -> Iterator[CliStep]:
    match item:
        case {"type": "command_execution", "command": str(command)}:
            name, label, arguments = "shell", _without_shell(command), {"command": command}
        case {"type": "file_change", "changes": list(changes)}:
            paths = (str(change["path"]).removeprefix(f"{WORKSPACE}/") for change in changes)
            name, label, arguments = "edit", ", ".join(paths), {"changes": json.dumps(changes)}
        case {"type": "mcp_tool_call", "tool": str(tool)}:
            name, label, arguments = tool, "", {"arguments": json.dumps(item.get("arguments"))}
        case _:
            return
    output = str(item.get("aggregated_output") or "") if done else None
    yield CliStep(str(item.get("id")), name, label, arguments, output, item.get("status") == "failed")


def _without_shell(command: str) -> str:
    with suppress(ValueError):
        match shlex.split(command):
            case [_, "-lc" | "-c", line]:
                return line
    return command
