import { Link } from "wouter";
import { useApi } from "../../api/client";
import { useDirectory } from "../../api/directory";
import type { Overview, Status } from "../../api/types";
import { Segments } from "../../components/Choice";
import { Header } from "../../components/Header";
import { Alert, Empty, Loaded } from "../../components/States";
import { compact, cost, count, duration, percent, tokens } from "../../lib/format";
import { useQuery } from "../../lib/hooks";
import { t } from "../../lib/i18n";
import { Breakdown } from "./Breakdown";
import { Chart, type Series } from "./Chart";

const PERIODS: [string, string][] = [
  ["24h", t("24 hours")],
  ["7d", t("{days} days", { days: 7 })],
  ["30d", t("{days} days", { days: 30 })],
  ["90d", t("{days} days", { days: 90 })],
];
const RUNS: Series[] = [
  { name: t("Not failed"), color: "accent", value: (bar) => bar.count - bar.failed },
  { name: t("Failed"), color: "bad", value: (bar) => bar.failed },
];
const LATENCY: Series[] = [
  { name: t("Median"), color: "accent", value: (bar) => bar.p50 },
  { name: "p95", color: "teal", value: (bar) => bar.p95 },
  { name: "p99", color: "warn", value: (bar) => bar.p99 },
];
const TOKENS: Series[] = [
  { name: t("Cached input"), color: "teal", value: (bar) => bar.cached_tokens },
  { name: t("Other input"), color: "accent", value: (bar) => bar.input_tokens - bar.cached_tokens },
  { name: t("Output"), color: "warn", value: (bar) => bar.output_tokens },
];
const COST: Series[] = [{ name: t("Known prices"), color: "accent", value: (bar) => bar.cost }];

export function OverviewPage() {
  const [query, change] = useQuery();
  const period = query.get("period") ?? "7d";
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const utc_offset_hours = `${-new Date().getTimezoneOffset() / 60}`;
  const overview = useApi<Overview>(
    `/api/overview?${new URLSearchParams({ period, zone, utc_offset_hours })}`,
    {
      refreshInterval: 15_000,
      keepPreviousData: true,
    },
  );
  const { data: status } = useApi<Status>("/api/status");
  return (
    <div className="page">
      <Header title={t("Overview")} about={status && <Now status={status} />}>
        <Segments
          label={t("Period")}
          options={PERIODS}
          value={period}
          onChange={(next) => change({ period: next })}
        />
      </Header>
      {status?.problem && <Alert>{status.problem}</Alert>}
      <Loaded from={overview}>{(found) => <Figures overview={found} />}</Loaded>
    </div>
  );
}

function Now({ status }: { status: Status }) {
  const [node] = status.nodes;
  return (
    <span className="dotted">
      {node && (
        <span>
          {t("Ram {version}, up {time}", {
            version: node.version,
            time: duration(node.seen_at - node.started_at),
          })}
        </span>
      )}
      {status.nodes.length > 1 && <span>{t("{n} replicas", { n: status.nodes.length })}</span>}
      <Link href="/runs?status=running">
        {node
          ? t("{n, number} running", { n: status.running })
          : t("{n, number} paused", { n: status.running })}
      </Link>
      <Link href="/runs?status=waiting">{t("{n, number} waiting", { n: status.waiting })}</Link>
      {status.failed_deliveries > 0 && (
        <Link href="/why" className="bad">
          {t("{n, plural, one {# message not delivered} other {# messages not delivered}}", {
            n: status.failed_deliveries,
          })}
        </Link>
      )}
    </span>
  );
}

function Figures({ overview }: { overview: Overview }) {
  const { person, place } = useDirectory();
  const { total, liked, disliked } = overview;
  const runs = `/runs?since=${total.start}`;
  if (!total.count && !overview.models.length) {
    return (
      <section className="card">
        <Empty title={t("No run has finished in this period")}>
          {t("Mention Ram in Slack, or choose a longer period.")}
        </Empty>
      </section>
    );
  }
  return (
    <>
      <div className="tiles">
        <Tile title={t("Runs|count")} value={count(total.count)} note={t("finished")} href={runs} />
        <Tile
          title={t("Failed")}
          value={count(total.failed)}
          note={t("{share} of runs", { share: percent(total.failed, total.count) })}
          href={`${runs}&status=failed`}
        />
        <Tile
          title={t("Median time")}
          value={duration(total.p50)}
          note={t("p95 {time}", { time: duration(total.p95) })}
          href={`${runs}&status=answered`}
        />
        <Tile
          title={t("Tokens")}
          value={compact(tokens(total))}
          note={t("{n} of them output", { n: compact(total.output_tokens) })}
          href={runs}
        />
        <Tile
          title={t("Cached")}
          value={percent(total.cached_tokens, total.input_tokens)}
          note={t("of input tokens")}
          href={runs}
        />
        <Tile
          title={t("Cost")}
          value={cost(total.cost)}
          note={total.cost === null ? t("no price is known") : t("at known prices")}
          href="/setup/models"
        />
        <Tile
          title={t("Liked|share")}
          value={percent(liked, liked + disliked)}
          note={t("{liked, number} up, {disliked, number} down", { liked, disliked })}
          href={`${runs}&feedback=liked`}
        />
      </div>
      <div className="grid">
        <Chart title={t("Runs|count")} overview={overview} series={RUNS} format={compact} />
        <Chart title={t("Working time")} overview={overview} series={LATENCY} format={duration} lines />
        <Chart title={t("Tokens")} overview={overview} series={TOKENS} format={compact} />
        <Chart title={t("Cost")} overview={overview} series={COST} format={cost} />
        <Breakdown title={t("Model")} counts={t("Calls")} shares={overview.models} />
        <Breakdown title={t("Tool")} counts={t("Calls")} shares={overview.tools} filter={`${runs}&tool=`} />
        <Breakdown
          title={t("Person")}
          counts={t("Runs|count")}
          shares={overview.people}
          filter={`${runs}&user=`}
          name={person}
        />
        <Breakdown
          title={t("Channel")}
          counts={t("Runs|count")}
          shares={overview.channels}
          filter={`${runs}&channel=`}
          name={place}
        />
      </div>
    </>
  );
}

function Tile({ title, value, note, href }: { title: string; value: string; note: string; href: string }) {
  return (
    <Link href={href} className="card tile">
      <span className="muted">{title}</span>
      <strong>{value}</strong>
      <small className="muted">{note}</small>
    </Link>
  );
}
