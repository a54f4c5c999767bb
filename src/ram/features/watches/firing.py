"""Decides, in one transaction, whether a matching message starts a run. A row lock orders the replicas."""

from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto

from ram.agent.triggers import WatchTrigger
from ram.automations import AutomationKind
from ram.features.watches import queries
from ram.features.watches.config import WatchLimits
from ram.features.watches.queries import Firing, Watch, watches
from ram.i18n import N_, _, current, speaking
from ram.language_detection import detect
from ram.listening import ChannelMessage
from ram.store import inbox, outbox
from ram.store.database import Connection
from ram.wording import RESTORE_REASON

WATCHES = AutomationKind(
    watches,
    noun=N_("watch"),
    plural=N_("watches"),
    per_person=10,
    approval_title=N_("Watch this channel?"),
    example=N_("look into every alert here"),
)
BURST_SECONDS, DAY_SECONDS = 300, 86400
STORM_GAP_SECONDS = 3600  # A storm has ended once no message has been skipped for this long.


class Verdict(Enum):
    RUN = auto()
    IGNORE = auto()  # The watch has dealt with this message, or was not active then.
    REPEAT = auto()
    OVER_BURST = auto()
    OVER_DAY = auto()


def judge(conn: Connection, watch: Watch, new: Firing, limits: WatchLimits) -> Verdict:
    """Decide what to do about a message. This only reads, so it can come before the owner's check."""
    firings = queries.firings_near(conn, watch.id, new, DAY_SECONDS)
    if (
        watch.status != "active"
        or new.happened_at < watch.active_since
        or any(f.ts == new.ts for f in firings)
    ):
        return Verdict.IGNORE
    recent = _within(firings, new, 60 * limits.repeat_minutes)
    if new.fingerprint and any(firing.fingerprint == new.fingerprint for firing in recent):
        return Verdict.REPEAT if new.happened_at > watch.folded_at else Verdict.IGNORE
    if len(firings) >= limits.daily_runs:
        verdict = Verdict.OVER_DAY
    elif len(_within(firings, new, BURST_SECONDS)) >= limits.burst_runs:
        verdict = Verdict.OVER_BURST
    else:
        return Verdict.RUN
    return verdict if new.happened_at > watch.skipped_at else Verdict.IGNORE


def fire(
    conn: Connection, watch_id: int, message: ChannelMessage | None, new: Firing, limits: WatchLimits
) -> None:
    """Start the message's run, or count why it gets none. Only a run needs the `message` itself."""
    if not (watch := queries.lock(conn, watch_id)):
        return
    match verdict := judge(conn, watch, new, limits):
        case Verdict.RUN if message:
            _start_run(conn, watch, message, new)
        case Verdict.REPEAT:
            watches.change(conn, watch, folded=watch.folded + 1, folded_at=new.happened_at)
        case Verdict.OVER_BURST | Verdict.OVER_DAY:
            watches.change(conn, watch, skipped=watch.skipped + 1, skipped_at=new.happened_at)
            if new.happened_at - watch.skipped_at > STORM_GAP_SECONDS:
                _announce_limit(conn, watch, new, verdict, limits)


def pause_all(conn: Connection) -> None:
    """Pause every watch after a restore, because its owner may have paused or deleted it since the backup."""
    for watch in watches.find(conn, status="active"):
        with speaking(detect(watch.prompt)):
            message = _(
                "I was restored from a backup, so I paused your watch {id} in <#{channel}>."
                " If you still want it, `/ram watches resume {id}` starts it again.",
                id=watch.id,
                channel=watch.channel,
            )
            watches.suspend(conn, watch, _(RESTORE_REASON), message)


def _within(firings: Sequence[Firing], new: Firing, seconds: float) -> list[Firing]:
    # Later firings count too, because events come in any order.
    return [firing for firing in firings if abs(firing.happened_at - new.happened_at) < seconds]


def _start_run(conn: Connection, watch: Watch, message: ChannelMessage, new: Firing) -> None:
    key, root = f"watch:{watch.id}:{message.ts}", message.root
    trigger = WatchTrigger(watch=watch.id, prompt=watch.prompt, post=message.post)
    thread = inbox.Thread(inbox.slack_key(watch.channel, root), watch.channel, watch.channel_kind, root)
    thread = replace(thread, language=current())  # An alert does not show which language the team writes.
    queries.add_firing(conn, watch.id, new)
    watches.change(conn, watch, last_event=key)
    inbox.submit(
        conn, thread, replace(inbox.Event.of(trigger, key, watch.user_id, message.text), ts=message.ts)
    )


def _announce_limit(
    conn: Connection, watch: Watch, new: Firing, verdict: Verdict, limits: WatchLimits
) -> None:
    """Post in the channel itself, because nobody would find the notice in one of 500 threads."""
    limit = _("{count} messages in five minutes", count=limits.burst_runs)
    if verdict == Verdict.OVER_DAY:
        limit = _("{count} messages in 24 hours", count=limits.daily_runs)
    text = _(
        "Watch {id} has reached its limit of {limit}. I skip those past the limit, and go on by myself"
        " as it allows. Mention me under any message that you want looked into."
        " `/ram watches` shows how many I skipped.",
        id=watch.id,
        limit=limit,
    )
    thread = watches.new_thread(watch, f"watch:{watch.id}:limit:{new.ts}")
    outbox.say(conn, inbox.open_conversation(conn, thread, watch.user_id, text), text)
