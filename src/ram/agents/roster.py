"""Which agent works where, and where a broken file takes the tools away."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ram.agent.run import Source
from ram.agents.definition import SOURCES, Agent, AgentFile

Scopes = dict[str, dict[str, Any]]  # by file name: its "channels" and "sources" when it was last valid
Rank = tuple[bool, int]
DEFAULT_RANK: Rank = (False, 0)


@dataclass(frozen=True)
class Choice:
    file: AgentFile | None  # None for the built-in default
    locked_by: list[AgentFile]  # broken files that may have been meant to limit this place


def choose(files: Sequence[AgentFile], last_valid: Scopes, source: Source, channel: str) -> Choice:
    """The most specific agent wins; between equals, the first by file name."""
    best, best_rank = None, DEFAULT_RANK
    for file in files:
        if file.agent and file.agent.enabled:
            rank = _rank(file.agent.channels, file.agent.sources, source, channel)
            if rank and rank > best_rank:
                best, best_rank = file, rank
    broken = (file for file in files if file.error)
    claims = ((file, _claim(file, last_valid, source, channel)) for file in broken)
    return Choice(best, [file for file, rank in claims if rank and rank >= best_rank])


def scopes_of(files: Sequence[AgentFile], last_valid: Scopes) -> Scopes:
    """What to remember of these files, in case that they break later."""
    kept = {file.name: last_valid[file.name] for file in files if file.error and file.name in last_valid}
    return kept | {file.name: _scope(file.agent) for file in files if file.agent and file.agent.enabled}


def _scope(agent: Agent) -> dict[str, Any]:
    return {"channels": agent.channels, "sources": agent.sources}


def _rank(channels: Sequence[str], sources: Sequence[str], source: Source, channel: str) -> Rank | None:
    if source not in sources or (channels and channel not in channels):
        return None
    return bool(channels), 1 + len(SOURCES) - len(set(sources))


def _claim(file: AgentFile, last_valid: Scopes, source: Source, channel: str) -> Rank | None:
    if channel in file.mentions:
        return True, len(SOURCES)
    if scope := last_valid.get(file.name):
        return _rank(scope["channels"], scope["sources"], source, channel)
    return None if file.mentions else DEFAULT_RANK
