/** The top of a chart's axis: a round number at or above the largest value, with a round half. */
export function axisTop(largest: number): number {
  if (largest <= 0) return 2;
  const power = 10 ** Math.floor(Math.log10(largest));
  const step = [2, 4, 6, 8].find((multiple) => multiple * power >= largest) ?? 10;
  return largest === power && power !== 1 ? largest : step * power;
}

/** SVG paths through the middle of each slot of a 100 by 100 box. The line has a gap for a missing value. */
export function paths(values: (number | null)[], top: number): { line: string; dots: string } {
  const points = values.map((value, index) =>
    value === null ? "" : `${((index + 0.5) / values.length) * 100},${100 - (value / top) * 100}`,
  );
  return {
    line: points.map((point, index) => point && `${points[index - 1] ? "L" : "M"}${point}`).join(""),
    dots: points.map((point) => point && `M${point}h0`).join(""),
  };
}

export const asPercent = (fraction: number) => `${fraction * 100}%`;
