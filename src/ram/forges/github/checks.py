"""A commit's checks. GitHub keeps them in two lists: check runs, and the older commit statuses."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal
from urllib.parse import quote

from ram.agent.messages import Json
from ram.forges import text
from ram.forges.forge import ForgeError

if TYPE_CHECKING:
    from ram.forges.github.repository import GitHubRepository

LOG_BYTES = 200_000
FAILED = ("failure", "error", "timed_out", "startup_failure")
UNFINISHED = (None, "pending", "action_required")


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    conclusion: str | None
    url: str
    summary: str
    run: Json | None = None  # None for a commit status

    @property
    def state(self) -> Literal["failed", "pending", "done"]:
        return (
            "failed" if self.conclusion in FAILED else "pending" if self.conclusion in UNFINISHED else "done"
        )


async def checks_of(repository: "GitHubRepository", ref: str) -> list[Check]:
    if not ref.strip("."):
        raise ForgeError("Give a branch, a tag or a commit.")
    commit = f"commits/{quote(ref, safe='')}"
    runs = await repository.all(f"{commit}/check-runs", "check_runs")
    statuses = await repository.all(f"{commit}/status", "statuses")
    return [
        *(Check(r["name"], r["conclusion"], r["html_url"], r["output"]["summary"] or "", r) for r in runs),
        *(Check(s["context"], s["state"], s["target_url"] or "", s["description"] or "") for s in statuses),
    ]


async def explain(repository: "GitHubRepository", checks: list[Check]) -> str:
    lines = [f"- {text.joined(check.name, check.conclusion or 'running', check.url)}" for check in checks]
    parts = ["\n".join(text.limited(lines, 50)) or "This commit has no checks."]
    for check in [check for check in checks if check.state == "failed"][: text.FAILURES]:
        evidence = await _evidence(repository, check.run) if check.run else []
        parts.append(text.section(f"Failed: {check.name}", [text.excerpt(check.summary, 1500), *evidence]))
    return text.page(*parts)


async def _evidence(repository: "GitHubRepository", run: Json) -> list[str]:
    notes = (
        await repository.get(f"check-runs/{run['id']}/annotations")
        if run["output"]["annotations_count"]
        else []
    )
    failures = [note for note in notes if note["annotation_level"] == "failure"]
    lines = text.limited(
        [f"- {n['path']}:{n['start_line']}: {text.excerpt(n['message'], 500)}" for n in failures], 10
    )
    if (run["app"] or {}).get("slug") != "github-actions":
        return lines
    try:
        path = f"{repository.path}/actions/jobs/{run['id']}/logs"
        log = (await repository.api.request("GET", path, limit=LOG_BYTES, tail=True)).text
    except ForgeError:
        return [*lines, "[The log has expired, or GITHUB_TOKEN lacks read access to Actions.]"]
    # The job's clean-up steps follow the error.
    before, mark, after = log.rpartition("##[error]")
    return [*lines, text.log_tail(before + mark + after.partition("\n")[0] if mark else log)]
