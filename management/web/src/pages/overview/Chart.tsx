import { useState } from "react";
import { Link } from "wouter";
import type { Interval, Overview } from "../../api/types";
import { clock, day, moment, NONE } from "../../lib/format";
import { t } from "../../lib/i18n";
import { asPercent, axisTop, paths } from "../../lib/scale";

export interface Series {
  name: string;
  color: "accent" | "teal" | "warn" | "bad";
  value: (interval: Interval) => number | null;
}

interface Props {
  title: string;
  overview: Overview;
  series: Series[];
  format: (value: number) => string;
  /** In place of stacked bars. */
  lines?: boolean;
}

const LABELS = 7;

/** The legend shows the figures of the interval under the pointer, else of the whole period. */
export function Chart({ title, overview: { series: intervals, step, total }, series, format, lines }: Props) {
  const [pointed, setPointed] = useState<Interval>();
  const height = (interval: Interval) => {
    const values = series.map(({ value }) => value(interval) ?? 0);
    return lines ? Math.max(...values) : values.reduce((sum, value) => sum + value);
  };
  const top = axisTop(Math.max(...intervals.map(height)));
  const labelEvery = Math.ceil(intervals.length / LABELS);
  return (
    <figure className="card chart">
      <figcaption>
        <h2>{pointed ? moment(pointed.start) : title}</h2>
        {series.map(({ name, color, value }) => {
          const figure = value(pointed ?? total);
          return (
            <span key={name} className={`legend ink-${color}`}>
              {name} <b>{figure === null ? NONE : format(figure)}</b>
            </span>
          );
        })}
      </figcaption>
      <div className="axis">
        <span>{format(top)}</span>
        <span>{format(top / 2)}</span>
        <span>0</span>
      </div>
      <div className="plot">
        {intervals.map((interval, index) => (
          <Link
            key={interval.start}
            href={`/runs?since=${interval.start}&until=${interval.end}`}
            aria-label={t("Runs from {start}", { start: moment(interval.start) })}
            tabIndex={-1}
            onPointerEnter={() => setPointed(interval)}
            onPointerLeave={() => setPointed(undefined)}
          >
            {!lines &&
              series.map(({ name, color, value }) => (
                <i
                  key={name}
                  className={`ink-${color}`}
                  style={{ height: asPercent((value(interval) ?? 0) / top) }}
                />
              ))}
            {(intervals.length - 1 - index) % labelEvery === 0 && (
              <span className={(intervals.length - 1 - index) % (2 * labelEvery) ? "minor" : undefined}>
                {(step === 3600 ? clock : day)(interval.start)}
              </span>
            )}
          </Link>
        ))}
        {lines && (
          <svg viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true">
            {series.toReversed().map(({ name, color, value }) => {
              const { line, dots } = paths(intervals.map(value), top);
              return (
                <g key={name} className={`ink-${color}`}>
                  <path d={line} strokeWidth={1.5} />
                  <path d={dots} strokeWidth={5} />
                </g>
              );
            })}
          </svg>
        )}
      </div>
    </figure>
  );
}
