"""Offers the sandbox's tools to each run."""

import asyncio
from dataclasses import replace

from ram import sandbox
from ram.agent.run import Place, Run
from ram.features.shell.allowlist import runs_any_code
from ram.features.shell.bash import bash_tool
from ram.features.shell.config import READ_ONLY_COMMANDS, ShellConfig, shell_config
from ram.features.shell.upload_file import upload_tool
from ram.features.shell.view_image import view_image_tool
from ram.host import Example, Host, Plan
from ram.i18n import N_, _
from ram.logs import log

# The prompt says this in place of an entry of the allowlist.
PHRASES = {
    "@default": "Python, scripts, the usual file, text, archive and document tools, git's reading commands",
    "@strict": ", ".join(READ_ONLY_COMMANDS),
    ">": "`>` into files",
}


async def install(host: Host) -> None:
    bash, upload, view_image = bash_tool(host), upload_tool(host), view_image_tool(host)
    # If the allowlist permits any code, repeating a command after a crash needs no approval either.
    unrestricted_bash = replace(bash, confirms_repeat=False)
    if problem := await sandbox.problem():
        log.warning("commands are off, because there is no sandbox", remedy=problem)
    installed = "" if problem else await asyncio.to_thread(sandbox.describe)
    has_charts = not problem and await asyncio.to_thread(sandbox.has_module, "matplotlib")

    async def offer(run: Run, plan: Plan) -> None:
        config = shell_config(host.config)
        if not problem:
            plan.tools += [unrestricted_bash if runs_any_code(config.allowed_commands) else bash, view_image]
            plan.files_folder = sandbox.WORKSPACE
        if plan.allows("bash"):
            plan.instructions.append(
                host.prompts.render("no_sandbox", problem=problem)
                if problem
                else _about_commands(host, config, installed)
            )
        plan.tools.append(upload)

    async def status(_place: Place) -> str:
        return _("Commands: off. {problem}", problem=problem) if problem else _("Commands: on, in a sandbox")

    def can_chart(_place: Place) -> bool:
        return has_charts and runs_any_code(shell_config(host.config).allowed_commands)

    host.add_planner(offer)
    host.examples.append(Example(N_("Help me total a spreadsheet and chart it"), bash.name, can_chart))
    host.status_lines.append(status)


def _about_commands(host: Host, config: ShellConfig, installed: str) -> str:
    paths = "".join(f", {path}" for path in config.bash_read_paths)
    entries = [PHRASES.get(entry, entry) for entry in config.bash_allowlist]
    if "*" in entries:
        allowed = "Every command runs at once."
    elif entries:
        allowed = (
            f"These run at once, also in pipes and loops: {', '.join(entries)}. The rest waits for an admin."
        )
    else:
        allowed = "Every command waits for an admin."
    return host.prompts.render("bash", allowed=allowed, paths=paths, installed=installed).strip()
