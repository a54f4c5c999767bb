"""The commands that every Ram has."""

import uuid
from collections.abc import Callable
from functools import partial
from importlib.metadata import version

from ram import clock
from ram.agent.run import Place, Run
from ram.agent.window import tokens
from ram.budgets import usage_line
from ram.config.core import Budget
from ram.host import DEEP, Command, Host, Person, Refusal
from ram.i18n import N_, _
from ram.runs.chat import CONTEXT_FROM
from ram.runs.planning import choose_model, make_plan, mode
from ram.runs.transitions import stopping
from ram.store import conversations, inbox, runs, spending, state, trace

MODELS = {"normal": N_("Model: `{name}` (normal mode)"), "deep": N_("Model: `{name}` (deep mode)")}


class BasicCommands:
    def __init__(self, host: Host, forget_channel: Callable[[str], None]) -> None:
        self._host = host
        self._db = host.db
        self._forget_channel = forget_channel

    def all(self) -> list[Command]:
        deep = partial(Command, offered=self._may_have_deep)
        return [
            Command(N_("status"), N_("Show the agent, model and tools that apply here"), self.status),
            Command(
                N_("stop"), N_("Stop the run in this thread, or all of yours in this channel"), self.stop
            ),
            deep(N_("deep"), N_("Use the deep model for your questions in this channel"), self.deep),
            deep(N_("deep off"), N_("Go back to the normal model"), self.normal),
            deep(N_("normal"), N_("The same as `deep off`"), self.normal),
            Command(N_("context"), N_("Show what I read before I answer here"), self.context),
            Command(N_("context reset"), N_("Leave out all that was said so far"), self.reset),
            Command(N_("context rebuild"), N_("Read it all from Slack again"), self.rebuild),
            Command(N_("usage"), N_("Show today's tokens and cost"), self.usage),
        ]

    async def status(self, place: Place) -> str:
        plan = await make_plan(self._host, Run(0, place, ""))
        model = choose_model(self._host, place, plan).name
        tools = _(", ").join(f"`{tool.name}`" for tool in plan.tools if not tool.deferred)
        lines = [
            _("Agent: {name}", name=plan.agent),
            _(MODELS[mode(place, plan)], name=model),
            _("Tools: {tools}", tools=tools) if tools else _("Tools: none"),
            *[await line(place) for line in self._host.status_lines],
        ]
        for error in filter(None, (self._host.config.error, self._host.models.error)):
            lines.append(_("⚠️ The last good settings hold, because {error}", error=error))
        return "\n".join((f"**Ram {version('ram-agent')}**", *(f"- {line}" for line in lines if line)))

    async def stop(self, place: Place) -> str:
        """In a thread, "stop" is an event of its own and does not come here."""
        name = (await self._host.team.person(place.user)).name
        found = await self._db.read(stopping.stoppable, place.user, place.channel)
        for conversation_id in found:
            data = inbox.EventData(name=name, owners=[place.user])
            order = inbox.Event(f"stop:{uuid.uuid4()}", place.user, "stop", "stop", data=data)
            await self._db.write(inbox.submit, conversation_id, order)
        if not found:
            return _("Nothing of yours is running here.")
        return _("Stopped {count} of your runs here.", count=len(found))

    async def deep(self, place: Place) -> str:
        if not (name := (await make_plan(self._host, Run(0, place, ""))).deep_model):
            if self._host.models.catalog.deep:
                raise Refusal(
                    _("The deep model's provider is not used here. `/ram model` shows your choices.")
                )
            raise Refusal(_("No deep model is set up. An admin can set `LLM_DEEP_MODEL`."))
        await self._remember(place, DEEP, True)
        return _("Deep mode is on: your questions here go to `{name}`. Say `deep off` to end it.", name=name)

    async def normal(self, place: Place) -> str:
        await self._remember(place, DEEP, None)
        return _("Deep mode is off.")

    async def context(self, place: Place) -> str:
        policy = (await make_plan(self._host, Run(0, place, ""))).context
        if await self._has_history(place):
            conversation = await self._db.read(conversations.get, place.conversation_id)
            history = await self._db.read_in_thread(
                trace.history, conversation.id, conversation.first_seq, conversation.reset_seq
            )
            text = (
                N_(
                    "I hold {count} messages of this thread, with a summary of the older ones:"
                    " about {tokens:,} tokens and {images} images."
                )
                if conversation.summary_seq
                else N_(
                    "I hold {count} messages of this thread: about {tokens:,} tokens and {images} images."
                )
            )
            images = min(policy.images, sum(len(message.images) for message in history))
            return _(text, count=len(history), tokens=tokens(history), images=images)
        text = (
            N_("With a new message here, I read up to {count} earlier ones from the last {minutes} minutes.")
            if place.kind == "channel"
            else N_("With a new message here, I read up to {count} earlier ones.")
        )
        sentences = (
            _(text, count=policy.earlier_messages(place.kind), minutes=policy.public_minutes),
            *[_("Those from before your `context reset` are left out.")] * (CONTEXT_FROM in place.state),
            _(
                "In a thread I read up to {count:,}, and the latest {images} images.",
                count=policy.thread_messages,
                images=policy.images,
            ),
        )
        return " ".join(sentences)

    async def reset(self, place: Place) -> str:
        now = f"{clock.now():.6f}"
        if place.conversation_id:  # This includes a thread that Ram has not read yet.
            await self._forget_thread(place, read_until=now)
        if await self._has_history(place):
            return _("I will leave out all that was said in this thread so far.")
        await self._remember(place, CONTEXT_FROM, now)
        return _("For your new messages here, I will leave out all that was said so far.")

    async def rebuild(self, place: Place) -> str:
        self._forget_channel(place.channel)
        if place.conversation_id:
            await self._forget_thread(place, read_until="")
        if await self._has_history(place):
            return _("I will read this thread from Slack again for the next question.")
        await self._remember(place, CONTEXT_FROM, None)
        return _("I will read the recent messages from Slack again for the next question.")

    async def usage(self, place: Place) -> str:
        budgets = self._host.config.get().budgets
        lines = [_("**Today (UTC)**")]
        rows: tuple[tuple[str, Budget, dict[str, str]], ...] = (
            (_("You"), budgets.person, {"user_id": place.user}),
            (_("This channel"), budgets.channel, {"channel": place.channel}),
            (_("Workspace"), budgets.workspace, {}),
        )
        is_member = (await self._host.team.person(place.user)).standing == "member"
        for name, budget, scope in rows if is_member else rows[:1]:
            lines.append(f"- **{name}** · {usage_line(await self._db.read(spending.today, **scope), budget)}")
        return "\n".join(lines)

    def _may_have_deep(self, _place: Place, _person: Person) -> bool:
        """An agent can name any model as its deep one."""
        catalog = self._host.models.catalog
        return bool(catalog.deep) or len(catalog.models) > 1

    async def _remember(self, place: Place, name: str, value: object) -> None:
        await self._db.write(state.put, state.person_in(place.user, place.channel), name, value)

    async def _has_history(self, place: Place) -> bool:
        """Without a history, as outside a thread, a `context` command applies to the channel."""
        return await self._db.read(runs.latest, place.conversation_id) is not None

    async def _forget_thread(self, place: Place, read_until: str) -> None:
        if await self._db.read(runs.unfinished, place.conversation_id):
            raise Refusal(_("I am still at work in this thread. Wait for the answer, or say `stop` first."))
        await self._db.write(conversations.reset_history, place.conversation_id, read_until)
