import type { EvaluationsShare, Totals as Found } from "../../api/types";
import { Sentence } from "../../components/Text";
import { conclusion } from "../../lib/evaluation";
import { percent } from "../../lib/format";
import { t } from "../../lib/i18n";
import { asPercent } from "../../lib/scale";
import { FiguresTable } from "./FiguresTable";

export function Totals({ evaluation, original, replay, answered, at_least_as_good, wins }: Found) {
  const { id, judge, statuses } = evaluation;
  return (
    <div className="totals">
      <section className="card findings">
        {at_least_as_good.total > 0 && <h2>{conclusion(wins)}</h2>}
        <Interval title={t("Answered")} of={answered} />
        <Interval title={t("At least as good (model-labelled)")} of={at_least_as_good} />
        <Interval title={t("Better, where the two differ (model-labelled)")} of={wins} />
        <Note when={!answered.total} text={t("No replay can be compared yet.")} />
        <Note when={!judge} text={t("No judge compared the answers. `ram eval --judge NAME` adds one.")} />
        <Note
          when={statuses.diverged}
          text={t(
            "Diverged: {n, number}. These wanted a call that a replay cannot make. They are not wrong, and the totals leave them out.",
            { n: statuses.diverged },
          )}
        />
        <Note
          when={statuses.pending}
          text={t(
            "Not replayed yet: {n, number}. If `ram eval` has stopped, `ram eval resume {id}` goes on.",
            { n: statuses.pending, id },
          )}
        />
      </section>
      {answered.total > 0 && (
        <FiguresTable
          title={t("Total of {n, plural, one {# run} other {# runs}}", { n: answered.total })}
          original={original}
          replay={replay}
        />
      )}
    </div>
  );
}

function Note({ when, text }: { when: unknown; text: string }) {
  if (!when) return null;
  return (
    <p className="muted">
      <Sentence text={text} />
    </p>
  );
}

/** A share and its confidence interval, on a scale from 0 to 100%. */
function Interval({ title, of: { count, total, low, high } }: { title: string; of: EvaluationsShare }) {
  if (!total) return null;
  const range = { count, total, low: percent(low, 1), high: percent(high, 1) };
  return (
    <div className="interval">
      <span>{title}</span>
      <strong>{percent(count, total)}</strong>
      <div className="interval-scale">
        <i style={{ left: asPercent(low), width: asPercent(high - low) }} />
        <b style={{ left: asPercent(count / total) }} />
      </div>
      <small className="muted">
        {t("{count, number} of {total, number}; 95% interval {low} to {high}", range)}
      </small>
    </div>
  );
}
