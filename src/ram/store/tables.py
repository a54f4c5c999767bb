"""The trace, which is also the only state of a run. Times are seconds since the epoch."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

metadata = MetaData()
Id = BigInteger().with_variant(Integer, "sqlite")


def key() -> Column[int]:
    return Column("id", Id, primary_key=True)


def link(name: str, table: str, *, nullable: bool = False) -> Column[int]:
    return Column(name, Id, ForeignKey(f"{table}.id", ondelete="CASCADE"), nullable=nullable)


def words(name: str) -> Column[str]:
    return Column(name, Text, nullable=False, server_default="")


def count(name: str) -> Column[int]:
    return Column(name, BigInteger, nullable=False, server_default="0")


def document(name: str) -> Column[Any]:
    return Column(name, JSON, nullable=False, server_default="{}")


def partial_index(name: str, *columns: str, where: str) -> Index:
    """The migration makes it partial on Postgres too. Saying so here would import that dialect (3 MB)."""
    return Index(name, *columns, sqlite_where=text(where))


conversation = Table(
    "conversation",
    metadata,
    key(),
    Column("key", Text, nullable=False, unique=True),
    words("source"),  # slack, scheduler, github
    words("channel"),
    words("channel_kind"),  # channel, group, mpim, im
    Column("thread_ts", Text),  # empty until Ram's first post, if Ram opens the thread
    words("user_id"),  # who started it
    words("title"),
    Column("created_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False),
    Column("due_at", Double),  # when it next has work
    count("wakes"),  # This counts new work, so that a worker on any machine can notice it.
    count("epoch"),  # This counts leases. Only the worker with the latest one may write.
    Column("driver", Text),  # This node's worker holds the lease, or died while it held it.
    count("last_seq"),
    count("first_seq"),  # earlier messages are summarised or reset
    count("summary_seq"),
    count("reset_seq"),  # `context reset` dropped all messages up to this one, even pinned ones.
    words("read_until"),  # the newest Slack message in the history
    Column("holds_outside_text", Boolean, nullable=False, server_default=text("false")),
    words("language"),  # of the latest message that showed one, or else of the first person's Slack
    Index("conversation_thread", "channel", "thread_ts", unique=True),
    partial_index("conversation_due", "due_at", where="due_at IS NOT NULL"),
    sqlite_autoincrement=True,  # an id names a workspace folder, so it is never used again
)

agent_run = Table(
    "agent_run",
    metadata,
    key(),
    link("conversation_id", "conversation"),
    words("status"),  # running, waiting, answered, failed, stopped
    words("user_id"),
    words("channel"),
    words("question"),
    words("answer"),
    words("error"),
    words("error_kind"),
    words("traceback"),
    words("language"),  # A run keeps it, because a tool that starts again must ask in the same words.
    words("agent"),
    words("model"),
    document("context"),  # mode, range of messages, counts, summary, tools offered
    count("steps"),  # model calls
    count("tool_calls"),
    count("input_tokens"),
    count("output_tokens"),
    Column("cost", Double),  # US dollars; empty when no call had a known price
    Column("started_at", Double, nullable=False),
    Column("finished_at", Double),
    Column("waited", Double, nullable=False, server_default="0"),  # seconds; see `ram.store.waits`
    Column("outage_since", Double),  # set while the run waits for a model that is down
    Column("retry_at", Double),  # when it asks that model again
    Column("edited_at", Double),  # when its question was last edited, after the run began
    Index("agent_run_conversation", "conversation_id"),
    Index("agent_run_started", "started_at"),
    sqlite_autoincrement=True,
)

# Each thing addressed to Ram, and what became of it.
event = Table(
    "event",
    metadata,
    key(),
    Column("key", Text, nullable=False, unique=True),
    Column("client_key", Text, unique=True),  # Slack's client may send one message under two `ts`
    link("conversation_id", "conversation", nullable=True),
    link("run_id", "agent_run", nullable=True),
    words("kind"),  # message, command, stop, trigger, change (see `ram.runs.transitions.editing`)
    words("decision"),  # pending, started, merged, answered (a question), command, stopped, refused
    words("reason"),
    words("user_id"),
    words("channel"),
    words("ts"),
    words("text"),
    document("data"),
    Column("received_at", Double, nullable=False),
    Index("event_conversation", "conversation_id", "decision"),
    Index("event_run", "run_id"),
    partial_index("event_refused", "id", where="decision = 'refused'"),
)

# Each message is stored once. A model call names the ones it sent.
message = Table(
    "message",
    metadata,
    Column("conversation_id", Id, ForeignKey("conversation.id", ondelete="CASCADE"), primary_key=True),
    Column("seq", BigInteger, primary_key=True, autoincrement=False),
    Column("run_id", Id, nullable=False),
    words("role"),
    Column("pinned", Boolean, nullable=False),
    Column("created_at", Double, nullable=False),
    document("rest"),  # the other fields of `ram.agent.messages.Message`
    words("text"),
)

# System prompts, tool schemas, images and files to upload, by the SHA-256 of their content.
blob = Table(
    "blob",
    metadata,
    Column("sha", Text, primary_key=True),
    Column("used_at", Double, nullable=False),
    Column("content", LargeBinary, nullable=False),
)

llm_call = Table(
    "llm_call",
    metadata,
    key(),
    link("run_id", "agent_run"),
    Column("parent_id", Id),  # the tool call on whose behalf it was made
    words("purpose"),  # step, summary, relay
    words("status"),  # running, ok, error, interrupted
    words("model"),
    words("api"),
    Column("started_at", Double, nullable=False),
    Column("first_token_at", Double),
    Column("finished_at", Double),
    count("input_tokens"),
    count("output_tokens"),
    count("cached_tokens"),
    count("reasoning_tokens"),
    Column("cost", Double),
    words("finish"),
    words("error_kind"),
    words("error"),
    # {"options", "system": sha, "tools": sha} and either "window" or "prompt": sha;
    # for a relayed call {"parts": [sha, ...]}: the body without its messages, then each message.
    document("request"),
    Column("reply_seq", BigInteger),  # the message that it wrote
    words("reply"),  # in place of `reply_seq`, where the reply is no part of the history
    Index("llm_call_run", "run_id"),
)

tool_call = Table(
    "tool_call",
    metadata,
    key(),
    link("run_id", "agent_run"),
    Column("parent_id", Id),  # the tool call that it is a step of
    count("asked_seq"),  # the message that holds the call
    words("call_id"),
    words("name"),
    words("status"),  # running, waiting, ok, error, interrupted
    Column("started_at", Double, nullable=False),
    Column("finished_at", Double),
    words("label"),  # the key argument, as in "git status"
    words("arguments"),
    document("details"),
    Column("result_seq", BigInteger),
    words("result"),  # in place of `result_seq`, where the result is no part of the history
    Index("tool_call_run", "run_id"),
    sqlite_autoincrement=True,
)

# A question or an approval. A run that waits for a person holds no task, only this row.
ask = Table(
    "ask",
    metadata,
    key(),
    link("conversation_id", "conversation"),
    link("run_id", "agent_run"),
    Column("tool_call_id", Id, nullable=False),
    words("kind"),  # question, approval
    words("status"),  # open, answered, expired, withdrawn
    words("title"),
    words("detail"),
    document("options"),
    words("asker"),  # may answer beside the admins; empty if only they may
    Column("asker_only", Boolean, nullable=False, server_default=text("false")),
    words("grant"),
    words("answer"),
    words("answered_by"),
    Column("created_at", Double, nullable=False),
    Column("expires_at", Double, nullable=False),
    Column("closed_at", Double),
    Index("ask_conversation", "conversation_id"),
    Index("ask_run", "run_id"),
    sqlite_autoincrement=True,  # a button holds the id
)

# A time in which a restart or a model outage paused a run. See `ram.store.waits`.
pause = Table(
    "pause",
    metadata,
    key(),
    link("run_id", "agent_run"),
    words("reason"),  # restart
    Column("started_at", Double, nullable=False),
    Column("finished_at", Double, nullable=False),
    Index("pause_run", "run_id"),
)

outgoing = Table(
    "outgoing",
    metadata,
    key(),
    Column("marker", Text, nullable=False),  # sent with the post, so that it can be found after a crash
    link("conversation_id", "conversation"),
    link("run_id", "agent_run", nullable=True),
    words("kind"),  # answer, failure, notice, ask, ask_closed, file, dm, progress
    words("status"),  # pending, delivered, failed
    words("error"),
    Column("created_at", Double, nullable=False),
    Column("delivered_at", Double),
    document("data"),
    Column("posts", JSON, nullable=False, server_default="[]"),  # [channel, ts] of each Slack message
    words("text"),
    Index("outgoing_conversation", "conversation_id", "status"),
    Index("outgoing_run", "run_id"),
    partial_index("outgoing_failed", "id", where="status = 'failed'"),
)

feedback = Table(
    "feedback",
    metadata,
    Column("run_id", Id, ForeignKey("agent_run.id", ondelete="CASCADE"), primary_key=True),
    Column("user_id", Text, primary_key=True),
    Column("score", Integer, nullable=False),  # 1 or -1
    Column("created_at", Double, nullable=False),
    words("comment"),  # what was wrong
    words("correction"),  # what the answer should have been
)

# Small settings and facts, such as deep mode in one place. See `ram.store.state`.
state = Table(
    "state",
    metadata,
    Column("scope", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("value", JSON, nullable=False),
)

# Each running process, with its latest heartbeat.
node = Table(
    "node",
    metadata,
    Column("id", Text, primary_key=True),
    Column("started_at", Double, nullable=False),
    Column("seen_at", Double, nullable=False),
    document("status"),  # {"slack": connected or not, "transport", "version", "active_runs"}
)

# A sign-in to an MCP server.
mcp_account = Table(
    "mcp_account",
    metadata,
    Column("server", Text, primary_key=True),
    Column("owner", Text, primary_key=True),  # a user's id, or "team"
    words("connected_by"),
    Column("connected_at", Double, nullable=False),
    document("channels"),  # where a team account is used
)

# Tokens and unfinished sign-ins. The key that decrypts them is not in the database.
oauth_secret = Table(
    "oauth_secret",
    metadata,
    Column("key", Text, primary_key=True),
    words("ciphertext"),
    Column("expires_at", Double),
)

# One `ram eval`. Its replays are kept apart from runs, so that no budget or overview counts them.
evaluation = Table(
    "evaluation",
    metadata,
    key(),
    words("model"),  # empty if each run keeps its own model
    words("judge"),  # empty without one
    document("prompts"),  # the text of the operator's prompt files, by their path in RAM_HOME
    count("spent_tokens"),  # These two include the judge, and replays that were interrupted.
    Column("spent_cost", Double),
    Column("max_cost", Double),  # These two are the caps that the operator gave last, if any.
    Column("max_tokens", BigInteger),
    Column("created_at", Double, nullable=False),
    sqlite_autoincrement=True,
)

# One stored run, answered again. `ram.store.reports.evaluations` explains the values.
replay = Table(
    "replay",
    metadata,
    Column("evaluation_id", Id, ForeignKey("evaluation.id", ondelete="CASCADE"), primary_key=True),
    Column("run_id", Id, ForeignKey("agent_run.id", ondelete="CASCADE"), primary_key=True),
    words("status"),
    words("reason"),
    words("verdict"),
    words("verdict_reason"),
    document("outcome"),  # its answer, calls and figures
    Index("replay_run", "run_id"),
)

# A run in a named set. Retention keeps its conversation.
set_member = Table(
    "set_member",
    metadata,
    Column("name", Text, primary_key=True),
    Column("run_id", Id, ForeignKey("agent_run.id", ondelete="CASCADE"), primary_key=True),
    Column("is_private", Boolean, nullable=False),  # It was private, and was named, when it was saved.
    Index("set_member_run", "run_id"),
)
