"""Updates the catalogues in src/ram/locales from the texts that are marked in the source.

    .venv/bin/python scripts/translations.py [OTHER.po ...]

It adds new texts, drops unused ones, and lists what is left to translate. Other files fill in what is
missing, such as both sides of a merge. Entries are sorted and have no line numbers, so few merges conflict.
"""

import ast
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from string import Formatter

from babel.messages import Catalog, Message
from babel.messages.pofile import read_po, write_po

ROOT = Path(__file__).resolve().parents[1]
SOURCE = ROOT / "src/ram"
KEYWORDS = ("_", "N_", "ngettext")
HEADER = "# Ram's texts in Slack. `scripts/translations.py` updates this file."


def read(path: Path) -> Catalog:
    with path.open("rb") as file:
        return read_po(file, abort_invalid=True)


def marks() -> Iterator[tuple[Path, ast.Call]]:
    """Each call that marks a text. Babel's extractor misses those inside an f-string before Python 3.12."""
    for path in sorted([*SOURCE.rglob("*.py"), *ROOT.glob("management/ram_management/*.py")]):
        if "ram.i18n import" in (source := path.read_text(encoding="utf-8")):
            for node in ast.walk(ast.parse(source)):
                if isinstance(node, ast.Call) and getattr(node.func, "id", "") in KEYWORDS:
                    yield path, node


def texts_of(call: ast.Call) -> tuple[str, ...]:
    """The text that a call marks, and its plural. There is none if the call translates a constant."""
    return tuple(str(text.value) for text in call.args[:2] if isinstance(text, ast.Constant))


def marked_texts() -> Catalog:
    found = Catalog()
    for _path, call in marks():
        if texts := texts_of(call):
            found.add(texts if len(texts) > 1 else texts[0])
    return found


def forms(text: object) -> list[str]:
    """A text's plural forms, or the text alone."""
    return list(text) if isinstance(text, list | tuple) else [str(text or "")]


def placeholders(text: str) -> set[tuple[str, str | None]]:
    return {(name, spec) for _, name, spec, _ in Formatter().parse(text) if name is not None}


def problems(catalogue: Catalog, marked: Catalog) -> Iterator[str]:
    """What keeps a catalogue from being complete and right."""
    for text in catalogue.obsolete:
        yield f"obsolete: {text!r}"
    for message in catalogue:
        if message.id and message.id not in marked:
            yield f"obsolete: {message.id!r}"
    for wanted in marked:
        if wanted.id and (problem := _problem(wanted, catalogue.get(wanted.id))):
            yield f"{problem}: {wanted.id!r}"


def _problem(wanted: Message, found: Message | None) -> str | None:
    if found is None or forms(found.id) != forms(wanted.id) or not all(forms(found.string)):
        return "missing"
    if found.fuzzy:
        return "fuzzy"
    original, translations = forms(wanted.id)[-1], forms(found.string)
    if placeholders(translations[-1]) != placeholders(original):
        return "placeholders differ"
    is_usage = re.fullmatch(r"[a-z]+( [a-z]+| <[^>]+>| \[[^]]+\])+", original)
    if is_usage and re.findall("[<[]", original) != re.findall("[<[]", translations[-1]):
        return "arguments differ"
    return None


def update(path: Path, marked: Catalog, others: list[Catalog]) -> Catalog:
    old = read(path)
    new = Catalog(old.locale, header_comment=HEADER, fuzzy=False)
    for wanted in marked:
        if wanted.id:
            known = (source.get(wanted.id) for source in (old, *others))
            best = next((message for message in known if message and all(forms(message.string))), None)
            added = new.add(wanted.id, best.string if best else None)
            added.flags = {"fuzzy"} if best and best.fuzzy else set()
    # Babel's own header has the time of day, which would conflict in every merge.
    header = {"Language": old.locale_identifier, "Plural-Forms": old.plural_forms}
    header["Content-Type"] = "text/plain; charset=utf-8"
    lines = "".join(f'"{name}: {value}\\n"\n' for name, value in header.items())
    with path.open("wb") as file:
        file.write(f'{HEADER}\nmsgid ""\nmsgstr ""\n{lines}\n'.encode())
        write_po(file, new, width=0, omit_header=True, no_location=True, sort_output=True)
    return new


if __name__ == "__main__":
    texts, others = marked_texts(), [read(Path(name)) for name in sys.argv[1:]]
    for po in sorted((SOURCE / "locales").glob("*.po")):
        for line in problems(update(po, texts, others), texts):
            print(f"{po.name}: {line}")
