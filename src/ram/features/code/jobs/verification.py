"""Checks a thread's unpublished work: protected paths, secrets, and the project's `verify` command."""

import asyncio
import os

from ram.agent.tools import ToolError
from ram.agent.truncation import truncate_middle
from ram.features.code.jobs import checks
from ram.features.code.jobs.job_sandbox import run_command, set_up
from ram.features.code.jobs.progress import JobProgress, one_line
from ram.features.code.jobs.verdict import Verdict, basis_of, store_verdict
from ram.features.code.jobs.workspace import JobWorkspace
from ram.features.code.projects.config import LOCK_FILES, ProjectSettings
from ram.features.code.secret_scan import masked
from ram.i18n import _, english, translated

PUT_ASIDE = "git stash --quiet --include-untracked"
MAX_NAMED = 10


async def check(workspace: JobWorkspace, progress: JobProgress) -> tuple[Verdict, str]:
    """Runs all checks and stores the verdict. Also returns the output of a failed `verify`, for the CLI."""
    verdict, failure = await scan(workspace), ""
    if not verdict.refusal:
        failure = await verify(workspace, progress, verdict)
    await workspace.host.db.write(store_verdict, workspace.job.conversation_id, verdict)
    return verdict, failure


async def scan(workspace: JobWorkspace) -> Verdict:
    """Looks for what must never be published. This runs none of the project's code."""
    copy, mirror, patterns = workspace.copy, workspace.mirror, workspace.settings.protected_paths
    verdict = Verdict(basis_of(copy.head, workspace.settings))
    paths = os.fsdecode(await mirror.diff(copy.tip, copy.head, "--name-only", "-z")).split("\0")[:-1]
    if (
        patterns == ProjectSettings().protected_paths
    ):  # Only the default list lets a person approve lock files.
        patterns = [pattern for pattern in patterns if pattern not in LOCK_FILES]
        locks = await asyncio.to_thread(checks.protected, paths, LOCK_FILES)
        verdict.lock_files = [one_line(path, 200) for path in locks]
    patch = await mirror.diff(copy.tip, copy.head, "--patch", "--text", "--unified=0")
    if found := await asyncio.to_thread(checks.protected, paths, patterns):
        verdict.refusal = _(
            "The work cannot be published, because protected paths are changed: {paths}. Undo that, or"
            " an admin can set `projects.{name}.protected_paths`.",
            paths=named(found),
            name=workspace.project.name,
        )
    elif found := await asyncio.to_thread(checks.files_with_secrets, patch.decode(errors="replace")):
        verdict.refusal = _(
            "The work cannot be published, because what looks like a secret is added in {paths}. It"
            " must be taken out. If it is real, revoke it.",
            paths=named(found),
        )
    elif len(verdict.lock_files) > MAX_NAMED:
        verdict.refusal = _(
            "One approval can name at most {limit} lock files. Change fewer at a time.", limit=MAX_NAMED
        )
    return verdict


async def verify(workspace: JobWorkspace, progress: JobProgress, verdict: Verdict) -> str:
    """Runs the project's `verify` command and adds its result to the verdict. Returns how it failed."""
    if not (command := workspace.settings.verify):
        key = f"projects.{workspace.project.name}.verify"
        verdict.verified = "not set up"
        verdict.text = _("**Not verified:** no verify command is set up (`{key}` in config.json).", key=key)
        return ""
    progress.heading(_("Testing the changes to **{name}**…", name=workspace.project.name))
    try:
        await set_up(workspace, progress)
        async with workspace.clone.tidied_by(PUT_ASIDE):
            failure = await run_command(workspace, progress, "verify", command)
    except ToolError as error:
        failure = error.for_people
    if failure:
        verdict.verified, verdict.text = (
            "failed",
            _("**Verification failed:** {failure}", failure=_shortened(failure)),
        )
    else:
        verdict.verified, verdict.text = (
            "passed",
            _("**Verified:** `{command}` passed.", command=one_line(command, 300)),
        )
    return masked(english(failure))


def _shortened(failure: str) -> str:
    """Masks and cuts a failure in both its languages. An approval card is limited in bytes."""
    texts = masked(failure), masked(english(failure))
    return translated(*(truncate_middle(text, 1500 if text.isascii() else 600) for text in texts))


def refusal(verdict: Verdict, approved: list[str]) -> str:
    """Why the work must not be published under an approval that names these lock files."""
    unnamed = [path for path in verdict.lock_files if path not in approved]
    if verdict.refusal or not unnamed:
        return verdict.refusal
    return _(
        "The work changes {paths}. A lock file is published only if a person approves it by name.",
        paths=named(unnamed),
    )


def named(paths: list[str]) -> str:
    shown = ", ".join(f"`{one_line(path, 200)}`" for path in paths[:MAX_NAMED])
    if len(paths) <= MAX_NAMED:
        return shown
    return _("{paths} and {count:,} more", paths=shown, count=len(paths) - MAX_NAMED)
