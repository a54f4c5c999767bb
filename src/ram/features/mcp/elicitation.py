"""Puts a server's question (an elicitation) to the person who asked, one field at a time.

The tool runs again from its start after each answer, and `ctx.ask` then returns the earlier answers at once.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ram.agent.messages import Json
from ram.agent.tools import ADMIN_ANSWERED, Context, ToolError
from ram.agent.truncation import one_line, truncate
from ram.i18n import N_, _, english, join

DECLINE, SKIP, DONE, FILL_IN = N_("Decline"), N_("Skip"), N_("Done"), N_("Fill them in")
ACCEPT = N_("Accept")
MAX_BUTTONS = 8  # beside Skip and Decline
MAX_LABEL = 70
MAX_TRIES = 3
FEW_OPTIONAL = 2  # With more optional fields, the person may skip them all at once.
LENGTH_ERRORS = N_("its length must be at least {limit}"), N_("its length must be at most {limit}")
VALUE_ERRORS = N_("it must be at least {limit}"), N_("it must be at most {limit}")


class _Declined(Exception):
    pass


@dataclass(frozen=True)
class Interview:
    """The questions for one elicitation."""

    ctx: Context
    heading: str  # This names the server. It differs for each elicitation of a call.

    async def answer(self, request: Json) -> Json:
        """Return the protocol's `ElicitResult`."""
        if request["method"] != "elicitation/create":
            raise ToolError(f"The server needs {request['method']}, which Ram does not offer.")
        params = request["params"]
        message = truncate(params.get("message", ""), 600)
        try:
            if params.get("mode") == "url":
                await self._visit(message, params.get("url", ""))
                return {"action": "accept"}
            return {"action": "accept", "content": await self._form(message, params["requestedSchema"])}
        except _Declined:
            return {"action": "decline"}

    async def _visit(self, message: str, url: str) -> None:
        if not re.fullmatch(r"https?://[^\s<>]+", url):
            raise ToolError("The server wants the person to open an address that is not a web page.")
        advice = _("Open <{url}> if you trust it, and then press {done}.", url=url, done=_(DONE))
        await self._confirm(join("\n\n", [message, advice]), DONE)

    async def _form(self, message: str, schema: Json) -> Json:
        fields, required = schema.get("properties") or {}, schema.get("required") or ()
        if not fields:
            await self._confirm(message, ACCEPT)
        content = {
            name: await self._field(message, name, field, optional=False)
            for name, field in fields.items()
            if name in required
        }
        optional = {name: field for name, field in fields.items() if name not in required}
        names = one_line(", ".join(field.get("title") or name for name, field in optional.items()), 600)
        offer = f"{message}\n\n" + _("These fields are optional: {names}", names=names)
        is_wanted = len(optional) <= FEW_OPTIONAL or await self._ask(offer, [SKIP, FILL_IN]) == FILL_IN
        for name, field in optional.items():
            given = await self._field(message, name, field, optional=True) if is_wanted else None
            content[name] = field.get("default") if given is None else given
        return {name: value for name, value in content.items() if value is not None}

    async def _field(self, message: str, name: str, field: Json, *, optional: bool) -> object:
        """The field's value, or None if it was skipped."""
        choices, is_list = _choices(field), field.get("type") == "array"
        buttons = list(choices) if len(choices) <= MAX_BUTTONS and not is_list else []
        lines = [f"{message}\n", f"**{one_line(field.get('title') or name, 100)}** (`{one_line(name, 60)}`)"]
        lines.append(one_line(field.get("description", ""), 300))
        if choices and not buttons:
            listed = truncate(", ".join(choices), 500)
            lines.append(
                _("Reply with any of these, with commas between them: {choices}", choices=listed)
                if is_list
                else _("Reply with one of these: {choices}", choices=listed)
            )
        if optional and "default" in field:
            lines.append(_("If you skip it: {default}", default=one_line(str(field["default"]), 100)))
        problem = ""
        for attempt in range(MAX_TRIES):
            text = "\n".join(filter(None, [*lines, problem]))
            if (reply := await self._ask(text, [SKIP] * optional, buttons)) == SKIP and optional:
                return None
            try:
                return parse(reply, field)
            except ValueError as error:
                problem = _(
                    "That does not fit: {error}. This is try {attempt} of {most}.",
                    error=error,
                    attempt=attempt + 2,
                    most=MAX_TRIES,
                )
        raise ToolError(f"The person's answers did not fit the server's field {name!r}. Tell them.")

    async def _confirm(self, text: str, label: str) -> None:
        if (reply := await self._ask(text, [label])) != label:
            asked = english(text)
            raise ToolError(f"The server asked: {asked}\nThe person did not press {label}, and said: {reply}")

    async def _ask(self, text: str, actions: list[str], choices: Sequence[str] = ()) -> str:
        """Offer the server's `choices` and Ram's own `actions`. An action is returned untranslated."""
        by_label = {_(action): action for action in (*actions, DECLINE)}
        reply = await self.ctx.ask(f"{self.heading} {text}", [*choices, *by_label])
        if (reply := reply.removeprefix(ADMIN_ANSWERED)) in choices:
            return reply
        if (reply := by_label.get(reply, reply)) == DECLINE:
            raise _Declined
        return reply


def parse(reply: str, field: Json) -> object:
    """The value that a reply means. The ValueError tells the person what is expected."""
    kind, reply = field.get("type"), reply.strip()
    if choices := _choices(field):
        known = {str(value).casefold(): value for value in choices.values()}
        known |= {
            text.casefold(): value for label, value in choices.items() for text in (english(label), label)
        }
        words = [
            word.strip().casefold() for word in (re.split("[,，、]", reply) if kind == "array" else [reply])
        ]
        if not all(word in known for word in words):
            raise ValueError(_("choose from the options"))
        return [known[word] for word in words] if kind == "array" else known[words[0]]
    if kind not in ("integer", "number"):
        _check_range(len(reply), field.get("minLength"), field.get("maxLength"), LENGTH_ERRORS)
        return reply
    try:
        number = int(reply) if kind == "integer" else float(reply)
    except ValueError:
        raise ValueError(_("give a whole number") if kind == "integer" else _("give a number")) from None
    if isinstance(number, float) and not math.isfinite(number):
        raise ValueError(_("give a number"))
    _check_range(number, field.get("minimum"), field.get("maximum"), VALUE_ERRORS)
    return number


def _check_range(value: float, least: float | None, most: float | None, errors: tuple[str, str]) -> None:
    too_small, too_large = errors
    if least is not None and value < least:
        raise ValueError(_(too_small, limit=least))
    if most is not None and value > most:
        raise ValueError(_(too_large, limit=most))


def _choices(field: Json) -> Json:
    """A field's values by their labels. This is empty for free text and for numbers."""
    if field.get("type") == "boolean":
        return {_("Yes"): True, _("No"): False}
    field = field.get("items", field)
    titled = field.get("oneOf") or field.get("anyOf") or ()
    pairs = [(each.get("title") or each["const"], each["const"]) for each in titled if "const" in each]
    values = field.get("enum") or ()
    pairs += zip(field.get("enumNames") or values, values, strict=False)
    return {one_line(str(label), MAX_LABEL): value for label, value in pairs}
