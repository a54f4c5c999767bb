"""The table of followed drafts. A row changes only through `advance`, so one replica makes each change."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Literal

from sqlalchemy import (
    JSON,
    Column,
    Connection,
    Double,
    Index,
    Table,
    Text,
    Update,
    select,
    update,
)

from ram.agent.messages import Json
from ram.features.code.jobs import queries as jobs
from ram.i18n import _, speaking
from ram.secrets import clean_json
from ram.store import conversations, outbox, state
from ram.store.dialects import Upsert
from ram.store.spending import DAY
from ram.store.tables import count, link, metadata, words

# A "deferred" draft has feedback that waits for tomorrow's budget. A "working" one is in a round.
Stage = Literal["open", "green", "deferred", "working", "ended"]
BUDGET = "draft_rounds"  # This scope of `store.state` counts today's rounds.

followed_draft = Table(
    "followed_draft",
    metadata,
    Column("url", Text, primary_key=True),
    link("conversation_id", "conversation"),
    *map(words, ("user_id", "stage", "head", "note")),
    *map(count, ("number", "issue", "rounds", "max_rounds", "version")),
    Column("project", JSON, nullable=False),
    Column("handled", JSON, nullable=False, server_default="[]"),
    Column("changed_at", Double, nullable=False),
    Column("poll_at", Double, nullable=False),
    Index("followed_draft_conversation", "conversation_id"),
)


@dataclass(frozen=True, slots=True)
class FollowedDraft:
    url: str
    number: int
    conversation_id: int
    project: Json
    max_rounds: int
    user_id: str = ""  # Rounds count against this person's budget.
    issue: int = 0  # If this is set, triage polls the draft and tells the thread about it.
    stage: Stage = "open"
    head: str = ""  # The latest round began at this commit.
    note: str = ""  # This says what the round is for, or why following ended.
    rounds: int = 0
    handled: list[str] = field(default_factory=list)  # These comments and checks start no further round.
    version: int = 0
    changed_at: float = 0
    poll_at: float = 0


_draft = followed_draft.c
_select = select(*(_draft[name] for name in FollowedDraft.__slots__))
_add = Upsert(followed_draft, lambda insert: insert.on_conflict_do_nothing())
_active = _draft.stage != "ended"
_idle = jobs.is_idle(_draft.conversation_id)


def start(conn: Connection, new: FollowedDraft) -> None:
    """Follows the draft from this thread. Feedback that was handled earlier stays handled."""
    _add(conn, asdict(new))
    stored = get(conn, new.url)
    handled = list(dict.fromkeys([*stored.handled, *new.handled]))
    advance(conn, stored, **asdict(new) | {"handled": handled})


def get(conn: Connection, url: str) -> FollowedDraft:
    return FollowedDraft(*conn.execute(_select.where(_draft.url == url)).one())


def in_thread(conn: Connection, conversation_id: int) -> list[FollowedDraft]:
    query = _select.where(_draft.conversation_id == conversation_id)
    return [FollowedDraft(*row) for row in conn.execute(query)]


def is_idle(conn: Connection, draft: FollowedDraft) -> bool:
    """Whether no run or job is at work in the draft's thread."""
    return conn.execute(_select.where(_draft.url == draft.url, _idle)).first() is not None


def due(conn: Connection) -> list[FollowedDraft]:
    query = _select.where(_active, _draft.issue == 0, _draft.poll_at <= time.time(), _idle)
    return [FollowedDraft(*row) for row in conn.execute(query.order_by(_draft.poll_at))]


def claim_poll(conn: Connection, draft: FollowedDraft, seconds: float) -> bool:
    """Sets the time of the next poll. False if another replica has taken this one."""
    unclaimed = update(followed_draft).where(_draft.url == draft.url, _draft.poll_at == draft.poll_at)
    return bool(conn.execute(unclaimed.values(poll_at=time.time() + seconds)).rowcount)


def advance(conn: Connection, draft: FollowedDraft, /, **columns: object) -> bool:
    """Updates the draft. False if it has changed since it was read."""
    now = time.time()
    values = clean_json(columns) | {"version": draft.version + 1, "changed_at": now, "poll_at": now}
    unchanged = update(followed_draft).where(_draft.url == draft.url, _draft.version == draft.version)
    return bool(conn.execute(unchanged.values(values)).rowcount)


def move(conn: Connection, draft: FollowedDraft, stage: Stage, notice: str, note: str = "") -> None:
    """Changes the stage and tells the thread in one commit, so that the thread hears of it once."""
    if advance(conn, draft, stage=stage, note=note) and not draft.issue:
        outbox.say(conn, draft.conversation_id, notice)


def end(conn: Connection, note: str, conversation_id: int, owners: Sequence[str] | None = None) -> list[int]:
    """Ends following in a thread, for these people or (None) for all. Returns the drafts' numbers."""
    ending = _ending(note).where(_draft.conversation_id == conversation_id)
    if owners is not None:
        ending = ending.where(_draft.user_id.in_(owners))
    return list(conn.scalars(ending.returning(_draft.number)))


def end_all(conn: Connection) -> None:
    """Ends all following after a restore."""
    for draft in conn.execute(_ending("Ram was restored from a backup.").returning(followed_draft)).all():
        if not draft.issue:
            with speaking(conversations.language_of(conn, draft.conversation_id)):
                notice = _("Ram was restored from a backup. I no longer follow {url}", url=draft.url)
            outbox.say(conn, draft.conversation_id, notice)


def _ending(note: str) -> Update:
    return update(followed_draft).where(_active).values(stage="ended", note=note, version=_draft.version + 1)


def active_conversations(conn: Connection) -> Sequence[int]:
    return conn.scalars(select(_draft.conversation_id).where(_active)).all()


def rounds_today(conn: Connection) -> int:
    day, rounds = state.get(conn, BUDGET, "spent") or (0, 0)
    return int(rounds) if day == time.time() // DAY else 0


def lock_budget(conn: Connection) -> None:
    """Writing this row makes other replicas wait until the transaction ends."""
    state.put(conn, BUDGET, "lock", True)


def spend_round(conn: Connection) -> None:
    state.put(conn, BUDGET, "spent", [time.time() // DAY, rounds_today(conn) + 1])
