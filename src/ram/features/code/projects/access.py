"""Which projects a run may read: those of its place and, in a DM, those of the person's channels."""

from collections import defaultdict

from ram.agent.run import Audience, Run
from ram.agent.tools import ToolError
from ram.features.code.projects.project import Project, assignments, projects_at
from ram.features.code.projects.storage import ProjectStorage
from ram.logs import log
from ram.store import state
from ram.store.database import Connection

# This key of the workspace's state is set if any channel has a project. It saves each DM a query.
ANY_PROJECT = "has_projects"


def by_channel(conn: Connection) -> dict[str, list[Project]]:
    """Each channel's projects, the bound one first."""
    prefix, found = state.channel(""), defaultdict(list)
    for scope, _access, project in assignments(conn):
        if scope.startswith(prefix):
            found[scope.removeprefix(prefix)].append(project)
    return found


def record_any_project(conn: Connection) -> None:
    state.put(conn, state.WORKSPACE, ANY_PROJECT, bool(by_channel(conn)) or None)


def reads_own_channels(run: Run) -> bool:
    return run.audience is Audience.PERSON and ANY_PROJECT in run.place.state


async def find_project(storage: ProjectStorage, run: Run, name: str) -> Project:
    """The project that a tool call names. Without a name, it is the place's first, or else the only one."""
    name, here = name.strip().lower(), projects_at(run.place, storage.config)
    if found := next((project for project in here if name in ("", project.name.lower())), None):
        return found
    others = await _of_own_channels(storage, run) if reads_own_channels(run) else []
    matching = [each for each in others if name in ("", each.name.lower(), each.key.lower())]
    if len(matching) == 1:
        return matching[0]
    names = [project.name.lower() for project in (*here, *others)]
    listed = [project.name for project in here]
    listed += [
        f"{p.key} ({p.remote or p.path})" if names.count(p.name.lower()) > 1 else p.name for p in others
    ]
    problem = "Give `project`" if matching else "No such project is open here"
    raise ToolError(f"{problem}. Use: {', '.join(listed) or 'none'}.")


async def _of_own_channels(storage: ProjectStorage, run: Run) -> list[Project]:
    """The projects of the person's channels. Slack is asked each time, as they may have left one."""
    host, user = storage.host, run.principal.user_id
    projects = await host.db.read(by_channel)
    try:
        joined = sorted(projects.keys() & await host.team.channels_of(user))
        channels = [channel for channel in joined if not await host.team.refusal(user, channel)]
    except Exception as error:  # Whatever failed, the membership is unknown.
        log.warning("membership not checked", reason=error)
        raise ToolError(
            "Slack did not say which channels this person is in, so no project was read."
            " They can try again, or ask in the project's channel."
        ) from None
    allowed = (each for channel in channels for each in projects[channel] if each.is_allowed(storage.config))
    return list(dict.fromkeys(allowed))
