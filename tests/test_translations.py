"""The catalogues are complete and right. `scripts/translations.py` updates them."""

import ast

import pytest
from babel.messages import Catalog

from ram.i18n import CATALOGUES, TRANSLATED
from scripts import translations


@pytest.mark.parametrize("language", TRANSLATED)
def test_every_marked_text_has_a_right_translation(language):
    catalogue = translations.read(CATALOGUES / f"{language}.po")
    problems = list(translations.problems(catalogue, translations.marked_texts()))
    assert not problems, "\n".join(("Run scripts/translations.py, and translate:", *problems))


@pytest.mark.parametrize(
    ("original", "entries", "problem"),
    [
        ("Run {id}", {}, "missing"),
        ("Run {id}", {"Run {id}": {"string": ""}}, "missing"),
        ("Run {id}", {"Run {id}": {"string": "运行 {id}", "flags": ["fuzzy"]}}, "fuzzy"),
        ("Run {id}", {"Run {id}": {"string": "运行 {id}"}, "Gone": {"string": "没了"}}, "obsolete"),
        ("Run {id}", {"Run {id}": {"string": "运行 {编号}"}}, "placeholders differ"),
        ("{n:,} runs", {"{n:,} runs": {"string": "{n} 次运行"}}, "placeholders differ"),
        ("tasks run <number>", {"tasks run <number>": {"string": "运行定时任务"}}, "arguments differ"),
    ],
)
def test_a_flawed_catalogue_is_found_out(original, entries, problem):
    marked, catalogue = Catalog(), Catalog("zh")
    marked.add(original)
    for text, entry in entries.items():
        catalogue.add(text, **entry)
    assert [found.partition(":")[0] for found in translations.problems(catalogue, marked)] == [problem]


def test_every_marked_text_is_a_literal_that_gets_its_values():
    """Extraction skips an f-string, and a missing value would fail only when the text is shown."""
    marks, wrong = list(translations.marks()), []
    for path, call in marks:
        given = {keyword.arg for keyword in call.keywords} | ({"n"} if call.func.id == "ngettext" else set())
        needed = {name for text in translations.texts_of(call) for name, _ in translations.placeholders(text)}
        lacks_values = call.func.id != "N_" and None not in given and needed - given
        if lacks_values or isinstance(call.args[0], ast.JoinedStr | ast.BinOp):
            wrong.append(f"{path}:{call.lineno}")
    assert marks and not wrong
