import { useEffect } from "react";
import { useApi } from "../../api/client";
import { useDirectory } from "../../api/directory";
import type { ModelCall, Pause, ToolCall, TraceStep, Wait } from "../../api/types";
import { Badge } from "../../components/Badge";
import { Segments } from "../../components/Choice";
import { Facts } from "../../components/Facts";
import { StoredImage } from "../../components/Files";
import { Loaded } from "../../components/States";
import { Verbatim } from "../../components/Text";
import { duration, list } from "../../lib/format";
import { IN_PLACE, useQuery } from "../../lib/hooks";
import { t } from "../../lib/i18n";
import { json } from "../../lib/json";
import { term } from "../../lib/terms";
import { isWait } from "../../lib/timeline";
import { Arguments } from "./Arguments";
import { ModelDetail, RawRequest } from "./ModelDetail";

type Body = ModelCall | ToolCall | Wait | Pause;

const PAUSES: Record<string, string> = {
  restart: t(
    "Ram was stopped during this run, and went on when it started again. This is the time since the last recorded step, and no part of the working time.",
  ),
  model: t(
    "The model was not responding, so the run waited before it asked again. This is no part of the working time.",
  ),
};
const VIEWS: [string, string][] = [
  ["", t("Formatted")],
  ["raw", t("Raw JSON")],
];

export function StepDetail({ runId, step }: { runId: number; step: TraceStep }) {
  const [query, change] = useQuery();
  const view = query.get("view") ?? "";
  const body = useApi<Body>(`/api/runs/${runId}/steps/${step.kind}/${step.id}`);
  const { mutate } = body;
  // A body is written when its step ends.
  useEffect(() => {
    if (step.finished_at === null) return () => void mutate();
  }, [step.finished_at, mutate]);

  function formatted(found: Body) {
    if (found.kind === "model") return <ModelDetail runId={runId} step={step} call={found} />;
    if (found.kind === "pause") return <p>{PAUSES[found.reason]}</p>;
    return found.kind === "tool" ? <ToolDetail step={step} call={found} /> : <WaitDetail wait={found} />;
  }

  return (
    <>
      <header className="detail-header">
        <h2 className="line">
          {step.kind === "pause" ? t("Pause") : isWait(step) ? term(step.name) : step.name}
        </h2>
        <Badge status={step.status} />
        <span className="muted">{duration(step.seconds)}</span>
        <Segments
          label={t("View")}
          options={VIEWS}
          value={view}
          onChange={(next) => change({ view: next }, IN_PLACE)}
        />
      </header>
      {view === "raw" && step.kind === "model" && <RawRequest runId={runId} stepId={step.id} />}
      <Loaded from={body}>
        {(found) => (view === "raw" ? <Verbatim text={json({ ...step, ...found })} /> : formatted(found))}
      </Loaded>
    </>
  );
}

function ToolDetail({ step, call }: { step: TraceStep; call: ToolCall }) {
  return (
    <>
      <h3>{t("Arguments")}</h3>
      <Arguments text={call.arguments} />
      {call.preview && (
        <>
          <h3>{t("What the model saw")}</h3>
          <Verbatim text={call.preview} />
        </>
      )}
      <h3 className={step.status === "error" ? "bad" : ""}>
        {step.status === "error" ? t("Error") : call.preview ? t("Whole result") : t("Result")}
      </h3>
      {call.result ? (
        <Verbatim text={call.result} />
      ) : (
        <p className="muted">{step.finished_at ? t("Empty.") : t("None yet.")}</p>
      )}
      {call.images?.map(({ sha }, index) => (
        <figure key={index} className="result-image">
          <StoredImage sha={sha} alt={t("Shown to the model")} />
        </figure>
      ))}
      {Object.keys(call.details).length > 0 && (
        <>
          <h3>{t("Details")}</h3>
          <Verbatim text={json(call.details)} />
        </>
      )}
    </>
  );
}

function WaitDetail({ wait }: { wait: Wait }) {
  const { person } = useDirectory();
  const facts = {
    [t("Asked")]: wait.title,
    [t("Details")]: wait.detail && <Verbatim text={wait.detail} />,
    [t("Options")]: list(wait.options),
    [t("Answer")]: wait.answer,
    [t("Answered by")]: wait.answered_by && person(wait.answered_by),
  };
  return <Facts className="pairs" of={facts} />;
}
