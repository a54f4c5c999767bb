"""Runs a coding CLI on one prompt."""

import asyncio
import re
from contextlib import suppress
from dataclasses import replace

import orjson

from ram import sandbox
from ram.agent.tools import ToolError
from ram.features.code.jobs.clis.interface import (
    RELAY_PORT,
    Cli,
    CliEvent,
    CliMessage,
    CliResult,
    CliStep,
    LaunchOptions,
    SessionStarted,
)
from ram.features.code.jobs.job_sandbox import JobSandbox, job_sandbox
from ram.features.code.jobs.progress import JobProgress, one_line, paragraphs
from ram.features.code.jobs.relay import Relay
from ram.features.code.jobs.workspace import JobWorkspace
from ram.features.code.projects.tools import FILES
from ram.features.code.secret_scan import masked
from ram.i18n import _
from ram.llm.prices import PriceList
from ram.sandbox import Mount

MAX_SUMMARY = 6000
MAX_STEPS = 2000  # Later steps are not recorded.
SESSION_ID = re.compile(r"\w[\w-]{0,99}", re.ASCII)


async def run_cli(workspace: JobWorkspace, progress: JobProgress, cli: Cli, task: str) -> str:
    """Returns the CLI's summary. Raises ToolError if it did not finish."""
    try:
        return await CliRun(workspace, progress, cli).finish(task)
    except LostSession:
        del workspace.clone.state.sessions[cli.name]
        return await CliRun(workspace, progress, cli).finish(task)


def attachments(workspace: JobWorkspace) -> list[Mount]:
    """The files that people sent in the thread. Work that no member asked for does not get them."""
    job, host = workspace.job, workspace.host
    if not job.user_id or job.request.get("pull"):
        return []
    return host.files.mounts(job.conversation_id, host.workspace(job.conversation_id), FILES)


class LostSession(Exception):
    """The CLI no longer knows the session, and has done nothing."""


class CliRun:
    """One process of a coding CLI, with its relay, its time limit and its events."""

    def __init__(self, workspace: JobWorkspace, progress: JobProgress, cli: Cli) -> None:
        self._workspace, self._progress, self._cli = workspace, progress, cli
        self._session = workspace.clone.state.sessions.get(cli.name, "")
        self._running: dict[str, int] = {}
        self._result: CliResult | None = None
        self._saw_output = self._saw_error = False
        self._last_message = ""

    async def finish(self, task: str) -> str:
        workspace, coding = self._workspace, self._workspace.config.coding
        spec = workspace.host.models.catalog.get(workspace.job.request["model"])
        model = workspace.host.models.get(spec.name)
        await workspace.host.models.wait_for_prices()
        prices, api = PriceList(workspace.host.settings.ram_home), self._cli.api(spec.api)
        relay = Relay(workspace.host, workspace.job, spec, api, prices)
        folder = workspace.settings.cli_config or coding.cli_config
        if folder and not folder.is_dir():
            raise ToolError(
                _("The folder {folder} does not exist. An admin should correct `cli_config`.", folder=folder)
            )
        own = folder / self._cli.name if folder and (folder / self._cli.name).is_dir() else None
        async with job_sandbox(workspace) as job_box, relay.serving(job_box.port(RELAY_PORT)):
            options = LaunchOptions(
                spec.id, api, model.window, self._session, job_box.scratch, own, model.sees_images
            )
            running = asyncio.create_task(self._run(job_box, options, self._prompt(task)))
            try:
                endings: list[asyncio.Future[None] | asyncio.Future[str]] = [running, relay.halted]
                await asyncio.wait(endings, timeout=coding.max_seconds, return_when=asyncio.FIRST_COMPLETED)
            finally:
                running.cancel()
                await asyncio.wait([running])
        if relay.halted.done():
            raise ToolError(relay.halted.result())
        if running.cancelled():
            raise ToolError(
                _(
                    "It ran for {seconds:g} s. Ask me to go on, or raise `coding.max_seconds`.",
                    seconds=coding.max_seconds,
                )
            )
        running.result()
        return paragraphs(masked(self._last_message.strip())[:MAX_SUMMARY], job_box.refused_hosts)

    def _prompt(self, task: str) -> str:
        if self._session:
            return task
        workspace = self._workspace
        return workspace.host.prompts.render(
            "code_task",
            task=task,
            hosts=", ".join(workspace.settings.allowed_hosts) or "none",
            verify=workspace.settings.verify or "none",
            protected=", ".join(workspace.settings.protected_paths) or "none",
            earlier="\n\n".join(workspace.copy.summaries) or "None.",
        )

    async def _run(self, job_box: JobSandbox, options: LaunchOptions, prompt: str) -> None:
        launch = await asyncio.to_thread(self._cli.launch, options)
        mounts = [*job_box.box.mounts, *launch.mounts, *await asyncio.to_thread(attachments, self._workspace)]
        box = replace(job_box.box, mounts=mounts, env={**job_box.box.env, **launch.env})
        async with sandbox.start(box, job_box.command(launch.argv), stdin=prompt.encode()) as process:
            async for line in process.lines():
                for event in self._read(line):
                    await self._handle(event)
                await asyncio.sleep(0)
            code = await process.wait()
        # OpenCode 2 exits with 1 after any error, also one that it has retried with success.
        if self._result == CliResult() and (code == 0 or (code == 1 and self._saw_error)):
            return
        if process.exceeded:
            raise ToolError(_("{title} was ended. {reason}", title=self._cli.title, reason=process.exceeded))
        if self._session and code == 1 and not self._saw_output:
            raise LostSession
        reason = (self._result and self._result.error) or process.stderr.decode(errors="replace")[-400:]
        reason = one_line(reason, 400) or _("exit code {code}", code=code)
        if code in (137, -9):
            reason = _("it was killed, most likely for lack of memory")
        raise ToolError(_("{title} ended early: {reason}", title=self._cli.title, reason=reason))

    def _read(self, line: bytes) -> list[CliEvent]:
        """Programs in the sandbox can write here too, so a line may be anything."""
        with suppress(ValueError, TypeError, KeyError, AttributeError):
            return list(self._cli.read(orjson.loads(line)))
        return []

    async def _handle(self, event: CliEvent) -> None:
        self._saw_output = True
        clone = self._workspace.clone
        match event:
            case SessionStarted(id) if (
                SESSION_ID.fullmatch(id) and clone.state.sessions.get(self._cli.name) != id
            ):
                clone.state.sessions[self._cli.name] = id
                clone.save_state()
            case CliMessage(text) if text.strip():
                self._last_message = text
                self._progress.line(one_line(text, 160))
            case CliResult():
                self._result = event
                self._saw_error |= bool(event.error)
            case CliStep() as step if self._progress.steps < MAX_STEPS:
                if step.id not in self._running:
                    self._running[step.id] = await self._progress.begin(step.name, step.label, step.arguments)
                if step.output is not None:
                    await self._progress.end(self._running.pop(step.id), step.output, failed=step.failed)
