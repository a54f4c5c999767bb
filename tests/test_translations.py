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
    checked, wrong = 0, []
    for path in translations.sources():
        for call in ast.walk(ast.parse(path.read_text())):
            if not (isinstance(call, ast.Call) and getattr(call.func, "id", "") in translations.KEYWORDS):
                continue
            text, given = call.args[0], {keyword.arg for keyword in call.keywords}
            if isinstance(text, ast.JoinedStr | ast.BinOp):
                wrong.append(f"{path}:{call.lineno}")
            elif isinstance(text, ast.Constant) and call.func.id != "N_" and None not in given:
                checked += 1
                text, given = (call.args[1], given | {"n"}) if call.func.id == "ngettext" else (text, given)
                if {name for name, _spec in translations.placeholders(text.value)} - given:
                    wrong.append(f"{path}:{call.lineno}")
    assert checked and not wrong
