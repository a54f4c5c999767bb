"""The demo's job on a table: total it in the sandbox, draw a chart and post it."""

import re
import shlex
from pathlib import Path

from ram.i18n import _
from ram.playground.demo.replies import DemoCall, fenced, reply

ASKED = re.compile(r"\bchart|\btotals?\b|图表|画图|汇总", re.IGNORECASE)
# These three read what Ram tells a model about an attachment.
TABLE_FILE = re.compile(r"; at (/[^;\n]+?\.(?:xls[xm]?|ods|[ct]sv))[;\]]", re.IGNORECASE)
HEADER_ROW = re.compile(r"rows below row (\d+):")
CSV_FORMAT = re.compile(r"\nText in (\S+), separated by (commas|tabs|semicolons|vertical bars)")
SEPARATORS = {"commas": ",", "tabs": "\t", "semicolons": ";", "vertical bars": "|"}
SAMPLE = "sample-orders.xlsx"
TOTALS = re.compile(r"^([\d,]+) rows, with a total of (\S+)\.\n+(.*\|)$", re.DOTALL | re.MULTILINE)
SUCCESS = re.compile(r"^(Wrote|Posted) ", re.MULTILINE)


def is_asked(question: str) -> bool:
    return bool(ASKED.search(question) or TABLE_FILE.search(question))


def respond(questions: list[str], results: list[str]) -> str | DemoCall:
    """Takes the latest attached table, or else makes a sample. `results` are those of the calls so far."""
    if results and not (TOTALS.search(results[-1]) or SUCCESS.search(results[-1])):
        return reply(
            _("My script could not finish, and I have no other. A real model would read this and try again:"),
            fenced(results[-1]),
            _("If a Python module is missing, install Ram with the extra `data`."),
        )
    searched = questions[-1:] if re.search("sample|示例", questions[-1]) else questions
    files = [found for text in searched for found in TABLE_FILE.finditer(text)]
    if files:
        path, view = files[-1][1], files[-1].string[files[-1].end() :].partition("[End of file]")[0]
        calls = [_total(path, view)]
    else:
        path, make = SAMPLE, DemoCall("bash", {"command": _script("make_workbook")})
        calls = [make, DemoCall("upload_file", {"path": SAMPLE}), _total(SAMPLE, "")]
    calls.append(DemoCall("upload_file", {"path": "totals.png"}))
    if len(results) < len(calls):
        return calls[len(results)]
    rows, total, table = TOTALS.findall(results[-2])[0]
    return reply(
        _("I computed this from `{file}` with pandas, in the sandbox.", file=Path(path).name),
        _("{rows} rows, with a total of {total}.", rows=rows, total=total),
        table,
        _("Attach a workbook or a CSV file of your own, and I total that."),
    )


def _total(path: str, view: str) -> DemoCall:
    header, csv = HEADER_ROW.search(view), CSV_FORMAT.search(view)
    arguments = [path, header[1] if header else "1", *((csv[1], SEPARATORS[csv[2]]) if csv else ("", ""))]
    arguments += [_("(empty)"), _("{count} others", count="{}")]
    return DemoCall("bash", {"command": _script("total").replace("$arguments", shlex.join(arguments))})


def _script(name: str) -> str:
    return Path(__file__).with_name(f"{name}.sh").read_text(encoding="utf-8")
