"""`/ram memory`."""

from ram.agent.run import Place
from ram.features.memory import queries
from ram.features.memory.recall import lines, matching_memories
from ram.host import Command, Host, Person, Refusal, row_number
from ram.i18n import N_, _

LISTED = 30


def owns_place(place: Place, person: Person) -> bool:
    return place.kind == "im" or person.admin


async def check_owns_place(host: Host, place: Place, refusal: str) -> None:
    """Raise the refusal unless the person is in their own DM or is an admin."""
    if not owns_place(place, await host.team.person(place.user)):
        raise Refusal(refusal)


def commands(host: Host) -> list[Command]:
    async def show(place: Place) -> str:
        rows = await host.db.read(queries.first, place.channel, LISTED)
        if not rows:
            return _("I remember nothing here yet. Tell me “remember that …”, and I will.")
        total = await host.db.read(queries.count, place.channel)
        heading = _("**What I remember here** ({shown} of {total:,})", shown=len(rows), total=total)
        hint = _("`/ram memory forget <number>` drops one.")
        if total > len(rows):
            hint += " " + _("`/ram memory search <words>` finds the others.")
        return f"{heading}\n{lines(rows)}\n\n{hint}"

    async def search(place: Place, words: str) -> str:
        rows = await host.db.read_in_thread(matching_memories, place.channel, words)
        return lines(rows) or _("No memory here has those words. `/ram memory` lists the newest.")

    async def forget_all(place: Place) -> str:
        await check_owns_place(host, place, _("Only an admin can clear a channel's memory. Ask one of them."))
        return _(
            "Forgotten: all {count:,} memories here.",
            count=await host.db.write(queries.forget, place.channel),
        )

    async def forget(place: Place, number: str) -> str:
        if not await host.db.write(queries.forget, place.channel, row_number(number)):
            raise Refusal(_("There is no memory with that number here. `/ram memory` lists them."))
        return _("Forgotten.")

    return [
        Command(N_("memory"), N_("List what I remember here"), show),
        Command(N_("memory search <words...>"), N_("Find memories"), search),
        Command(N_("memory forget <number>"), N_("Forget one memory"), forget),
        Command(N_("memory forget all"), N_("Forget them all"), forget_all, offered=owns_place),
    ]
