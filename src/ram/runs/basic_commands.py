"""The commands that every Ram has."""

import uuid
from collections.abc import Callable
from importlib.metadata import version

from ram import clock
from ram.agent.run import Place, Run
from ram.agent.window import tokens
from ram.config.core import Budget
from ram.host import DEEP, Command, Host, Refusal
from ram.i18n import _
from ram.runs.chat import CONTEXT_FROM
from ram.runs.planning import choose_model, make_plan, mode
from ram.runs.transitions import stopping
from ram.store import conversations, inbox, runs, spending, state, trace


class BasicCommands:
    def __init__(self, host: Host, forget_channel: Callable[[str], None]) -> None:
        self._host = host
        self._db = host.db
        self._forget_channel = forget_channel

    def all(self) -> list[Command]:
        return [
            Command("status", "Show the agent, model and tools that apply here", self.status),
            Command("stop", "Stop the run in this thread, or all of yours in this channel", self.stop),
            Command("deep", "Use the deep model for your questions in this channel", self.deep),
            Command("deep off", "Go back to the normal model", self.normal),
            Command("normal", "The same as `deep off`", self.normal),
            Command("context", "Show what I read before I answer here", self.context),
            Command("context reset", "Leave out all that was said so far", self.reset),
            Command("context rebuild", "Read it all from Slack again", self.rebuild),
            Command("usage", "Show today's tokens and cost", self.usage),
        ]

    async def status(self, place: Place) -> str:
        plan = await make_plan(self._host, Run(0, place, ""))
        lines = [
            f"Agent: {plan.agent}",
            f"Model: `{choose_model(self._host, place, plan).name}` ({mode(place, plan)} mode)",
            f"Tools: {', '.join(f'`{tool.name}`' for tool in plan.tools if not tool.deferred) or 'none'}",
            *[await line(place) for line in self._host.status_lines],
        ]
        for error in filter(None, (self._host.config.error, self._host.models.error)):
            lines.append(f"⚠️ The last good settings hold, because {error}")
        return "\n".join((f"**Ram {version('ram-agent')}**", *(f"- {line}" for line in lines if line)))

    async def stop(self, place: Place) -> str:
        """In a thread, "stop" is an event of its own and does not come here."""
        name = (await self._host.team.person(place.user)).name
        found = await self._db.read(stopping.stoppable, place.user, place.channel)
        for conversation_id in found:
            data = inbox.EventData(name=name, owners=[place.user])
            order = inbox.Event(f"stop:{uuid.uuid4()}", place.user, "stop", "stop", data=data)
            await self._db.write(inbox.submit, conversation_id, order)
        return f"Stopped {len(found)} of your runs here." if found else "Nothing of yours is running here."

    async def deep(self, place: Place) -> str:
        if not (name := (await make_plan(self._host, Run(0, place, ""))).deep_model):
            if self._host.models.catalog.deep:
                raise Refusal(
                    _("The deep model's provider is not used here. `/ram model` shows your choices.")
                )
            raise Refusal("No deep model is set up. An admin can set `LLM_DEEP_MODEL`.")
        await self._remember(place, DEEP, True)
        return f"Deep mode is on: your questions here go to `{name}`. Say `deep off` to end it."

    async def normal(self, place: Place) -> str:
        await self._remember(place, DEEP, None)
        return "Deep mode is off."

    async def context(self, place: Place) -> str:
        policy = (await make_plan(self._host, Run(0, place, ""))).context
        if await self._has_history(place):
            conversation = await self._db.read(conversations.get, place.conversation_id)
            history = await self._db.read_in_thread(
                trace.history, conversation.id, conversation.first_seq, conversation.reset_seq
            )
            summary = ", with a summary of the older ones" if conversation.summary_seq else ""
            images = min(policy.images, sum(len(message.images) for message in history))
            size = f"about {tokens(history):,} tokens and {images} images"
            return f"I hold {len(history)} messages of this thread{summary}: {size}."
        count = policy.earlier_messages(place.kind)
        age = f" from the last {policy.public_minutes} minutes" if place.kind == "channel" else ""
        reset = " Those from before your `context reset` are left out." * (CONTEXT_FROM in place.state)
        return (
            f"With a new message here, I read up to {count} earlier ones{age}.{reset}"
            f" In a thread I read up to {policy.thread_messages:,}, and the latest {policy.images} images."
        )

    async def reset(self, place: Place) -> str:
        now = f"{clock.now():.6f}"
        if place.conversation_id:  # This includes a thread that Ram has not read yet.
            await self._forget_thread(place, read_until=now)
        if await self._has_history(place):
            return "I will leave out all that was said in this thread so far."
        await self._remember(place, CONTEXT_FROM, now)
        return "For your new messages here, I will leave out all that was said so far."

    async def rebuild(self, place: Place) -> str:
        self._forget_channel(place.channel)
        if place.conversation_id:
            await self._forget_thread(place, read_until="")
        if await self._has_history(place):
            return "I will read this thread from Slack again for the next question."
        await self._remember(place, CONTEXT_FROM, None)
        return "I will read the recent messages from Slack again for the next question."

    async def usage(self, place: Place) -> str:
        budgets = self._host.config.get().budgets
        rows = [
            _usage_row("You", await self._db.read(spending.today, user_id=place.user), budgets.person),
            _usage_row(
                "This channel", await self._db.read(spending.today, channel=place.channel), budgets.channel
            ),
            _usage_row("Workspace", await self._db.read(spending.today), budgets.workspace),
        ]
        return "\n".join(("| Today (UTC) | Runs | Tokens | Cost |", "|---|--:|--:|--:|", *rows))

    async def _remember(self, place: Place, name: str, value: object) -> None:
        await self._db.write(state.put, state.person_in(place.user, place.channel), name, value)

    async def _has_history(self, place: Place) -> bool:
        """Without a history, as outside a thread, a `context` command applies to the channel."""
        return await self._db.read(runs.latest, place.conversation_id) is not None

    async def _forget_thread(self, place: Place, read_until: str) -> None:
        if await self._db.read(runs.unfinished, place.conversation_id):
            raise Refusal("I am still at work in this thread. Wait for the answer, or say `stop` first.")
        await self._db.write(conversations.reset_history, place.conversation_id, read_until)


def _usage_row(name: str, spent: spending.Spent, budget: Budget) -> str:
    used = f"{spent.tokens:,}" + (f" of {budget.tokens:,}" if budget.tokens is not None else "")
    cost = f"${spent.cost or 0:.2f}" if spent.cost is not None or not spent.tokens else "unknown"
    cap = f" of ${budget.cost:g}" if budget.cost is not None else ""
    return f"| {name} | {spent.runs} | {used} | {cost}{cap} |"
