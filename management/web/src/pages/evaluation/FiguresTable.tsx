import type { Figures } from "../../api/types";
import { type Column, Table } from "../../components/Table";
import { change, cost, count, duration, NONE } from "../../lib/format";
import { t } from "../../lib/i18n";

type Row = { name: string; key: keyof Figures; format: (value: number) => string };

const ROWS: Row[] = [
  { name: t("Steps"), key: "steps", format: count },
  { name: t("Tool calls"), key: "tool_calls", format: count },
  { name: t("Tokens in"), key: "input_tokens", format: count },
  { name: t("Tokens out"), key: "output_tokens", format: count },
  { name: t("Cost"), key: "cost", format: cost },
  { name: t("Model time"), key: "seconds", format: duration },
];

interface Props {
  title: string;
  original: Figures;
  replay: Figures;
  /** A replay that stopped halfway has used less, which is no saving. */
  isPartial?: boolean;
}

export function FiguresTable({ title, original, replay, isPartial }: Props) {
  const cellOf = (figures: Figures) => (row: Row) => {
    const value = figures[row.key];
    return value === null ? NONE : row.format(value);
  };
  const columns: Column<Row>[] = [
    { title, look: "wide", cell: (row) => row.name },
    { title: t("Original"), look: "number", cell: cellOf(original) },
    { title: t("Replay"), look: "number", cell: cellOf(replay) },
    {
      title: t("Change"),
      look: "number",
      cell: ({ key }) => (isPartial ? NONE : change(original[key], replay[key])),
    },
  ];
  return (
    <section className="card figures">
      <Table columns={columns} rows={ROWS} keyOf={(row) => row.key} />
    </section>
  );
}
