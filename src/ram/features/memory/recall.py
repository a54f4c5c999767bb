"""Finds the memories and earlier runs of one channel that are relevant to a text."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Literal

from ram.agent.excerpts import joined
from ram.agent.messages import Excerpt, Message
from ram.agent.truncation import truncate_middle
from ram.features.memory import queries
from ram.features.memory.queries import Memory
from ram.keyword_search import MAX_QUERY, ranked, search_terms, stems, words
from ram.secrets import clean
from ram.store import state
from ram.store.database import Connection
from ram.store.inbox import StoredPost

PROMPT_BYTES = 2400  # the most that memories add to one question
FEW = 40  # with at most this many memories, the prompt gets all of them if they fit
MAX_MATCHES = 8
EXCERPT = 600


def for_question(conn: Connection, channel: str, question: str) -> tuple[list[Memory], bool]:
    """Return the memories to put in the prompt, and whether the channel has others."""
    first = queries.first(conn, channel, FEW + 1)
    if len(first) <= FEW and len(everything := _fitting(first, PROMPT_BYTES)) == len(first):
        return everything, False
    always = _fitting((row for row in first if row.always), PROMPT_BYTES * 2 // 3)
    matches = [row for row in matching_memories(conn, channel, question) if row not in always]
    return _fitting([*always, *matches], PROMPT_BYTES), True


def matching_memories(conn: Connection, channel: str, query: str) -> list[Memory]:
    terms = search_terms(stems(truncate_middle(query, MAX_QUERY)))
    return queries.by_id(conn, channel, _best(queries.ids_by_keyword(conn, channel, terms)))


def matching_runs(conn: Connection, channel: str, query: str) -> tuple[list[Message], bool]:
    """Return an excerpt of each matching run, and whether any of their threads held untrusted text."""
    terms = search_terms(words(query[:MAX_QUERY]))
    hits = [queries.runs_with_term(conn, channel, term) for term in terms]
    runs = queries.runs_by_id(conn, channel, _best(hits))
    url = (state.get(conn, state.SLACK, "workspace") or {}).get("url", "").rstrip("/")
    excerpts = []
    for run in runs:
        link = f"{url}/archives/{channel}/p{run.thread_ts.replace('.', '')}" if url and run.thread_ts else ""
        post = (run.cause or {}).get("post")
        asked = _quote(_excerpt(run.question, terms), post, "text")
        answered = _quote(_excerpt(run.answer, terms), post, "answer")
        excerpts.append(
            joined([f"{day(run.started_at)} {link}\nAsked: ", asked, "\nAnswered: ", answered], "")
        )
    return excerpts, any(run.holds_outside_text for run in runs)


def lines(rows: Iterable[Memory]) -> str:
    """Format memories as a list, with the numbers that people use to forget them."""
    return "\n".join(f"- [{row.id}] {row.text} ({day(row.created_at)})" for row in rows)


def day(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).date().isoformat()


def _quote(text: str, post: StoredPost | None, part: Literal["text", "answer"]) -> Message:
    """Link the text to the Slack message that started the run, so that edits and deletions reach it."""
    text = clean(text)
    if not post:
        return Message("user", text)
    source = Excerpt(post["ts"], post["thread_ts"] or post["ts"], 0, len(text), part, post.get("edited", ""))
    return Message("user", text, excerpts=(source,))


def _best(hits: Sequence[Sequence[int]]) -> list[int]:
    return ranked(hits, max(map(len, hits), default=0))[:MAX_MATCHES]


def _fitting(rows: Iterable[Memory], room: int) -> list[Memory]:
    kept = []
    for row in rows:
        if (size := len(lines([row]).encode())) <= room:
            kept.append(row)
            room -= size
    return kept


def _excerpt(text: str, terms: Sequence[str]) -> str:
    """The part of a long text that holds the most terms."""
    needles = [term.replace(" ", "") for term in terms]
    starts = range(0, max(len(text) - EXCERPT // 2, 1), EXCERPT // 2)
    start = max(starts, key=lambda at: sum(n in text[at : at + EXCERPT].casefold() for n in needles))
    return ("…" if start else "") + text[start : start + EXCERPT] + ("…" if text[start + EXCERPT :] else "")
