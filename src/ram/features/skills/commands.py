"""`/ram skills`."""

import re
from pathlib import Path

from ram.agent.run import Place
from ram.agent.truncation import truncate_middle
from ram.features.skills.installer import install_skills, update_skills
from ram.features.skills.registry import PROJECT_FOLDER, SkillRegistry
from ram.host import Command, Host, Refusal
from ram.i18n import N_, _
from ram.store import state

TRUSTED = "skills_project"  # in a channel's state: the checkout whose skills an admin has enabled
SHOWN = 6000


def trusted_project(host: Host, place: Place) -> Path | None:
    """The bound checkout, if an admin has enabled its skills.

    The approval names one checkout, so it does not apply to the next project that is bound.
    """
    trusted = place.state.get(TRUSTED)
    project = host.bound_checkout(place) if trusted else None
    return Path(project.path) if project and project.path == trusted else None


def commands(host: Host, registry: SkillRegistry) -> list[Command]:
    async def listing(place: Place) -> str:
        return await registry.listing(host.db, trusted_project(host, place))

    async def rescan(place: Place) -> str:
        return await registry.listing(host.db, trusted_project(host, place), rescan=True)

    async def show(place: Place, name: str) -> str:
        text = truncate_middle(await registry.show(name, trusted_project(host, place)), SHOWN)
        fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
        return f"{fence}\n{text.strip()}\n{fence}"

    async def enable(place: Place, name: str) -> str:
        return await registry.switch(host.db, name, trusted_project(host, place), on=True)

    async def disable(place: Place, name: str) -> str:
        return await registry.switch(host.db, name, trusted_project(host, place), on=False)

    async def remove(place: Place, name: str) -> str:
        return await registry.remove(host.db, name, trusted_project(host, place))

    async def install(_place: Place, source: str, subfolder: str = "") -> str:
        return await install_skills(registry.installed, source, subfolder)

    async def update(_place: Place, name: str = "") -> str:
        return await update_skills(registry.installed, name)

    async def trust(place: Place) -> str:
        if not (project := host.bound_checkout(place)):
            raise Refusal(_("No project is bound to this channel. `/ram bind <URL>` binds one."))
        await host.db.write(state.put, state.channel(place.channel), TRUSTED, project.path)
        listed = await registry.listing(host.db, Path(project.path))
        text = _(
            "The skills in {project}'s `{folder}` are on in this channel.",
            project=project.name,
            folder=PROJECT_FOLDER,
        )
        return f"{text}\n\n{listed}"

    async def distrust(place: Place) -> str:
        await host.db.write(state.put, state.channel(place.channel), TRUSTED, None)
        return _("The project's skills are off in this channel.")

    return [
        Command(N_("skills"), N_("List the skills"), listing),
        Command(N_("skills list"), N_("The same"), listing),
        Command(N_("skills show <name>"), N_("Show a skill's instructions"), show),
        Command(
            N_("skills install <source> [subfolder]"),
            N_("Install from a git URL or a path"),
            install,
            admin=True,
        ),
        Command(N_("skills update [name]"), N_("Update from where they were installed"), update, admin=True),
        Command(N_("skills enable <name>"), N_("Offer a skill again"), enable, admin=True),
        Command(N_("skills disable <name>"), N_("Stop offering a skill"), disable, admin=True),
        Command(N_("skills remove <name>"), N_("Delete an installed skill"), remove, admin=True),
        Command(N_("skills rescan"), N_("Read the skills' folders again"), rescan, admin=True),
        Command(N_("skills project on"), N_("Use the bound project's skills here"), trust, admin=True),
        Command(N_("skills project off"), N_("Stop using them"), distrust, admin=True),
    ]
