import { Link } from "wouter";
import { useApi } from "../../api/client";
import { useDirectory } from "../../api/directory";
import type { Evaluation, Totals as Found, Outcome, Pair } from "../../api/types";
import { Badge } from "../../components/Badge";
import { Segments } from "../../components/Choice";
import { Time } from "../../components/Facts";
import { Header } from "../../components/Header";
import { Loaded } from "../../components/States";
import type { Column } from "../../components/Table";
import { modelOf, replays } from "../../lib/evaluation";
import { compact, cost, count, duration, NONE, tokens } from "../../lib/format";
import { useQuery } from "../../lib/hooks";
import { t } from "../../lib/i18n";
import { term } from "../../lib/terms";
import { ListPage } from "../lists/ListPage";
import { Totals } from "./Totals";

const STATUSES = ["answered", "failed", "diverged", "pending", "removed"];
const VERDICTS = ["better", "same", "worse", "unclear"];

// The totals read every replay, so they are read again only while some are still to come.
const refreshInterval = (totals?: Found) => (totals?.evaluation.statuses.pending ? 10_000 : 0);

export function EvaluationPage({ id }: { id: string }) {
  const totals = useApi<Found>(`/api/evaluations/${id}`, { refreshInterval });
  const { withNames } = useDirectory();
  const linkOf = (pair: Pair) => `/evaluations/${id}/replays/${pair.run_id}`;
  const columns: Column<Pair>[] = [
    { title: t("Replay"), cell: (pair) => <Badge status={pair.status} /> },
    {
      title: t("Question and both answers"),
      look: "wide",
      cell: (pair) => (
        <>
          <Link href={linkOf(pair)} className="row-link line">
            {withNames(pair.question) || t("(no text)")}
          </Link>
          <div className="both muted">
            <span className="line">{withNames(pair.original.answer || pair.original.error)}</span>
            <span className="line">
              {withNames(pair.reason || pair.replay?.answer || pair.replay?.error || "")}
            </span>
          </div>
        </>
      ),
    },
    ...(totals.data?.evaluation.judge ? [VERDICT] : []),
    both(t("Steps"), (side) => count(side.steps)),
    both(t("Tokens"), (side) => compact(tokens(side))),
    both(t("Cost"), (side) => cost(side.cost)),
    both(t("Model time"), (side) => duration(side.seconds)),
  ];
  const summary = (
    <Loaded from={totals}>
      {(found) => (
        <>
          <Title evaluation={found.evaluation} />
          <Totals {...found} />
          <Filters evaluation={found.evaluation} />
        </>
      )}
    </Loaded>
  );
  if (totals.error && !totals.data) return <div className="page">{summary}</div>;
  return (
    <ListPage
      api={`/api/evaluations/${id}/replays`}
      columns={columns}
      linkOf={linkOf}
      whenEmpty={t("Retention has deleted the runs of this evaluation.")}
    >
      {summary}
    </ListPage>
  );
}

const VERDICT: Column<Pair> = {
  title: t("Verdict (model-labelled)"),
  cell: ({ verdict }) => (verdict ? <Badge status={verdict} /> : NONE),
};

const both = (title: string, figure: (side: Outcome) => string): Column<Pair> => ({
  title,
  look: "number",
  cell: ({ original, replay }) => (
    <>
      <span className="muted">{figure(original)} →</span> {replay ? figure(replay) : NONE}
    </>
  ),
});

function Title({ evaluation }: { evaluation: Evaluation }) {
  const { id, judge, created_at, spent_tokens, spent_cost } = evaluation;
  const about = (
    <span className="dotted">
      <span>{modelOf(evaluation)}</span>
      {judge && <span>{t("Judged by {judge}", { judge })}</span>}
      <Time at={created_at} />
      <span>{t("{n} tokens", { n: compact(spent_tokens) })}</span>
      {spent_cost !== null && <span>{cost(spent_cost)}</span>}
    </span>
  );
  return <Header title={t("Evaluation {id}", { id })} about={about} />;
}

function Filters({ evaluation }: { evaluation: Evaluation }) {
  const [query, change] = useQuery();
  const options = (words: string[], counts: Record<string, number>) =>
    words.flatMap((word): [string, string][] =>
      counts[word] ? [[word, `${term(word)} ${count(counts[word])}`]] : [],
    );
  const verdicts = options(VERDICTS, evaluation.verdicts);
  // Only an answered replay has a verdict, so the two filters are alternatives.
  const [status, verdict] = [query.get("status") ?? "", query.get("verdict") ?? ""];
  return (
    <div className="filters">
      <Segments
        label={t("Status")}
        options={[
          ["", `${t("All")} ${count(replays(evaluation))}`],
          ...options(STATUSES, evaluation.statuses),
        ]}
        value={status || verdict}
        onChange={(next) => change({ status: next, verdict: null, offset: null })}
      />
      {verdicts.length > 0 && (
        <Segments
          label={t("Verdict (model-labelled)")}
          options={verdicts}
          value={verdict}
          onChange={(next) => change({ status: null, verdict: next, offset: null })}
        />
      )}
    </div>
  );
}
