"""What scheduled tasks and watches share. Both are automations: prompts that run unasked, for their owner."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Generic
from zoneinfo import ZoneInfo

from ram.agent.run import Place
from ram.agent.tools import Context, ToolError
from ram.agent.triggers import AutomationTrigger
from ram.agent.truncation import one_line
from ram.host import Command, HomeItem, HomeSection, Host, Refusal, row_number
from ram.i18n import N_, _
from ram.language_detection import detect
from ram.secrets import clean
from ram.store.automations import A, Automation, AutomationTable
from ram.store.database import Connection

MAX_PROMPT = 2000
PROMPT_SHOWN = 200
WEEKDAYS = (N_("Mon"), N_("Tue"), N_("Wed"), N_("Thu"), N_("Fri"), N_("Sat"), N_("Sun"))
STATUSES = {"paused": N_("paused"), "done": N_("done")}
# These are the values of `last_run`, which is translated where it is shown.
OUTCOMES = (N_("running"), N_("waiting"), N_("answered"), N_("stayed silent"), N_("failed"), N_("stopped"))


@dataclass(frozen=True)
class AutomationKind(Generic[A]):
    """One kind of automation: its table, its names, and how many of it one person may have."""

    rows: AutomationTable[A]
    noun: str  # The four texts are marked with `N_`.
    plural: str  # This is also its command, as in `/ram tasks`.
    per_person: int
    approval_title: str
    example: str

    @property
    def how_to_make_room(self) -> str:
        return f"The asker can make room with `/ram {self.plural}` in a DM."

    def say(self, message: str, **values: object) -> str:
        """Translate a sentence in which `{noun}`, `{Noun}` or `{plural}` names this kind."""
        noun = _(self.noun)
        return _(message, noun=noun, Noun=noun.capitalize(), plural=_(self.plural), **values)


@dataclass(frozen=True)
class Draft(Generic[A]):
    """An automation that is valid, but not yet approved or stored."""

    prompt: str
    when: str  # This says in words what starts it.
    columns: dict[str, Any]
    # This gets the owner's other automations, and raises ToolError if the new one is too much beside them.
    check_fit: Callable[[Sequence[A]], None] = lambda _owned: None


def checked_prompt(prompt: str) -> str:
    if not 0 < len(prompt := clean(prompt).strip()) <= MAX_PROMPT:
        raise ToolError(f"The prompt has 1 to {MAX_PROMPT:,} characters. Say in short what to do.")
    return prompt


async def create(host: Host, ctx: Context, kind: AutomationKind[A], draft: Callable[[], Draft[A]]) -> A:
    """Store the automation that this tool call asks for. A repeated call finds the first one's row."""
    place = ctx.run.place
    if isinstance(ctx.run.trigger, AutomationTrigger):  # This holds even if a planner has offered the tool.
        raise ToolError(f"This run cannot make {kind.plural}, as they would multiply. Do its work now.")
    if await host.team.refusal(place.user, place.channel):  # for example, an allowed bot
        raise ToolError(
            f"A {kind.noun} runs with its owner's rights, so a member of the team must ask for it."
        )
    if made := await host.db.read(kind.rows.find, step_id=ctx.step_id):
        return made[0]
    new = draft()
    new = replace(new, prompt=await host.mark_mentions(ctx.run, new.prompt))
    # Ask even if the prompt quotes the asker: a part of "do not restart it" means the opposite.
    if ctx.holds_untrusted_text:
        await ctx.approve(_(kind.approval_title), f"{new.when}\n{new.prompt}", by="asker")

    def add(conn: Connection) -> A:
        owned = [row for row in kind.rows.find(conn, user_id=place.user) if row.status != "done"]
        if len(owned) >= kind.per_person:
            raise ToolError(f"A person may have {kind.per_person} {kind.plural}. {kind.how_to_make_room}")
        new.check_fit(owned)
        owner = {"user_id": place.user, "channel": place.channel, "channel_kind": place.kind}
        return kind.rows.add(conn, step_id=ctx.step_id, prompt=new.prompt, **owner, **new.columns)

    return await host.db.write(add)


async def owner_language(host: Host, row: Automation) -> str:
    """The language for an automation's notices and runs: that of its prompt, or else of its owner's Slack."""
    return detect(row.prompt) or (await host.team.person(row.user_id)).language


async def reason_not_to_run(host: Host, row: Automation) -> str | None:
    """Why it must not run: Ram refuses its owner there, or the owner would not see the answer."""
    owner, channel = row.user_id, row.channel
    return await host.team.absence(owner, channel) or await host.team.refusal(owner, channel)


def pause(conn: Connection, kind: AutomationKind[A], row: Automation, reason: str) -> None:
    """Pause an automation that must not run, and tell its owner once."""
    text = N_(
        "I paused your {noun} {id} in <#{channel}>, because I cannot run it for you there:"
        " {reason}\nOnce that is settled, `/ram {plural} resume {id}` starts it again."
    )
    message = kind.say(text, id=row.id, channel=row.channel, reason=reason)
    kind.rows.suspend(conn, row, reason, message)


def page_row(row: Automation, **own: Any) -> dict[str, Any]:
    """A row of the dashboard's table, with the columns of its own kind in the middle."""
    return {
        "id": row.id,
        "prompt": row.prompt,
        "status": row.status,
        **own,
        "user_id": row.user_id,
        "channel": row.channel,
        "last_at": row.last_at,
        "last_run_id": row.last_run_id,
        "last_run": row.last_run or "",
        "last_delivery": row.last_delivery or "",
        "error": row.reason,
    }


def local(seconds: float, zone: ZoneInfo) -> str:
    """Format a time for people in `zone`."""
    moment = datetime.fromtimestamp(seconds, zone)
    day = _(WEEKDAYS[moment.weekday()])
    return _("{weekday} {date} {time:%H:%M}", weekday=day, date=moment.date(), time=moment)


class AutomationCommands(ABC, Generic[A]):
    """Lists, pauses, resumes and deletes one kind of automation. `changed` is called after each change."""

    how_to_change: str  # This ends the list, and is marked with `N_`.

    def __init__(self, host: Host, kind: AutomationKind[A], changed: Callable[[], None]) -> None:
        self._host = host
        self._kind = kind
        self._changed = changed

    @abstractmethod
    def all(self) -> list[Command]: ...

    async def home_section(self, place: Place) -> HomeSection:
        """The person's own automations, the newest first, each with a button that pauses or resumes it."""
        plural = self._kind.plural
        found = await self._host.db.read(self._kind.rows.find, user_id=place.user)
        rows = [row for row in reversed(found) if row.status != "done"]
        has_private = any(row.channel_kind == "group" for row in rows)
        joined = await self._host.team.channels_of(place.user) if has_private else ()
        zone, items = await self._zone(place), []
        for row in rows:
            what, facts = self._describe(row, place, zone, joined)
            label, verb = (_("Pause"), "pause") if row.status == "active" else (_("Resume"), "resume")
            text = f"**{row.id}** · {what}\n{' · '.join(facts)}"
            items.append(HomeItem(text, (label, f"{plural} {verb} {row.id}")))
        hint = _("`/ram {plural}` in our DM lists them all, and says how to delete one.", plural=_(plural))
        return HomeSection(_(plural).capitalize(), items, hint if items else "")

    @abstractmethod
    def _facts(self, row: A, zone: ZoneInfo, is_hidden: bool) -> list[str]:
        """What the list says first, such as what starts it. A hidden row must show no private words."""

    @abstractmethod
    def _resumed(self, row: A, zone: ZoneInfo) -> tuple[dict[str, Any], str]:
        """The columns that a resume changes besides the status, and a sentence on what happens next."""

    async def _list(self, place: Place) -> str:
        kind = self._kind
        wanted = {"user_id": place.user} if place.kind == "im" else {"channel": place.channel}
        if not (rows := await self._host.db.read(self._kind.rows.find, **wanted)):
            return kind.say(N_("There are no {plural} here. Try “{example}”."), example=_(kind.example))
        zone = await self._zone(place)
        owners = {user: (await self._host.team.person(user)).name for user in {row.user_id for row in rows}}
        entries = "\n".join(self._entry(row, place, owners[row.user_id], zone) for row in rows)
        heading = _("**{title}** (times in {zone})", title=_(kind.plural).capitalize(), zone=zone.key)
        return f"{heading}\n{entries}\n\n{_(self.how_to_change)}"

    async def _pause(self, place: Place, number: str) -> str:
        row = await self._unfinished(place, number)
        await self._write(self._kind.rows.change, row, status="paused")
        return self._kind.say(
            N_("{Noun} {id} is paused. `/ram {plural} resume {id}` starts it again."), id=row.id
        )

    async def _resume(self, place: Place, number: str) -> str:
        row = await self._unfinished(place, number)
        await self._check(row)
        columns, outlook = self._resumed(row, await self._zone(place))
        await self._write(self._kind.rows.change, row, status="active", reason="", **columns)
        return self._kind.say(N_("{Noun} {id} is active. {outlook}"), id=row.id, outlook=outlook)

    async def _delete(self, place: Place, number: str) -> str:
        row = await self._own(place, number)
        await self._host.db.write(self._kind.rows.remove, row)
        self._changed()
        return self._kind.say(N_("{Noun} {id} is deleted."), id=row.id)

    async def _own(self, place: Place, number: str) -> A:
        kind = self._kind
        if not (found := await self._host.db.read(kind.rows.find, id=row_number(number))):
            raise Refusal(kind.say(N_("There is no {noun} with that number. `/ram {plural}` lists them.")))
        if found[0].user_id != place.user and not (await self._host.team.person(place.user)).admin:
            raise Refusal(kind.say(N_("Only the {noun}'s owner or an admin can do that. Ask one of them.")))
        return found[0]

    async def _unfinished(self, place: Place, number: str) -> A:
        row = await self._own(place, number)
        if row.status == "done":
            text = N_("{Noun} {id} has had its one run. `/ram {plural} run {id}` repeats it.")
            raise Refusal(self._kind.say(text, id=row.id))
        return row

    async def _check(self, row: Automation) -> None:
        if reason := await reason_not_to_run(self._host, row):
            text = N_("I may not work for the {noun}'s owner there: {reason}")
            raise Refusal(self._kind.say(text, reason=reason))

    async def _write(self, change: Callable[..., bool], /, *arguments: Any, **columns: Any) -> None:
        """Run a storage operation that returns False if the row changed since it was read."""
        if not await self._host.db.write(change, *arguments, **columns):
            text = N_("The {noun} changed just now. Look at `/ram {plural}`, and try again.")
            raise Refusal(self._kind.say(text))
        self._changed()

    async def _zone(self, place: Place) -> ZoneInfo:
        return ZoneInfo((await self._host.team.person(place.user)).timezone)

    def _entry(self, row: A, place: Place, owner: str, zone: ZoneInfo) -> str:
        # No other private channel counts as readable, because a run here may read this reply.
        what, facts = self._describe(row, place, zone, readable=())
        facts.append(_("for {owner}", owner=owner))
        return f"- **{row.id}** · {what}\n  - {' · '.join(facts)}"

    def _describe(
        self, row: A, place: Place, zone: ZoneInfo, readable: Collection[str]
    ) -> tuple[str, list[str]]:
        """What it does, and its facts. Its words are hidden if it is in a private channel out of reach."""
        is_hidden = row.channel not in (place.channel, *readable) and row.channel_kind != "channel"
        what = self._kind.say(N_("A {noun}")) if is_hidden else one_line(row.prompt, PROMPT_SHOWN)
        if row.channel != place.channel:
            what = _("{what} (in <#{channel}>)", what=what, channel=row.channel)
        status = "" if row.status == "active" else f"**{_(STATUSES[row.status])}**"
        facts = [*self._facts(row, zone, is_hidden), status, row.reason]
        if row.last_run and row.last_at is not None:
            last = _("last run {time}: {outcome}", time=local(row.last_at, zone), outcome=_(row.last_run))
            facts.append(
                _("{last_run}, **not delivered**", last_run=last) if row.last_delivery == "failed" else last
            )
        return what, list(filter(None, facts))
