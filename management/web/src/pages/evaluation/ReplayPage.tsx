import { Link } from "wouter";
import { useApi } from "../../api/client";
import { useDirectory } from "../../api/directory";
import type { Outcome, Pair } from "../../api/types";
import { Badge } from "../../components/Badge";
import { Facts } from "../../components/Facts";
import { Header } from "../../components/Header";
import { Neighbours } from "../../components/Neighbours";
import { Alert, Loaded } from "../../components/States";
import { Markdown, Sentence } from "../../components/Text";
import { ExplainedVotes } from "../../components/Votes";
import { t } from "../../lib/i18n";
import { term } from "../../lib/terms";
import { FiguresTable } from "./FiguresTable";

const WITHOUT_ANSWER: Record<string, string> = {
  pending: t("This run has not been replayed yet."),
  diverged: t("The replay wanted a call that it cannot make. That does not make it wrong."),
  removed: t("Someone edited or deleted a message that the replay read, so its texts were removed."),
};

const refreshInterval = (pair?: Pair) => (pair?.status === "pending" ? 5000 : 0);

/** One stored run beside its replay. */
export function ReplayPage({ id, runId }: { id: string; runId: string }) {
  const pair = useApi<Pair>(`/api/evaluations/${id}/replays/${runId}`, { refreshInterval });
  return (
    <div className="page">
      <Loaded from={pair}>{(found) => <Content id={id} pair={found} />}</Loaded>
    </div>
  );
}

function Content({ id, pair }: { id: string; pair: Pair }) {
  const { channel, withNames } = useDirectory();
  const { run_id, status, reason, original, replay, verdict } = pair;
  const about = (
    <span className="dotted">
      <Link href={`/evaluations/${id}`}>{t("Evaluation {id}", { id })}</Link>
      <span>{channel(pair.channel)}</span>
      <Link href={`/runs/${run_id}`}>{t("Open the original run")}</Link>
    </span>
  );
  const facts = {
    [t("Question")]: withNames(pair.question),
    [t("Replay")]: (
      <>
        <Badge status={status} /> <Sentence text={reason} />
      </>
    ),
    [t("Verdict (model-labelled)")]: verdict && (
      <>
        <Badge status={verdict} /> {pair.verdict_reason}
      </>
    ),
  };
  return (
    <>
      <Header title={t("Replay of run {id}", { id: run_id })} about={about}>
        <Neighbours parent={`/evaluations/${id}`} />
      </Header>
      <div className="totals">
        <section className="card">
          <Facts className="pairs plain replay-facts" of={facts} />
          <ExplainedVotes votes={pair.feedback} />
        </section>
        {replay && (
          <FiguresTable
            title={t("This run")}
            original={original}
            replay={replay}
            isPartial={status !== "answered"}
          />
        )}
      </div>
      <div className="sides">
        <Side title={t("Original")} outcome={original} />
        <Side title={t("Replay")} outcome={replay} note={WITHOUT_ANSWER[status]} />
      </div>
    </>
  );
}

function Side({ title, outcome, note }: { title: string; outcome: Outcome | null; note?: string }) {
  const { withNames } = useDirectory();
  return (
    <section className="card side" aria-label={title}>
      <h2>
        {title} <span className="muted">{outcome?.model}</span>
      </h2>
      {note && <p className="muted">{note}</p>}
      {outcome?.error && <Alert>{outcome.error}</Alert>}
      {outcome?.answer && <Markdown text={withNames(outcome.answer)} />}
      {outcome && outcome.calls.length > 0 && (
        <>
          <h3>{t("Tool calls")}</h3>
          <ol className="calls">
            {outcome.calls.map(({ name, label, replayed }, index) => (
              <li key={index}>
                <code>{name}</code>
                <span className="line muted" title={label}>
                  {label}
                </span>
                <small className={replayed === "not made" ? "warn" : "muted"}>{term(replayed)}</small>
              </li>
            ))}
          </ol>
        </>
      )}
    </section>
  );
}
