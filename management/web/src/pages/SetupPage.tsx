import { Link } from "wouter";
import { useApi } from "../api/client";
import { useDirectory } from "../api/directory";
import type { Table as SetupTable } from "../api/types";
import { Badge } from "../components/Badge";
import { Time } from "../components/Facts";
import { Header } from "../components/Header";
import { SearchBox } from "../components/SearchBox";
import { Alert, Empty, Loaded } from "../components/States";
import { Name, Table } from "../components/Table";
import { OutsideLink, Sentence } from "../components/Text";
import { count, NONE } from "../lib/format";
import { IN_PLACE, useQuery } from "../lib/hooks";
import { t } from "../lib/i18n";
import { columnTitle, term } from "../lib/terms";

const SEARCH_FROM_ROWS = 10;
const LONG_TEXT = 40;
const IDENTIFIERS = ["id", "number", "pull"];
/** These columns hold a word of Ram's own, or else a list of names. */
const WORDS = [
  "access",
  "channels",
  "cli",
  "last_delivery",
  "last_run",
  "origin",
  "skills",
  "stage",
  "tools",
];

export function SetupPage({ id }: { id: string }) {
  const table = useApi<SetupTable>(`/api/setup/${id}`);
  return (
    <div className="page">
      <Loaded from={table}>{(found) => <Content {...found} />}</Loaded>
    </div>
  );
}

const isEmpty = (value: unknown) =>
  value === undefined || value === "" || (typeof value === "object" && !Object.keys(value ?? {}).length);

function Content({ title, about, when_empty, rows }: SetupTable) {
  const [query, change] = useQuery();
  const { name } = useDirectory();
  const wanted = query.get("q") ?? "";
  const shown = rows.filter((row) =>
    Object.values(row).some((value) =>
      name(String(value)).toLowerCase().includes(wanted.trim().toLowerCase()),
    ),
  );
  const errors = new Set(
    shown
      .filter((row) => row.error)
      .map((row) =>
        t("{name}: {text}", {
          name: `${row.name || row.file || t("Number {id}", { id: `${row.id}` })}`,
          text: `${row.error}`,
        }),
      ),
  );
  const columns = [...new Set(rows.flatMap(Object.keys))]
    .filter((key) => key !== "error" && rows.some((row) => !isEmpty(row[key])))
    .map((key) => ({
      title: columnTitle(key),
      cell: (row: Record<string, unknown>) => <Cell column={key} value={row[key]} />,
    }));
  return (
    <>
      <Header title={title} about={<Sentence text={about} />} />
      {[...errors].map((error) => (
        <Alert key={error}>{error}</Alert>
      ))}
      {(rows.length >= SEARCH_FROM_ROWS || wanted) && (
        <div className="filters">
          <SearchBox label={t("Filter")} value={wanted} onChange={(q) => change({ q }, IN_PLACE)} />
        </div>
      )}
      <section className="card">
        {shown.length > 0 && (
          <Table className="setup" columns={columns} rows={shown} keyOf={(_, index) => index} />
        )}
        {rows.length > 0 && !shown.length && <Empty title={t("Nothing matches")} />}
        {!rows.length && (
          <Empty title={t("None yet")}>
            <Sentence text={when_empty} />
          </Empty>
        )}
      </section>
    </>
  );
}

/** The column's name and the value's type decide how it is shown, so a new page needs no code here. */
function Cell({ column, value }: { column: string; value: unknown }) {
  const { name, place } = useDirectory();
  if (isEmpty(value)) return <span className="muted">{NONE}</span>;
  if (typeof value === "boolean") return value ? t("Yes") : <span className="muted">{t("No")}</span>;
  if (typeof value === "number") {
    if (column === "conversation_id") return <Link href={`/conversations/${value}`}>{value}</Link>;
    if (column.endsWith("run_id")) return <Link href={`/runs/${value}`}>{value}</Link>;
    if (IDENTIFIERS.includes(column)) return value;
    return column.endsWith("_at") ? <Time at={value} /> : count(value);
  }
  if (typeof value === "object") {
    const items = Array.isArray(value)
      ? value.map((item) => (column === "used_as" ? term(item) : name(String(item))))
      : Object.entries(value as object).flatMap(([key, item]) =>
          isEmpty(item)
            ? []
            : t("{name}: {text}", { name: column === "price" ? term(key) : key, text: `${item}` }),
        );
    return (
      <div className="tags">
        {items.map((item) => (
          <span key={item}>{item}</span>
        ))}
      </div>
    );
  }
  if (column === "channel") return <Name>{place(String(value))}</Name>;
  if (WORDS.includes(column)) return term(String(value));
  if (column === "status") return <Badge status={String(value)} />;
  if (column === "url" && /^https?:/.test(String(value)))
    return <OutsideLink href={String(value)}>{t("Open")}</OutsideLink>;
  const text = name(String(value));
  return text.length > LONG_TEXT ? <div className="long">{text}</div> : text;
}
