"""Private dialogs, which a button or a command opens. `ram.slack.receiving.dialogs` shows them in Slack."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from ram.agent.run import Place

QUOTE = "quote"
Values = Mapping[str, list[str]]  # by field: its text as one item, or the chosen options; [] if left empty


@dataclass(frozen=True)
class TextField:
    name: str
    label: str
    hint: str = ""
    multiline: bool = False
    optional: bool = False
    value: str = ""  # what the field holds when the dialog opens
    has_focus: bool = False


@dataclass(frozen=True)
class Checkboxes:
    name: str
    label: str
    options: Mapping[str, str]  # labels by value; a value has at most 150 characters
    checked: Collection[str] = ()


@dataclass(frozen=True)
class Dialog:
    title: str  # Slack shows 24 characters.
    text: str = ""  # Markdown
    fields: Sequence[TextField | Checkboxes] = ()  # Without fields, the dialog can only be closed.
    submit: str = ""  # the button's label, if it is not "Submit"
    link: tuple[str, str] | None = None  # the label and the URL of a button under the text
    quote: str = ""  # This plain text is shown last, and comes back among the values, as QUOTE.


@dataclass(frozen=True)
class OpenDialog:
    """A request to open the dialog `host.dialogs[name]`. A command returns one, or a button carries one."""

    name: str
    key: str  # This tells the handler what the dialog is about. Everyone who sees the button can read it.
    label: str  # This is the button's label.


@dataclass(frozen=True)
class DialogHandler:
    """Builds a dialog and takes its submission. Both functions receive the place and the key.

    Ram has already checked that it answers this person in this place. Any further right must be checked in
    both functions, because anyone can press a button. A `Refusal` is shown in the dialog.
    """

    open: Callable[[Place, str], Awaitable[Dialog]] | None  # None if only a shortcut shows it.
    # This returns Markdown to show, "" to close the dialog, or another dialog to go on with.
    submit: Callable[[Place, str, Values], Awaitable[str | OpenDialog]]
