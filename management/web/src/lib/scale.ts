/** The top of a chart's axis: a round number at or above the largest value, with a round half. */
export function axisTop(largest: number): number {
  if (largest <= 0) return 2;
  const power = 10 ** Math.floor(Math.log10(largest));
  const step = [2, 4, 6, 8].find((multiple) => multiple * power >= largest) ?? 10;
  return largest === power && power !== 1 ? largest : step * power;
}

/** An SVG path through the middle of each slot of a 100 by 100 box, with a gap for each missing value. */
export function linePath(values: (number | null)[], top: number): string {
  return values
    .map((value, index) => {
      if (value === null) return "";
      const point = `${((index + 0.5) / values.length) * 100},${100 - (value / top) * 100}`;
      // "h0" makes a lone value show as a dot.
      return (values[index - 1] ?? null) === null ? `M${point}h0` : `L${point}`;
    })
    .join("");
}

export const asPercent = (fraction: number) => `${fraction * 100}%`;
