"""A commit's checks. GitHub keeps them in two lists: check runs, and the older commit statuses."""

import asyncio
from collections.abc import Sequence
from urllib.parse import quote

from ram.agent.messages import Json
from ram.features.code.forges import text
from ram.features.code.forges.feedback import Check
from ram.features.code.forges.forge import ForgeError
from ram.features.code.forges.github.api import RepositoryApi

LOG_BYTES = 200_000


async def checks_of(repository: RepositoryApi, ref: str) -> list[Check]:
    if not ref.strip("."):
        raise ForgeError("Give a branch, a tag or a commit.")
    commit = f"commits/{quote(ref, safe='')}"
    try:
        runs = [_check(run) for run in await repository.all(f"{commit}/check-runs", "check_runs")]
    except ForgeError as error:
        if error.status != 403:
            raise
        runs = await _jobs(repository, (await repository.get(commit))["sha"])
    statuses = await repository.all(f"{commit}/status", "statuses")
    return [
        *runs,
        *(Check(s["context"], s["state"], s["target_url"] or "", s["description"] or "") for s in statuses),
    ]


async def explain(repository: RepositoryApi, checks: Sequence[Check]) -> str:
    lines = [f"- {text.joined(check.name, check.conclusion or 'running', check.url)}" for check in checks]
    failed = [check for check in checks if check.state == "failed"][: text.FAILURES]
    failures = await asyncio.gather(*(_failure(repository, check) for check in failed))
    return text.page("\n".join(text.limited(lines, 50)) or "This commit has no checks.", *failures)


async def _failure(repository: RepositoryApi, check: Check) -> str:
    evidence = [
        *await _annotations(repository, check),
        await _log(repository, check) if check.has_log else "",
    ]
    return text.section(f"Failed: {check.name}", [text.excerpt(check.summary, 1500), *evidence])


def _check(run: Json) -> Check:
    output, from_actions = run["output"], (run["app"] or {}).get("slug") == "github-actions"
    about = run["name"], run["conclusion"], run["html_url"], output["summary"] or ""
    return Check(*about, run["id"], annotated=bool(output["annotations_count"]), has_log=from_actions)


async def _jobs(repository: RepositoryApi, sha: str) -> list[Check]:
    """A fine-grained token cannot read a private repository's check runs, only the jobs of Actions."""
    found = []
    for workflow in await repository.all("actions/runs", "workflow_runs", head_sha=sha):
        jobs = await repository.all(f"actions/runs/{workflow['id']}/jobs", "jobs")
        found += [Check(j["name"], j["conclusion"], j["html_url"], "", j["id"], has_log=True) for j in jobs]
        if not (jobs and workflow["conclusion"]):  # More jobs may start later.
            found.append(Check(workflow["name"], workflow["conclusion"], workflow["html_url"], ""))
    return found


async def _annotations(repository: RepositoryApi, check: Check) -> list[str]:
    notes = await repository.get(f"check-runs/{check.id}/annotations") if check.annotated else []
    failures = (note for note in notes if note["annotation_level"] == "failure")
    lines = [
        f"- {note['path']}:{note['start_line']}: {text.excerpt(note['message'], 500)}" for note in failures
    ]
    return text.limited(lines, 10)


async def _log(repository: RepositoryApi, check: Check) -> str:
    try:
        path = f"{repository.path}/actions/jobs/{check.id}/logs"
        log = (await repository.api.request("GET", path, limit=LOG_BYTES, tail=True)).text
    except ForgeError:
        return "[The log has expired, or GITHUB_TOKEN lacks read access to Actions.]"
    # Cut the log after its last error, because only the job's clean-up steps follow it.
    before, mark, after = log.rpartition("##[error]")
    return text.log_tail(before + mark + after.partition("\n")[0] if mark else log)
