"""`/ram watches`."""

from zoneinfo import ZoneInfo

from ram import clock
from ram.automations import AutomationCommands, local
from ram.features.watches.matching import in_words
from ram.features.watches.queries import Watch
from ram.host import Command
from ram.i18n import N_, _


class WatchCommands(AutomationCommands[Watch]):
    how_to_change = N_("`/ram watches pause <number>`, and likewise `resume` and `delete`.")

    def all(self) -> list[Command]:
        return [
            Command(N_("watches"), N_("List the watches here; in a DM, all of yours"), self._list),
            Command(N_("watches pause <number>"), N_("Pause a watch"), self._pause),
            Command(N_("watches resume <number>"), N_("Resume a watch"), self._resume),
            Command(N_("watches delete <number>"), N_("Delete a watch"), self._delete),
        ]

    def _facts(self, row: Watch, zone: ZoneInfo, is_hidden: bool) -> list[str]:
        facts = [] if is_hidden else [_("On {event}", event=in_words(row.fires_on, row.words, row.emoji))]
        if row.folded:
            facts.append(_("repeats folded: {folded:,}", folded=row.folded))
        if row.skipped:
            time = local(row.skipped_at, zone)
            facts.append(
                _("skipped past a limit: {skipped:,}, last on {time}", skipped=row.skipped, time=time)
            )
        return facts

    def _resumed(self, row: Watch, zone: ZoneInfo) -> tuple[dict[str, float], str]:
        since = clock.now() if row.status == "paused" else row.active_since
        return {"active_since": since}, _("It looks into new messages, but not those from its pause.")
