import { useState } from "react";
import { Link } from "wouter";
import { type Page, useApi } from "../../api/client";
import type { Composition, Part, Trace, TraceStep } from "../../api/types";
import { Loaded } from "../../components/States";
import { type Column, Table } from "../../components/Table";
import { KINDS, label, scaled, total } from "../../lib/composition";
import { compact, count, percent } from "../../lib/format";
import { t } from "../../lib/i18n";
import { asPercent } from "../../lib/scale";
import { term } from "../../lib/terms";

const PAGE = 20;

/** A bar for each model call of a run, on one scale. */
export function RunComposition({ trace: { run, steps } }: { trace: Trace }) {
  const [offset, setOffset] = useState(0);
  const calls = steps.filter((step) => step.kind === "model").sort((a, b) => a.id - b.id);
  const shown = calls.slice(offset, offset + PAGE);
  // The limit grows with each call of a running run, which loads the page again.
  const path = `/api/runs/${run.id}/prompts?offset=${offset}&limit=${shown.length}`;
  const page = useApi<Page<Composition>>(shown.length ? path : null, { keepPreviousData: true });
  if (!shown.length) return null;

  function bars({ items }: Page<Composition>) {
    const rows = shown.flatMap((step, index) => {
      const found = items.find((item) => item.step_id === step.id);
      return found
        ? [{ step, number: offset + index + 1, parts: scaled(found.parts, step.input_tokens) }]
        : [];
    });
    const sizes = [...rows.map((row) => total(row.parts)), ...calls.map((step) => step.input_tokens)];
    const kinds = new Set<string>(rows.flatMap((row) => row.parts.map((part) => part.kind)));
    const columns: Column<(typeof rows)[number]>[] = [
      {
        title: t("Call"),
        cell: ({ step, number }) => (
          <Link href={`/runs/${run.id}?step=model-${step.id}`} replace>
            {number} {term(step.label)}
          </Link>
        ),
      },
      {
        title: t("Prompt"),
        look: "wide",
        cell: ({ step, parts }) => <Bar step={step} parts={parts} scale={Math.max(...sizes)} />,
      },
      { title: t("Tokens"), look: "number", cell: ({ parts }) => compact(total(parts)) },
      {
        title: t("Cached"),
        look: "number",
        cell: ({ step }) => percent(step.cached_tokens, step.input_tokens),
      },
    ];
    return (
      <>
        <Table className="composition" columns={columns} rows={rows} keyOf={(row) => row.step.id} />
        <p className="keys">
          {Object.entries(KINDS).map(
            ([kind, name]) => kinds.has(kind) && <Key key={kind} kind={kind} name={name} />,
          )}
          {shown.some((step) => step.cached_tokens) && <Key kind="cached" name={t("Cached")} />}
        </p>
      </>
    );
  }

  return (
    <>
      <h3>{t("What filled the prompt")}</h3>
      <Loaded from={page}>{bars}</Loaded>
      {calls.length > PAGE && (
        <fieldset className="segments" aria-label={t("Other model calls")}>
          <button type="button" disabled={!offset} onClick={() => setOffset(offset - PAGE)}>
            {t("Earlier calls")}
          </button>
          <button
            type="button"
            disabled={offset + PAGE >= calls.length}
            onClick={() => setOffset(offset + PAGE)}
          >
            {t("Later calls")}
          </button>
        </fieldset>
      )}
    </>
  );
}

/** One model call's bar, with a row for each of its parts. */
export function CallComposition({ step, estimated }: { step: TraceStep; estimated: Part[] }) {
  const parts = scaled(estimated, step.input_tokens);
  const columns: Column<Part>[] = [
    { title: t("Part"), look: "wide", cell: (part) => <Key kind={part.kind} name={label(part)} /> },
    { title: t("Tokens, about"), look: "number", cell: (part) => count(part.tokens) },
    { title: t("Share"), look: "number", cell: (part) => percent(part.tokens, total(parts)) },
  ];
  return (
    <>
      <Bar step={step} parts={parts} scale={total(parts)} />
      <Table className="composition" columns={columns} rows={parts} keyOf={label} />
    </>
  );
}

/** The line under the bar shows how much was cached, but not which parts. */
function Bar({ step, parts, scale }: { step: TraceStep; parts: Part[]; scale: number }) {
  const piece = (kind: string, name: string, tokens: number) => (
    <i
      key={name}
      data-part={kind}
      title={t("{name}: about {n, number} tokens", { name, n: tokens })}
      style={{ width: asPercent(tokens / scale) }}
    />
  );
  return (
    <div className="prompt-bar">
      <div>{parts.map((part) => piece(part.kind, label(part), part.tokens))}</div>
      <div>{step.cached_tokens > 0 && piece("cached", t("Cached"), step.cached_tokens)}</div>
    </div>
  );
}

function Key({ kind, name }: { kind: string; name: string }) {
  return (
    <span className="part-key">
      <i data-part={kind} /> {name}
    </span>
  );
}
