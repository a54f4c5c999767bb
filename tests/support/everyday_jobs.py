"""Four jobs on files, with the calls that a good model would make. `times` multiplies the usual size."""

import datetime
import gzip
import json
import random
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import docx
import xlsxwriter
from PIL import Image
from pypdf import PdfReader
from reportlab.pdfgen.canvas import Canvas

from ram.playground.slack.directory import CHANNEL, MEMBER
from tests.documents.samples import zipped
from tests.support.model import calls
from tests.support.slack import is_answer

FORM_SKILL = Path(__file__).with_name("pdf_form_skill")
PATIENCE = 180


@dataclass
class Job:
    size: str
    question: str
    files: dict[str, bytes]
    replies: list
    check: Callable  # of the tools' results, and the posted files by name

    async def run(self, ram, channel=CHANNEL):
        """A member asks in a new thread. Nobody is there to approve anything."""
        ram.model.script(*self.replies, "Done")
        files = [ram.slack.files.add(*each) for each in self.files.items()]
        sent = ram.slack.mention(self.question, user=MEMBER, channel=channel, files=files)
        await ram.slack.until(
            lambda: ram.rows("ask") or ram.rows("agent_run", status="failed") or _done(ram, sent), PATIENCE
        )
        assert _done(ram, sent), ram.slack.transcript()
        assert not ram.rows("tool_call", status="error"), ram.model.tool_results
        return {file["name"]: ram.slack.content(file) for m in ram.slack.replies(sent) for file in m.files}


def _done(ram, sent):
    return any(is_answer(message) for message in ram.slack.replies(sent))


def _python(script):
    return calls("bash", command=f"mkdir -p out && python3 - <<'EOF'\n{script.strip()}\nEOF")


READ_WITH_PANDAS = """
import pandas as pd
totals = pd.read_excel("销售 明细.xlsx", engine="calamine").groupby("地区")["金额"].sum()
"""
READ_BY_ROW = """
import collections, pandas as pd, python_calamine
book = python_calamine.load_workbook("销售 明细.xlsx")
rows = book.get_sheet_by_name("订单", load_merged_cells=False).iter_rows()
header, sums = next(rows), collections.Counter()
region, amount = header.index("地区"), header.index("金额")
for row in rows:
    sums[row[region]] += row[amount]
totals = pd.Series(sums)
"""
DRAW = """
import matplotlib.pyplot as plt
totals = totals.sort_values(ascending=False)
print(totals.to_csv(float_format="%.2f", header=False))
axes = (totals / 1e4).plot.bar(rot=0, title="各地区销售额", xlabel="地区", ylabel="金额（万元）")
axes.bar_label(axes.containers[0], fmt="{:,.0f}")
plt.savefig("out/销售额.png", dpi=120, bbox_inches="tight")
"""


def workbook(times):
    rows, cents, chance = int(100_000 * times), Counter(), random.Random(1)
    with xlsxwriter.Workbook(file := BytesIO(), {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet("订单")
        sheet.write_row(0, 0, ["订单号", "日期", "地区", "产品", "数量", "金额"])
        for row, region in enumerate(
            chance.choices(["华东", "华南", "华北", "西南"], [4, 3, 2, 1], k=rows), 1
        ):
            cents[region] += (amount := chance.randrange(100_000))
            day = datetime.date(2030, row % 12 + 1, row % 28 + 1)
            sheet.write_row(
                row, 0, [f"SO{row:07}", day, region, f"产品{row % 50}", row % 9 + 1, amount / 100]
            )

    def total(request):
        """The model takes the reader that the sheet's view names."""
        assert f"{rows:,} rows" in request.text and "calamine" in request.texts("user")[-1]
        return _python((READ_BY_ROW if "iter_rows" in request.text else READ_WITH_PANDAS) + DRAW)

    def check(results, posted):
        # A glyph that the font lacks would add a warning.
        assert results[0].split() == [f"{name},{sum_ / 100:.2f}" for name, sum_ in cents.most_common()]
        assert Image.open(BytesIO(posted["销售额.png"])).width > 500

    chart = "out/销售额.png"
    replies = [total, calls("view_image", path=chart), calls("upload_file", path=chart)]
    return Job(
        f"{rows:,} rows", "按地区汇总金额，并画图", {"销售 明细.xlsx": file.getvalue()}, replies, check
    )


def logs(times):
    count, chance, members = 20_000 * times, random.Random(1), {}
    for day in range(1, 8):
        events = [
            f"INFO 订单 {chance.getrandbits(48):x} paid in {chance.randrange(999)} ms" for _ in range(count)
        ]
        if day == 5:
            events[900] = "WARN config reloaded: db.pool_size 50 -> 5"
            events[905::100] = ["ERROR checkout failed: no free connection"] * len(events[905::100])
        lines = (
            f"2030-01-0{day} {datetime.timedelta(seconds=n * 86400 // count)} {e}\n"
            for n, e in enumerate(events)
        )
        members[f"logs/app-0{day}.log.gz"] = gzip.compress("".join(lines).encode(), 1)

    def check(results, _posted):
        assert f"logs/app-05.log.gz {len(range(905, count, 100))}\n" in results[0]
        assert "db.pool_size 50 -> 5" in results[1]

    survey = (
        'unzip -q logs.zip && for f in logs/*.gz; do echo "$f $(zgrep -c ERROR "$f")"; done;'
        " zcat logs/*.gz | awk '{count[$3]++} END {for (level in count) print level, count[level]}'"
    )
    replies = [calls("bash", command=survey), calls("bash", command="zgrep -m1 -B8 ERROR logs/app-05.log.gz")]
    return Job(
        f"{7 * count:,} lines", "Why did checkout fail?", {"logs.zip": zipped(members)}, replies, check
    )


EDIT = """
import docx
document = docx.Document("合同.docx")
runs = [run for paragraph in document.paragraphs for run in paragraph.runs if "30 天" in run.text]
for run in runs:
    run.text = run.text.replace("30 天", "45 天")
document.save("out/合同.docx")
print(len(runs))
"""


def word(times):
    count, document = 300 * times, docx.Document()
    document.add_heading("采购合同", 1)
    for number in range(1, count + 1):
        paragraph = document.add_paragraph(f"第 {number} 条 " + "双方应当按照约定履行各自的义务。" * 5)
        if number == count // 2:
            paragraph.add_run("付款期限为 30 天。").bold = True
    document.save(file := BytesIO())

    def check(results, posted):
        assert "付款期限为 30 天" in results[0]
        edited = docx.Document(BytesIO(posted["合同.docx"])).paragraphs
        assert [p.text for p in edited] == [p.text.replace("30 天", "45 天") for p in document.paragraphs]
        assert edited[count // 2].runs[-1].bold

    find = calls("bash", command="grep -n 付款 /workspace/合同.docx.txt")
    replies = [find, _python(EDIT), calls("upload_file", path="out/合同.docx")]
    return Job(
        f"{count:,} paragraphs",
        "把付款期限改成 45 天，发回给我",
        {"合同.docx": file.getvalue()},
        replies,
        check,
    )


def form(times):
    pages, canvas = 3 * times, Canvas(file := BytesIO())
    for page in range(1, pages + 1):
        canvas.drawString(
            60, 780, f"Expense claim, page {page}. Fill in every field that applies to the trip."
        )
        for line, label in enumerate(("name", "city", "amount", "note")):
            canvas.drawString(60, 730 - 40 * line, label)
            canvas.acroForm.textfield(name=f"{label}_{page}", x=140, y=720 - 40 * line, width=250, height=26)
        canvas.acroForm.checkbox(name=f"receipt_{page}", x=140, y=560)
        canvas.showPage()
    canvas.save()
    values = {"name_1": "A. Member", "amount_1": "1,280.50", f"receipt_{pages}": "/Yes"}

    def check(results, posted):
        assert "/skills/pdf-form" in results[0] and f"receipt_{pages} /Btn" in results[1]
        fields = PdfReader(BytesIO(posted["claim.pdf"])).get_fields()
        assert {name: fields[name].value for name in values} == values and len(fields) == 5 * pages

    script = "/skills/pdf-form/scripts/form.py claim.pdf"
    fill = f"mkdir -p out; cat > v.json <<'EOF'\n{json.dumps(values)}\nEOF\n{script} v.json out/claim.pdf"
    replies = [
        calls("load_skill", name="pdf-form"),
        calls("bash", command=f"python3 {script}"),
        calls("bash", command=fill),
        calls("view_image", path="out/claim.pdf"),
        calls("upload_file", path="out/claim.pdf"),
    ]
    question = "Fill this in for A. Member: 1,280.50, with a receipt"
    return Job(f"{pages} pages", question, {"claim.pdf": file.getvalue()}, replies, check)


JOBS = (workbook, logs, word, form)
