import { memo } from "react";
import type { Run, TraceStep } from "../../api/types";
import { Icon } from "../../components/Icon";
import { compact, duration, tokens } from "../../lib/format";
import { t } from "../../lib/i18n";
import { asPercent } from "../../lib/scale";
import { term } from "../../lib/terms";
import { isWait, preparing, type Row, spanOf, timeline } from "../../lib/timeline";

export const WHOLE_RUN = "run";
const SLOW_SHARE = 0.5;
const SLOW_SECONDS = 1;
const WAITS: Record<string, string> = {
  approval: t("Wait for approval"),
  question: t("Wait for an answer"),
  admin: t("Wait for an admin"),
  asker: t("Wait for the asker's approval"),
  consent: t("Wait for the asker's consent"),
  restart: t("Interrupted by a restart"),
  model: t("Wait for the model"),
};

interface Props {
  run: Run;
  outline: Row[];
  now: number;
  selected: string;
  onSelect: (key: string) => void;
}

export function Waterfall({ run, outline, now, selected, onSelect }: Props) {
  const steps = outline.map((row) => row.step);
  const { place, working, breaks } = timeline(spanOf(run, now), steps, now);
  const before = preparing(spanOf(run, now), steps);
  return (
    <>
      <button
        type="button"
        className="step whole"
        aria-current={selected === WHOLE_RUN}
        onClick={() => onSelect(WHOLE_RUN)}
      >
        <span className="step-name">
          <Icon name="run" /> <b>{t("Whole run")}</b>{" "}
          <span className="muted">{t("{n, plural, one {# step} other {# steps}}", { n: steps.length })}</span>
        </span>
        <span className="step-figure">{compact(tokens(run))}</span>
        <span className="step-figure">{duration(working)}</span>
        <span className="track">
          <i className="bar" style={between(0, 1)} />
          {breaks.map(({ start, end }) => (
            <i key={start} className="bar wait" style={between(start, end)} />
          ))}
        </span>
      </button>
      {before && (
        <div className="step preparing" title={t("Gathering the tools, the instructions and the thread")}>
          <span className="step-name">
            <Icon name="wait" /> <b>{t("Preparing")}</b>
          </span>
          <span />
          <span className="step-figure">{duration(before.end - before.start)}</span>
          <span className="track">
            <i className="bar" style={between(0, place(before.end))} />
          </span>
        </div>
      )}
      {outline.map(({ key, step, depth }) => {
        const span = spanOf(step, now);
        return (
          <StepRow
            key={key}
            id={key}
            step={step}
            depth={depth}
            start={place(span.start)}
            end={place(span.end)}
            isSlow={
              !isWait(step) && steps.length > 1 && step.seconds > Math.max(SLOW_SECONDS, working * SLOW_SHARE)
            }
            isSelected={key === selected}
            onSelect={onSelect}
          />
        );
      })}
    </>
  );
}

const between = (start: number, end: number) => ({ left: asPercent(start), width: asPercent(end - start) });
const reveal = (row: HTMLElement | null) => row?.scrollIntoView({ block: "nearest" });

interface RowProps {
  id: string;
  step: TraceStep;
  depth: number;
  start: number;
  end: number;
  isSlow: boolean;
  isSelected: boolean;
  onSelect: (key: string) => void;
}

// Moving through a long run then redraws two rows, not all of them.
const StepRow = memo(({ id, step, depth, start, end, isSlow, isSelected, onSelect }: RowProps) => {
  const kind = step.status === "error" ? "error" : step.kind === "pause" ? "wait" : step.kind;
  const isCutOff = ["interrupted", "expired", "withdrawn"].includes(step.status);
  return (
    <button
      type="button"
      className={`step ${kind}`}
      aria-current={isSelected}
      ref={isSelected ? reveal : undefined}
      onClick={() => onSelect(id)}
    >
      <span className="step-name" style={{ paddingLeft: `${depth}rem` }} title={step.label}>
        <Icon name={step.status === "running" ? "running" : kind} />
        <b>{(isWait(step) && WAITS[step.awaits || step.name]) || step.name}</b>
        {isCutOff && <span className="warn">{term(step.status)}</span>}
        <span className="muted line">{step.kind === "model" ? term(step.label) : step.label}</span>
      </span>
      <span className="step-figure">{tokens(step) > 0 && compact(tokens(step))}</span>
      <span className={isSlow ? "step-figure slow" : "step-figure"}>{duration(step.seconds)}</span>
      <span className="track">
        <i className={`bar ${kind}`} style={between(start, end)} />
      </span>
    </button>
  );
});
