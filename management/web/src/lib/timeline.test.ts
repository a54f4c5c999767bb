import { describe, expect, test } from "vitest";
import type { TraceStep } from "../api/types";
import { preparing, rows, timeline } from "./timeline";

function step(
  kind: TraceStep["kind"],
  id: number,
  started_at: number,
  finished_at: number | null,
  parent_id: number | null = null,
): TraceStep {
  const usage = {
    seconds: 0,
    awaits: "" as const,
    first_token_at: null,
    input_tokens: 0,
    cached_tokens: 0,
    output_tokens: 0,
    cost: null,
  };
  return { kind, id, started_at, finished_at, parent_id, name: "", label: "", status: "ok", ...usage };
}

describe("the time axis", () => {
  test("fits the run to the whole width", () => {
    const { place, working } = timeline({ start: 100, end: 110 }, [step("model", 1, 100, 104)], 500);
    expect([100, 105, 110].map(place)).toEqual([0, 0.5, 1]);
    expect(working).toBe(10);
  });

  test("folds a night's wait into a narrow break", () => {
    const { place, working, breaks } = timeline({ start: 0, end: 36_002 }, [step("wait", 1, 1, 36_001)], 0);
    expect(working).toBe(2);
    expect(breaks).toEqual([{ start: expect.closeTo(0.47), end: expect.closeTo(0.53) }]);
    expect(place(36_002)).toBeCloseTo(1);
  });

  test("counts waits that overlap once", () => {
    const { working, breaks } = timeline(
      { start: 0, end: 100 },
      [step("wait", 1, 10, 60), step("wait", 2, 20, 90)],
      0,
    );
    expect([working, breaks.length]).toEqual([20, 1]);
  });

  test("reaches to a background step that outlasts its run", () => {
    expect(timeline({ start: 0, end: 5 }, [step("tool", 1, 1, null)], 50).place(25)).toBe(0.5);
  });

  test("never runs backwards or off the axis, however many waits there are", () => {
    const waits = Array.from({ length: 50 }, (_, n) => step("wait", n, n * 10, n * 10 + 7));
    const { place } = timeline({ start: 0, end: 500 }, waits, 0);
    const places = Array.from({ length: 520 }, (_, n) => place(n - 10));
    expect(places).toEqual(places.toSorted((a, b) => a - b));
    expect([places[0], places.at(-1)]).toEqual([0, 1]);
  });

  test("copes with a run that took no time", () => {
    expect(timeline({ start: 5, end: 5 }, [step("wait", 1, 5, 5)], 5).place(5)).toBe(0);
  });
});

test("a tool is followed by the steps inside it, and one whose tool is unknown is still shown", () => {
  const steps = [
    step("tool", 1, 0, 9),
    step("model", 1, 1, 2),
    step("tool", 2, 3, 5, 1),
    step("model", 2, 4, 5, 2),
    step("wait", 1, 6, 7, 99),
  ];
  expect(rows(steps).map((row) => `${row.depth} ${row.key}`)).toEqual([
    "0 tool-1",
    "1 tool-2",
    "2 model-2",
    "0 model-1",
    "0 wait-1",
  ]);
});

test("the time before the first step counts as preparing once it is over 100 ms", () => {
  const run = { start: 10, end: 15 };
  expect(preparing(run, [step("model", 1, 12, 15)])).toEqual({ start: 10, end: 12 });
  expect(preparing(run, [step("model", 1, 10.05, 15)])).toBeNull();
  expect(preparing(run, [])).toEqual(run);
});
