"""`/ram help`: a few things to ask that work here, and the commands that this person may use."""

from ram.agent.run import Place, Run
from ram.config import ConfigError
from ram.host import Command, Host, Refusal
from ram.i18n import N_, _
from ram.runs.commands import name_of
from ram.runs.planning import make_plan

EXPLAINED = ("status", "stop", "usage")  # The short help explains these, and only names the others.


class Help:
    def __init__(self, host: Host) -> None:
        self._host = host

    def commands(self) -> list[Command]:
        return [
            Command(N_("help"), N_("Show what you can ask me"), self.short),
            Command(N_("help all"), N_("Explain every command that you may use here"), self.full),
        ]

    async def short(self, place: Place) -> str:
        return f"{await self.how_to_ask(place)}\n\n{await self.main_commands(place)}"

    async def full(self, place: Place) -> str:
        intro = _("Commands work as `/ram status`, and in a thread as `@Ram status`.")
        return "\n".join((intro, "", *map(_line, await self._offered(place))))

    async def examples(self, place: Place) -> list[str]:
        """The features' examples whose tool a run would have here."""
        try:
            tools = {tool.name for tool in (await make_plan(self._host, Run(0, place, ""))).tools}
        except (Refusal, ConfigError):  # No run can start here, but the commands still help to find out why.
            return []
        return [_(each.text) for each in self._host.examples if each.tool in tools and each.works_in(place)]

    async def how_to_ask(self, place: Place, *, in_home: bool = False) -> str:
        intro = (
            _("**Write to me in your own words.**")
            if place.kind == "im" and not in_home
            else _("**Mention me, or send me a DM, in your own words.**")
        )
        if not (examples := await self.examples(place)):
            return intro
        return "\n".join((f"{intro} {_('For example:')}", *(f"- {example}" for example in examples)))

    async def main_commands(self, place: Place) -> str:
        offered = await self._offered(place)
        families: dict[str, list[str]] = {}
        for command in offered:
            families.setdefault(command.usage.split()[0], []).append(command.usage)
        # The shortest usage stands for its family, as "tasks" does for "tasks pause <number>".
        rest = (min(usages, key=len) for word, usages in families.items() if word not in (*EXPLAINED, "help"))
        others = _(", ").join(f"`{name_of(_(usage))}`" for usage in rest)
        return "\n".join(
            (
                _("**Commands**, such as `/ram status` or, in a thread, `@Ram status`:"),
                *(_line(command) for command in offered if command.usage in EXPLAINED),
                "- " + _("Also {others}. `/ram help all` explains them.", others=others),
            )
        )

    async def _offered(self, place: Place) -> list[Command]:
        person = await self._host.team.person(place.user)
        allowed = (command for command in self._host.commands if person.admin or not command.admin)
        return [command for command in allowed if command.offered(place, person)]


def _line(command: Command) -> str:
    return "- " + _("`{usage}`: {help}", usage=_(command.usage), help=_(command.help))
