import type { ReactNode } from "react";
import { exactMoment, moment } from "../lib/format";

/** Labelled values. One that is empty is left out. */
export function Facts({ of, className = "facts" }: { of: Record<string, ReactNode>; className?: string }) {
  return (
    <dl className={className}>
      {Object.entries(of)
        .filter(([, value]) => value)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

export function Time({ at }: { at: number }) {
  return <time title={exactMoment(at)}>{moment(at)}</time>;
}
