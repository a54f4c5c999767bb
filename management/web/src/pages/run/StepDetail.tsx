import { useEffect } from "react";
import { useApi } from "../../api/client";
import { useDirectory } from "../../api/directory";
import type { ModelCall, Step, ToolCall, Wait } from "../../api/types";
import { Badge } from "../../components/Badge";
import { Segments } from "../../components/Choice";
import { Facts } from "../../components/Facts";
import { Loaded } from "../../components/States";
import { Verbatim } from "../../components/Text";
import { duration, heading, json } from "../../lib/format";
import { useQuery } from "../../lib/hooks";
import { Arguments } from "./Arguments";
import { ModelDetail, RawRequest } from "./ModelDetail";

const VIEWS: [string, string][] = [
  ["", "Formatted"],
  ["raw", "Raw JSON"],
];

export function StepDetail({ runId, step, seconds }: { runId: number; step: Step; seconds: number }) {
  const [query, change] = useQuery();
  const view = query.get("view") ?? "";
  const body = useApi<ModelCall | ToolCall | Wait>(`/api/runs/${runId}/steps/${step.kind}/${step.id}`);
  const { mutate } = body;
  // A body is written when its step ends.
  useEffect(() => {
    if (step.finished_at === null) return () => void mutate();
  }, [step.finished_at, mutate]);

  function formatted(found: ModelCall | ToolCall | Wait) {
    if (found.kind === "model") return <ModelDetail runId={runId} step={step} call={found} />;
    return found.kind === "tool" ? <ToolDetail step={step} call={found} /> : <WaitDetail wait={found} />;
  }

  return (
    <>
      <header className="detail-header">
        <h2 className="line">{step.kind === "wait" ? heading(step.name) : step.name}</h2>
        <Badge status={step.status} />
        <span className="muted">{duration(seconds)}</span>
        <Segments label="View" options={VIEWS} value={view} onChange={(next) => change({ view: next })} />
      </header>
      {view === "raw" && step.kind === "model" && <RawRequest runId={runId} stepId={step.id} />}
      <Loaded from={body}>
        {(found) => (view === "raw" ? <Verbatim text={json({ ...step, ...found })} /> : formatted(found))}
      </Loaded>
    </>
  );
}

function ToolDetail({ step, call }: { step: Step; call: ToolCall }) {
  return (
    <>
      <h3>Arguments</h3>
      <Arguments text={call.arguments} />
      <h3 className={step.status === "error" ? "bad" : ""}>{step.status === "error" ? "Error" : "Result"}</h3>
      {call.result ? (
        <Verbatim text={call.result} />
      ) : (
        <p className="muted">{step.finished_at ? "Empty." : "None yet."}</p>
      )}
      {Object.keys(call.details).length > 0 && (
        <>
          <h3>Details</h3>
          <Verbatim text={json(call.details)} />
        </>
      )}
    </>
  );
}

function WaitDetail({ wait }: { wait: Wait }) {
  const { person } = useDirectory();
  const facts = {
    Asked: wait.title,
    Detail: wait.detail && <Verbatim text={wait.detail} />,
    Options: wait.options.join(", "),
    Answer: wait.answer,
    "Answered by": wait.answered_by && person(wait.answered_by),
  };
  return <Facts className="pairs" of={facts} />;
}
