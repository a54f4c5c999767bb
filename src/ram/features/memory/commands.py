"""`/ram memory`."""

from ram.agent.run import Place
from ram.features.memory import queries
from ram.features.memory.recall import lines, matching_memories
from ram.host import Command, Host, Person, Refusal, row_number

LISTED = 30


def owns_place(place: Place, person: Person) -> bool:
    return place.kind == "im" or person.admin


async def check_owns_place(host: Host, place: Place, action: str) -> None:
    """Raise Refusal unless the person is in their own DM or is an admin."""
    if not owns_place(place, await host.team.person(place.user)):
        raise Refusal(f"Only an admin can {action}. Ask one of them.")


def commands(host: Host) -> list[Command]:
    async def show(place: Place) -> str:
        rows = await host.db.read(queries.first, place.channel, LISTED)
        if not rows:
            return "I remember nothing here yet. Tell me “remember that …”, and I will."
        total = await host.db.read(queries.count, place.channel)
        more = " `/ram memory search <words>` finds the others." if total > len(rows) else ""
        heading = f"**What I remember here** ({len(rows)} of {total:,})"
        return f"{heading}\n{lines(rows)}\n\n`/ram memory forget <number>` drops one.{more}"

    async def search(place: Place, words: str) -> str:
        rows = await host.db.read_in_thread(matching_memories, place.channel, words)
        return lines(rows) or "No memory here has those words. `/ram memory` lists the newest."

    async def forget_all(place: Place) -> str:
        await check_owns_place(host, place, "clear a channel's memory")
        return f"Forgotten: all {await host.db.write(queries.forget, place.channel):,} memories here."

    async def forget(place: Place, number: str) -> str:
        if not await host.db.write(queries.forget, place.channel, row_number(number)):
            raise Refusal("There is no memory with that number here. `/ram memory` lists them.")
        return "Forgotten."

    return [
        Command("memory", "List what I remember here", show),
        Command("memory search <words...>", "Find memories", search),
        Command("memory forget <number>", "Forget one memory", forget),
        Command("memory forget all", "Forget them all", forget_all, offered=owns_place),
    ]
