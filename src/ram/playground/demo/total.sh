python3 - $arguments <<'EOF'
import re
import sys
import matplotlib.pyplot as plt
import pandas as pd

path, header_row, encoding, separator, empty, others = sys.argv[1:]
if separator:
    table = pd.read_csv(path, skiprows=int(header_row) - 1, encoding=encoding, sep=separator, thousands=",")
else:
    table = pd.read_excel(path, skiprows=int(header_row) - 1, engine="calamine")
# A row of totals would be counted twice.
table = table[~table.iloc[:, 0].astype(str).str.fullmatch(r"(?i)\s*((grand |sub)?total|[合总小]计)\s*[:：]?")]
numbers = [*table.select_dtypes("number")][::-1]
labels = sorted(table.select_dtypes(exclude="number"), key=lambda column: table[column].nunique())
if not (numbers and labels):
    sys.exit("The demo needs a column of text and a column of numbers in the first sheet.")

def pick(columns, pattern):
    return next((column for column in columns if re.search(pattern, str(column), re.I)), columns[0])

group, amount = pick(labels, "region|地区|区域"), pick(numbers, "amount|sales|revenue|金额|销售")
totals = table.groupby(table[group].fillna(empty).astype(str))[amount].sum().sort_values(ascending=False)
top = totals.head(12)

axes = top[::-1].plot.barh(figsize=(7, 3.6), width=0.7, title=f"{amount} · {group}", ylabel="")
axes.bar_label(axes.containers[0], fmt="{:,.0f}", padding=4)
axes.xaxis.set_visible(False)
axes.spines[["top", "right", "bottom"]].set_visible(False)
plt.savefig("totals.png", dpi=150, bbox_inches="tight")

def line(*cells):
    print("|", " | ".join(" ".join(str(cell).replace("|", "/").split()) for cell in cells), "|")

print(f"{len(table):,} rows, with a total of **{totals.sum():,.2f}**.\n")
line(group, amount)
line("---", "--:")
for name, total in top.items():
    line(name, f"{total:,.2f}")
if len(totals) > len(top):
    line(others.format(f"{len(totals) - len(top):,}"), f"{totals.iloc[len(top):].sum():,.2f}")
EOF
