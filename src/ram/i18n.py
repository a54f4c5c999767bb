"""Translates the texts that people read in Slack. The catalogues are the gettext files in `locales`.

The current language is a context variable, so it reaches every task and `db.write` that is started under it.
"""

import gettext
import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path

ENGLISH = "en"
TRANSLATED = ("zh",)  # Each of these has a catalogue. Any other language gets English.
CATALOGUES = Path(__file__).with_name("locales")
_FOR_MODEL = "model"  # This is English, whatever `config.json` says.

_language = ContextVar("language", default=ENGLISH)
_settings: list[Callable[[], str]] = [lambda: "auto"]


class Translated(str):
    """A text in the current language that keeps its English original, for the model and the log."""

    english: str

    def __str__(self) -> str:
        return self  # Because of this, `str(error)` keeps the original too.


def _(message: str, /, **values: object) -> str:
    """Translate a whole sentence, and fill in its `{named}` placeholders."""
    return _filled(catalogue(current()).gettext(message), message, values)


def ngettext(singular: str, plural: str, n: int, /, **values: object) -> str:
    """Translate a sentence that depends on a number, which fills the placeholder `{n}`."""
    translation = catalogue(current()).ngettext(singular, plural, n)
    return _filled(translation, singular if n == 1 else plural, {"n": n, **values})


def N_(message: str, /) -> str:
    """Mark a constant for the catalogue. `_(constant)` translates it where it is shown."""
    return message


def english(text: object) -> str:
    """The English original of a text from `_`, or of an error that was raised with one."""
    text = str(text)
    return text.english if isinstance(text, Translated) else text


def join(separator: str, texts: Sequence[object]) -> str:
    """Join texts or errors, and keep the English original of the whole."""
    return translated(separator.join(map(str, texts)), separator.join(map(english, texts)))


def current() -> str:
    """The language in which texts are written now: "en", or one of TRANSLATED."""
    language = _language.get()
    if language != _FOR_MODEL and (setting := _settings[-1]()) != "auto":
        return setting
    return language if language in TRANSLATED else ENGLISH


def set_language(language: str) -> None:
    """Speak this language for the rest of the current task or `db.write`."""
    _language.set(language)


@contextmanager
def speaking(language: str) -> Iterator[None]:
    """Speak this language inside the block. A language that `config.json` sets wins over it."""
    token = _language.set(language)
    try:
        yield
    finally:
        _language.reset(token)


@contextmanager
def in_english() -> Iterator[None]:
    """Use this around code that words things for people, when the model will read the result."""
    with speaking(_FOR_MODEL):
        yield


@contextmanager
def configured_by(setting: Callable[[], str]) -> Iterator[None]:
    """Obey the `language` of `config.json`, in every task and thread, for as long as Ram runs."""
    _settings.append(setting)
    try:
        yield
    finally:
        _settings.remove(setting)


@cache
def catalogue(language: str) -> gettext.NullTranslations:
    """Compile a catalogue in memory when it is first needed, so that no compiled file can be stale."""
    if language not in TRANSLATED:
        return gettext.NullTranslations()
    import polib

    compiled = polib.pofile(str(CATALOGUES / f"{language}.po"), encoding="utf-8").to_binary()
    return gettext.GNUTranslations(io.BytesIO(compiled))


def _filled(translation: str, original: str, values: dict[str, object]) -> str:
    if current() == ENGLISH:
        return original.format_map(values)
    originals = {name: english(v) if isinstance(v, str | Exception) else v for name, v in values.items()}
    return translated(translation.format_map(values), original.format_map(originals))


def translated(translation: str, original: str) -> str:
    """Pair a text with its English original again, after both were stored or changed."""
    text = Translated(translation)
    text.english = original
    return text
