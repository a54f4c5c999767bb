"""Pipelines and their builds. The Build routes serve both, and unlike the Pipelines ones exist in 2019."""

import asyncio

from ram.agent.messages import Json
from ram.features.code.forges import text
from ram.features.code.forges.azure.api import HEADS, AzureApi
from ram.features.code.forges.forge import ForgeError

PIPELINES = 100
LOG_BYTES = 100_000


async def search(api: AzureApi, project: str, pipeline: str, branch: str, result: str, limit: int) -> str:
    """Without a filter, the pipelines are listed too."""
    criteria = {"resultFilter": result, "queryOrder": "queueTimeDescending"}
    if branch:
        criteria["branchName"] = branch if branch.startswith("refs/") else HEADS + branch
    if pipeline:
        if not (named := await api.values(project, "build/definitions", {"name": pipeline}, most=PIPELINES)):
            raise ForgeError(f"There is no pipeline {pipeline!r}.\n{await _pipelines(api, project)}")
        criteria["definitions"] = ",".join(str(definition["id"]) for definition in named)
    builds = await api.values(project, "build/builds", criteria, most=limit + 1)
    found = text.listing([_headline(api, project, build) for build in builds], limit)
    return found if pipeline or branch or result else text.page(found, await _pipelines(api, project))


async def explain(api: AzureApi, project: str, id: int) -> str:
    path = f"build/builds/{id}"
    build, timeline = await asyncio.gather(*(api.call("GET", project, p) for p in (path, f"{path}/timeline")))
    records = {record["id"]: record for record in timeline.get("records", ())}
    failures = _causes(records)
    refusals = (f"- {problem['message']}" for problem in build.get("validationResults", ()))
    parts = [_headline(api, project, build), text.section("Could not start", refusals)]
    logs = await api.call("GET", project, f"{path}/logs") if failures else {}
    lengths = {log["id"]: log["lineCount"] for log in logs.get("value", ())}

    async def failure(record: Json) -> str:
        log = (record.get("log") or {}).get("id")
        tail = await _tail(api, project, f"{path}/logs/{log}", lengths[log]) if log in lengths else ""
        return text.section(f"Failed: {_name(record, records)}", [*_errors(record), tail])

    parts += await asyncio.gather(*map(failure, failures[: text.FAILURES]))
    others = [f"- {_name(record, records)}" for record in failures[text.FAILURES :]]
    return text.page(*parts, text.section("Also failed", text.limited(others, 30)))


def link(api: AzureApi, project: str, build: Json) -> str:
    return api.link(project, f"_build/results?buildId={build['id']}")


async def _pipelines(api: AzureApi, project: str) -> str:
    definitions = await api.values(project, "build/definitions", most=PIPELINES + 1)
    names = [f"- {definition['name']}" for definition in definitions]
    more = ["[There are more. A `pipeline` such as Web* finds them.]"] * (len(names) > PIPELINES)
    return text.section("Pipelines", [*names[:PIPELINES], *more])


def _headline(api: AzureApi, project: str, build: Json) -> str:
    return text.joined(
        f"Build {build['id']} of {build['definition']['name']} ({build['buildNumber']})",
        build.get("result") or build["status"],
        f"{build['sourceBranch'].removeprefix(HEADS)} {build.get('sourceVersion', '')[:8]}",
        build.get("requestedFor", {}).get("displayName"),
        f"{build['queueTime'][:16]}Z",
        link(api, project, build),
    )


def _causes(records: dict[str, Json]) -> list[Json]:
    """The records that caused the failure. A failed step's job is listed only if it has its own error."""
    failed = [record for record in records.values() if record.get("result") == "failed" or _errors(record)]
    parents = {record.get("parentId") for record in failed}
    causes = [record for record in failed if record["id"] not in parents or _errors(record)]
    return sorted(
        causes, key=lambda record: (record.get("result") != "failed", record.get("startTime") or "")
    )


def _errors(record: Json) -> list[str]:
    errors = (issue["message"] for issue in record.get("issues") or () if issue["type"] == "error")
    return text.limited([f"- {text.excerpt(error, 500)}" for error in errors], 10)


def _name(record: Json, records: dict[str, Json]) -> str:
    return text.joined(records.get(record.get("parentId", ""), {}).get("name"), record["name"], by=" / ")


async def _tail(api: AzureApi, project: str, path: str, length: int) -> str:
    lines = {"startLine": max(1, length - 2 * text.LOG_LINES), "endLine": length}  # Some lines are blank.
    options: Json = {"headers": {"Accept": "text/plain"}, "limit": LOG_BYTES, "tail": True}
    return text.log_tail((await api.request("GET", project, path, lines, **options)).text)
