"""Applies the chosen models to each run, and answers `/ram model`."""

from dataclasses import replace
from itertools import takewhile

from ram.agent.run import Place, Run
from ram.agent.triggers import AutomationTrigger
from ram.features.model_choice.rules import CHANNEL_MODEL, OWN_MODEL, Choices, choices_at, lapsed
from ram.host import DEEP, Command, Host, Plan, Refusal
from ram.i18n import N_, _
from ram.llm.catalog import ENVIRONMENT
from ram.logs import log
from ram.store import state
from ram.store.database import Connection


class ModelChoice:
    def __init__(self, host: Host) -> None:
        self._host = host

    async def plan(self, run: Run, plan: Plan) -> None:
        catalog, place = self._host.models.catalog, run.place
        if isinstance(run.trigger, AutomationTrigger):  # A task or a watch is not its owner's question.
            place = replace(place, state=place.state | {OWN_MODEL: None})
        choices = choices_at(place, plan, catalog)
        plan.model, plan.deep_model = choices.model, choices.deep
        if place.state.get(OWN_MODEL) in choices.for_person:
            plan.own_model = place.state[OWN_MODEL]
        plan.footnotes += (
            _(
                "{name} is no longer available here, so {used} answered. See /ram model",
                name=name,
                used=_answering(place, choices),
            )
            for name in lapsed(place, choices, catalog.deep)
        )

    async def show(self, place: Place) -> str:
        catalog, choices = self._host.models.catalog, await self._choices(place)
        is_admin = (await self._host.team.person(place.user)).admin
        current, for_channel = _answering(place, choices), choices.for_channel if is_admin else []
        lines = []
        for name, spec in catalog.models.items():
            facts = {
                _("**in use**"): name == current,
                _("this channel's model"): name == choices.model,
                _("for deep mode"): name == choices.deep,
                _("only for a whole channel"): name in for_channel and name not in choices.for_person,
            }
            if name in choices.for_person or any(facts.values()):
                shown = [f"`{name}`", spec.provider.name, *(fact for fact, holds in facts.items() if holds)]
                lines.append(" · ".join(part for part in shown if part != ENVIRONMENT))
        lines += (
            _("⚠️ `{name}` was chosen, but is no longer available here.", name=name)
            for name in lapsed(place, choices, catalog.deep)
        )
        for_admins = _(
            "For everyone here: `/ram model channel NAME`, or `/ram model channel default` to go "
            'back. To offer another model, set its `"selectable"` in models.json.'
        )
        paragraphs = [
            _("Your questions here go to `{name}`.", name=current),
            "\n".join(f"- {line}" for line in lines),
            _("For your own questions here: `/ram model NAME`, or `/ram model default` to go back."),
        ]
        if is_admin:
            paragraphs.append(for_admins)
            if error := self._host.models.error:
                paragraphs.append(_("⚠️ The last good settings hold, because {error}", error=error))
        return "\n\n".join(paragraphs)

    async def choose_own(self, place: Place, text: str) -> str:
        name = await self._allowed_model(text, (await self._choices(place)).for_person)
        await self._host.db.write(_put_own, place, name)
        return _("Your questions here now go to `{name}`. `/ram model default` undoes that.", name=name)

    async def reset_own(self, place: Place) -> str:
        await self._host.db.write(_put_own, place, None)
        return _("Your questions here go to `{name}`.", name=(await self._choices(place)).model)

    async def choose_for_channel(self, place: Place, text: str) -> str:
        name = await self._allowed_model(text, (await self._choices(place)).for_channel, is_for_channel=True)
        await self._put_channel(place, name)
        return _(
            "This channel now uses `{name}`, and people can choose only models of the same "
            "provider. `/ram model channel default` undoes that.",
            name=name,
        )

    async def reset_channel(self, place: Place) -> str:
        await self._put_channel(place, None)
        choices = await self._choices(replace(place, state={}))
        return _("This channel now uses `{name}`.", name=choices.model)

    async def _put_channel(self, place: Place, name: str | None) -> None:
        await self._host.db.write(state.put, state.channel(place.channel), CHANNEL_MODEL, name)
        log.info("channel's model changed", channel=place.channel, model=name, user=place.user)

    async def _choices(self, place: Place) -> Choices:
        """The planners before this one say what the place's agent has set."""
        run, agent = Run(0, place, ""), Plan(self._host.config.get().context)
        for planner in takewhile(lambda each: each != self.plan, self._host.planners_for(run.audience)):
            await planner(run, agent)
        return choices_at(place, agent, self._host.models.catalog)

    async def _allowed_model(self, text: str, allowed: list[str], *, is_for_channel: bool = False) -> str:
        """The allowed model that a person means. Raises a Refusal that says why there is none."""
        models = self._host.models
        name = _find(text, list(models.catalog.models), allowed)
        if name not in allowed:
            selectable = models.catalog.selectable(name)
            if selectable == "nobody":
                reason = _("That name fits none of the models on offer, or more than one.")
            elif selectable == "admins" and not is_for_channel:
                reason = _("Only an admin can choose that model, and only for a whole channel.")
            else:
                reason = _("That model has another provider, which must not receive what is said here.")
            offer = _("You can choose: {names}.", names=_(", ").join(f"`{name}`" for name in allowed))
            raise Refusal(f"{reason} {offer}" if allowed else reason)
        if any(budget.cost is not None for _scope, budget in self._host.config.get().budgets):
            await models.wait_for_prices()
            if not models.get(name).has_price:
                raise Refusal(
                    _(
                        "A daily cost budget is set, but `{name}` or its fallback has no known price. An "
                        'admin can give it a "price" in models.json, or cap tokens instead.',
                        name=name,
                    )
                )
        return name


def _find(text: str, known: list[str], allowed: list[str]) -> str:
    """The model with this name in any letter case, or the only allowed one whose name contains it."""
    if text in known:
        return text
    wanted = text.casefold().strip("<> ").rstrip(".!")
    found = [name for name in known if name.casefold() == wanted]
    found = found or [name for name in allowed if wanted and wanted in name.casefold()]
    return found[0] if len(found) == 1 else ""


def _answering(place: Place, choices: Choices) -> str:
    if place.state.get(DEEP) and choices.deep:
        return choices.deep
    return str(own) if (own := place.state.get(OWN_MODEL)) in choices.for_person else choices.model


def _put_own(conn: Connection, place: Place, name: str | None) -> None:
    """Deep mode ends too, because it would hide the choice."""
    scope = state.person_in(place.user, place.channel)
    state.put(conn, scope, OWN_MODEL, name)
    state.put(conn, scope, DEEP, None)


async def install(host: Host) -> None:
    choice = ModelChoice(host)
    host.add_planner(choice.plan, for_public=True)
    host.commands += [
        Command(N_("model"), N_("Show the models that you can choose here"), choice.show),
        Command(
            N_("model <name>"), N_("Use this model for your questions in this channel"), choice.choose_own
        ),
        Command(N_("model default"), N_("Go back to this channel's model"), choice.reset_own),
        Command(
            N_("model channel <name>"),
            N_("Use this model in this channel"),
            choice.choose_for_channel,
            admin=True,
        ),
        Command(N_("model channel default"), N_("Undo `model channel`"), choice.reset_channel, admin=True),
    ]
