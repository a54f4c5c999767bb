import { Link } from "wouter";
import type { OverviewShare as Share } from "../../api/types";
import { Empty } from "../../components/States";
import { type Column, Table } from "../../components/Table";
import { compact, cost, count, duration, NONE, percent, tokens } from "../../lib/format";
import { t } from "../../lib/i18n";

interface Props {
  title: string;
  counts: string;
  shares: Share[];
  /** The address of the matching runs, up to the name. */
  filter?: string;
  name?: (id: string) => string;
}

const USAGE: Column<Share>[] = [
  { title: t("Tokens"), look: "number", cell: (share) => compact(tokens(share)) },
  { title: t("Cached"), look: "number", cell: (share) => percent(share.cached_tokens, share.input_tokens) },
  { title: t("Cost"), look: "number", cell: (share) => cost(share.cost) },
];

export function Breakdown({ title, counts, shares, filter, name = String }: Props) {
  const label = (share: Share) =>
    filter && share.name ? (
      <Link href={filter + encodeURIComponent(share.name)} className="line">
        {name(share.name)}
      </Link>
    ) : (
      <div className="line">{name(share.name)}</div>
    );
  const columns: Column<Share>[] = [
    { title, look: "wide", cell: label },
    { title: counts, look: "number", cell: (share) => count(share.count) },
    {
      title: t("Failed"),
      look: "number",
      cell: (share) => (share.failed ? <span className="bad">{count(share.failed)}</span> : NONE),
    },
    { title: t("Mean time"), look: "number", cell: (share) => duration(share.mean_seconds) },
    ...(shares.some(tokens) ? USAGE : []),
  ];
  return (
    <section className="card breakdown">
      {shares.length ? (
        <Table columns={columns} rows={shares} keyOf={(share) => share.name} />
      ) : (
        <Empty title={t("{title}: none in this period", { title })} />
      )}
    </section>
  );
}
