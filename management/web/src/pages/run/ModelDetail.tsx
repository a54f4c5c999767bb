import { type ReactNode, useState } from "react";
import { useApi } from "../../api/client";
import type { ModelCall, Prompt, Said, StepsCall, TraceStep } from "../../api/types";
import { Facts } from "../../components/Facts";
import { Alert, Loaded } from "../../components/States";
import { Markdown, Verbatim } from "../../components/Text";
import { cost, duration, list } from "../../lib/format";
import { t } from "../../lib/i18n";
import { json } from "../../lib/json";
import { term } from "../../lib/terms";
import { Arguments } from "./Arguments";
import { CallComposition } from "./Composition";

const NEVER_CHANGES = { revalidateIfStale: false, revalidateOnFocus: false };

export function ModelDetail({ runId, step, call }: { runId: number; step: TraceStep; call: ModelCall }) {
  const prompt = useApi<Prompt>(`/api/runs/${runId}/prompts/${step.id}`, NEVER_CHANGES);
  const facts = {
    [t("First token")]: step.first_token_at && duration(step.first_token_at - step.started_at),
    [t("Tokens in")]:
      step.input_tokens &&
      t("{all, number}{part, plural, =0 {} other { (# cached)}}", {
        all: step.input_tokens,
        part: call.cached_tokens,
      }),
    [t("Tokens out")]:
      step.output_tokens &&
      t("{all, number}{part, plural, =0 {} other { (# reasoning)}}", {
        all: step.output_tokens,
        part: call.reasoning_tokens,
      }),
    [t("Cost")]: step.cost !== null && cost(step.cost),
    [t("Finish")]: call.finish,
    API: call.api,
  };
  return (
    <>
      <Facts of={facts} />
      {call.error && <Alert>{call.error}</Alert>}
      {call.reasoning && (
        <Fold title={t("Reasoning")}>
          <Verbatim text={call.reasoning} />
        </Fold>
      )}
      {(call.reply || call.calls) && (
        <>
          <h3>{t("Reply")}</h3>
          <div className="said reply">
            <Markdown text={call.reply} />
            <Calls calls={call.calls ?? []} />
          </div>
        </>
      )}
      <h3>{t("Request")}</h3>
      <Loaded from={prompt}>
        {(found) => (
          <>
            <CallComposition step={step} estimated={found.parts} />
            <Request {...found} />
          </>
        )}
      </Loaded>
    </>
  );
}

export function RawRequest({ runId, stepId }: { runId: number; stepId: number }) {
  const request = useApi<object>(`/api/runs/${runId}/requests/${stepId}`, NEVER_CHANGES);
  return (
    <>
      <h3>{t("Request, as sent")}</h3>
      <Loaded from={request}>{(found) => <Verbatim text={json(found)} />}</Loaded>
      <h3>{t("Reply")}</h3>
    </>
  );
}

/** What came after the model's last turn is new in this step; the rest is folded. */
function Request({ system, tools, messages }: Prompt) {
  const firstNew = messages.findLastIndex((message) => message.role === "assistant") + 1;
  return (
    <>
      {system && (
        <Fold title={t("System prompt")}>
          <Verbatim text={system} />
        </Fold>
      )}
      {tools.length > 0 && (
        <Fold title={t("{n, plural, one {# tool offered} other {# tools offered}}", { n: tools.length })}>
          <p>{list(tools)}</p>
        </Fold>
      )}
      {firstNew > 0 && (
        <Fold title={t("{n, plural, one {# earlier message} other {# earlier messages}}", { n: firstNew })}>
          <Messages messages={messages.slice(0, firstNew)} />
        </Fold>
      )}
      <Messages messages={messages.slice(firstNew)} />
    </>
  );
}

/** Draws its content only while open, as that may be a thousand messages. */
function Fold({ title, children }: { title: string; children: ReactNode }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <details className="fold" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{title}</summary>
      {isOpen && children}
    </details>
  );
}

function Messages({ messages }: { messages: Said[] }) {
  return messages.map(({ role, text, calls, images }, index) => (
    <div key={index} className="said">
      <h4>
        {term(role)}{" "}
        {images > 0 && (
          <span className="muted">
            {t("with {n, plural, one {# image} other {# images}}", { n: images })}
          </span>
        )}
      </h4>
      {text && <Verbatim text={text} />}
      <Calls calls={calls} />
    </div>
  ));
}

function Calls({ calls }: { calls: StepsCall[] }) {
  return calls.map((call, index) => (
    <div key={index}>
      <h4>
        {t("Calls|a tool")} <code>{call.name}</code>
      </h4>
      <Arguments text={call.arguments} />
    </div>
  ));
}
