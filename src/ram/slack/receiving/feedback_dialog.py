"""The dialog in which a person may explain a thumbs down. Its key is the run's id."""

from functools import partial

from ram.agent.dialogs import Dialog, DialogHandler, TextField, Values
from ram.agent.run import Place
from ram.host import Host, Refusal
from ram.i18n import N_, _
from ram.secrets import clean
from ram.store import feedback
from ram.store.database import Database

DIALOG = "feedback"
MAX_CHARACTERS = 3000  # This is also the most that a field in Slack holds.
THANKS = N_("Thank you. Your feedback is saved.")


def install(host: Host) -> None:
    host.dialogs[DIALOG] = DialogHandler(partial(_open, host.db), partial(_submit, host.db))


async def _open(db: Database, place: Place, run_id: str) -> Dialog:
    comment, correction = await db.read(feedback.explanation, int(run_id), place.user)
    field = partial(TextField, multiline=True, optional=True)
    return Dialog(
        _("Feedback"),
        _(
            "Your 👎 is saved. If you like, say more. It is not posted in Slack: the people who run"
            " Ram read it, and may give it to a model that compares answers."
        ),
        [
            field("comment", _("What was wrong?"), value=comment),
            field("correction", _("What should the answer have been?"), value=correction),
        ],
    )


async def _submit(db: Database, place: Place, run_id: str, values: Values) -> str:
    texts = feedback.Explanation(**{name: clean("".join(given)).strip() for name, given in values.items()})
    if max(map(len, texts)) > MAX_CHARACTERS:
        raise Refusal(
            _(
                "Each field takes at most {max_characters} characters. Shorten your text.",
                max_characters=MAX_CHARACTERS,
            )
        )
    if not await db.write(feedback.explain, int(run_id), place.user, texts):
        raise Refusal(_("Your 👎 on this answer is no longer on record. Copy your text, and press 👎 again."))
    return _("Thank you. Your feedback is saved. To get a new answer now, reply to me in the thread.")
