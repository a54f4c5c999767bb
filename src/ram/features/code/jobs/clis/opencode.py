"""OpenCode 1 (`opencode-ai`) and 2 (`@opencode/cli`), through `opencode run --format json`."""

import json
import shutil
from collections.abc import Iterator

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

SDKS: dict[Api, str] = {
    "chat_completions": "@ai-sdk/openai-compatible",
    "responses": "@ai-sdk/openai",
    "anthropic": "@ai-sdk/anthropic",
}
OFF = "AUTOUPDATE MODELS_FETCH PROJECT_CONFIG CLAUDE_CODE LSP_DOWNLOAD DEFAULT_PLUGINS FREE_MODELS"
LABELS = ("command", "filePath", "path", "pattern", "description")
MAX_REPLY = 16_000


class OpenCode(Cli):
    name = "opencode"

    def launch(self, options: LaunchOptions) -> Launch:
        # This folder is read-only and has a .gitignore. Otherwise OpenCode 1 would install packages there.
        folder = options.scratch / "config" / "opencode"
        folder.mkdir(parents=True)
        if options.own_config:
            shutil.copytree(options.own_config, folder, dirs_exist_ok=True)
        (folder / ".gitignore").touch()
        program = f"{INSTALLED_AT}/opencode"
        # Without --standalone, OpenCode 2 starts a server that outlives the run.
        argv = [program, "run", *([] if self.version.startswith(("0.", "1.")) else ["--standalone"])]
        # Passing a title saves the model call that OpenCode would make to write one.
        session = ["--session", options.session] if options.session else ["--title", "ram"]
        argv += ["--format", "json", "--auto", *session]
        env = {f"OPENCODE_DISABLE_{name}": "1" for name in OFF.split()}
        env |= {"XDG_CONFIG_HOME": "/etc/agent", "OPENCODE_CONFIG_CONTENT": json.dumps(_settings(options))}
        return Launch(argv, [Mount(self.program, program), Mount(folder.parent, "/etc/agent")], env)

    def read(self, line: Json) -> Iterator[CliEvent]:
        if isinstance(session := line.get("sessionID"), str):
            yield SessionStarted(session)
        match line:
            case {"type": "text", "part": {"text": str(text)}}:
                yield CliMessage(text)
            case {"type": "tool_use", "part": {"tool": str(tool), "state": dict(state)}}:
                yield _step(tool, state)
            case {"type": "step_finish", "part": {"reason": "stop"}}:
                yield CliResult()
            case {"type": "step_finish", "part": {"reason": "length"}}:
                yield CliResult("the model's reply was cut at its length limit")
            case {"type": "error", "error": {"data": {"message": str(message)}} | {"message": str(message)}}:
                yield CliResult(message or "no reason given")


def _settings(options: LaunchOptions) -> Json:
    limit = {"context": options.window, "output": min(MAX_REPLY, options.window // 4)}
    modalities = {"input": ["text", *["image"] * options.sees_images], "output": ["text"]}
    model = {"limit": limit, "modalities": modalities}
    provider = {"npm": SDKS[options.api], "models": {options.model: model}}
    return {
        **dict.fromkeys(("autoupdate", "snapshot", "lsp", "formatter"), False),
        **dict.fromkeys(("model", "small_model"), f"ram/{options.model}"),
        "share": "disabled",
        "instructions": [f"{WORKSPACE}/AGENTS.md"],
        "permission": dict.fromkeys(("webfetch", "websearch", "question"), "deny"),
        "enabled_providers": ["ram"],
        "provider": {"ram": provider | {"options": {"baseURL": RELAY_URL, "apiKey": "none"}}},
    }


def _step(tool: str, state: Json) -> CliStep:
    """OpenCode reports a tool call only after it has ended."""
    arguments, metadata = state.get("input") or {}, state.get("metadata") or {}
    label = next((str(arguments[key]) for key in LABELS if key in arguments), "")
    exit_code = (metadata.get("metadata") or metadata).get("exit")
    output = str(state.get("output") or state.get("error") or "")
    failed = state.get("status") == "error" or bool(exit_code)
    name = "shell" if tool == "bash" else tool
    return CliStep("", name, label.removeprefix(f"{WORKSPACE}/"), arguments, output, failed)
