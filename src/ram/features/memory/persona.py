"""Standing instructions, as text files: `persona.md` for everywhere, `channels/<id>.md` for one place."""

import asyncio
from pathlib import Path

from ram.agent.run import Place, Run
from ram.config.files import ConfigError, WatchedFile, is_absent, read_text, watch_folder
from ram.features.memory.commands import check_owns_place, owns_place
from ram.host import Command, Host, Plan, Refusal
from ram.i18n import N_, _
from ram.secrets import clean

MAX_LENGTH = 20_000


def read_instructions(path: Path) -> str:
    """Read a file of instructions.

    An empty file is an error, because an editor may be in the middle of saving it. Only an absent file
    means that there are no instructions.
    """
    if is_absent(path):
        return ""
    if not (text := read_text(path).strip()):
        raise ConfigError(f"{path} is empty. Write the text again, or delete the file.")
    if len(text) > MAX_LENGTH:
        raise ConfigError(f"{path} has over {MAX_LENGTH:,} characters. Move the details into a skill.")
    return clean(text)


class Persona:
    """Adds the persona and a channel's instructions to runs, and has the commands that edit them."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._persona = WatchedFile(host.settings.ram_home / "persona.md", read_instructions, fallback="")
        self._channels = watch_folder(
            host.settings.ram_home / "channels", ".md", read_instructions, fallback=""
        )
        self._indexed: tuple[object, dict[str, WatchedFile[str]]] = None, {}

    async def add_persona(self, run: Run, plan: Plan) -> None:
        if text := self._persona.get():
            plan.instructions.append(text)

    async def add_channel_instructions(self, run: Run, plan: Plan) -> None:
        if (file := self._file(run.place)) and (text := file.get()):
            plan.instructions.append(self._host.prompts.render("channel_instructions", text=text))

    async def status(self, place: Place) -> str:
        return " ".join(filter(None, map(_problem, (self._persona, self._file(place)))))

    def commands(self) -> list[Command]:
        return [
            Command(N_("persona"), N_("Show how I behave everywhere"), self._show_persona),
            Command(N_("persona set <text...>"), N_("Replace the persona"), self._set_persona, admin=True),
            Command(N_("persona clear"), N_("Remove the persona"), self._set_persona, admin=True),
            Command(N_("instructions"), N_("Show my instructions for this channel"), self._show_instructions),
            Command(
                N_("instructions set <text...>"),
                N_("Replace them"),
                self._set_instructions,
                offered=owns_place,
            ),
            Command(N_("instructions clear"), N_("Remove them"), self._set_instructions, offered=owns_place),
        ]

    def _file(self, place: Place) -> WatchedFile[str] | None:
        if (files := self._channels.get()) is not self._indexed[0]:
            self._indexed = files, {file.path.stem.upper(): file for file in files}
        return self._indexed[1].get(place.channel)

    async def _show_persona(self, _place: Place) -> str:
        return _shown(self._persona) or _("There is no persona. `/ram persona set <text>` gives me one.")

    async def _show_instructions(self, place: Place) -> str:
        return _shown(self._file(place)) or _(
            "There are none here. `/ram instructions set <text>` adds some."
        )

    async def _set_persona(self, _place: Place, text: str = "") -> str:
        return await asyncio.to_thread(_save, self._persona.path, text)

    async def _set_instructions(self, place: Place, text: str = "") -> str:
        refusal = _("Only an admin can change a channel's instructions. Ask one of them.")
        await check_owns_place(self._host, place, refusal)
        file = self._file(place)
        path = file.path if file else self._channels.path / f"{place.channel}.md"
        return await asyncio.to_thread(_save, path, text)


def _problem(file: WatchedFile[str] | None) -> str:
    text = file.get() if file else ""  # This reads the file again, which updates its error.
    if not (file and file.error):
        return ""
    if text:
        return _("The last good instructions hold: {error}", error=file.error)
    return _("Instructions not in use: {error}", error=file.error)


def _shown(file: WatchedFile[str] | None) -> str:
    return "\n\n".join(filter(None, (_problem(file), file.get()))) if file else ""


def _save(path: Path, text: str) -> str:
    if not text:
        path.unlink(missing_ok=True)
        return _("Removed.")
    if len(text) > MAX_LENGTH:
        raise Refusal(
            _("That has over {limit:,} characters. Move the details into a skill.", limit=MAX_LENGTH)
        )
    path.parent.mkdir(exist_ok=True)
    draft = path.with_name(f".{path.name}")  # It is renamed at the end, so no run reads half a file.
    draft.write_text(f"{clean(text)}\n", encoding="utf-8")
    draft.replace(path)
    return _("Saved. It applies from the next message on.")
