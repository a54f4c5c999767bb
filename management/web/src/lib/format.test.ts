import { expect, test } from "vitest";
import { cost, duration, heading, percent } from "./format";

test.each([
  [0.0421, "42 ms"],
  [0.9999, "1 s"],
  [12.34, "12.3 s"],
  [59.99, "1 min"],
  [125, "2 min 5 s"],
  [3599.9, "1 h"],
  [5400, "1 h 30 min"],
  [259_200, "3 days"],
  [null, "–"],
])("%s seconds read as %s", (seconds, text) => {
  expect(duration(seconds)).toBe(text);
});

test("a small cost keeps its digits, and an unknown one is not shown as free", () => {
  expect([0.000123, 0, 1234.5, null].map(cost)).toEqual(["$0.00012", "$0.00", "$1,234.50", "–"]);
});

test("a share of nothing is not a number", () => {
  expect([percent(1, 3), percent(0, 0)]).toEqual(["33.3%", "–"]);
});

test("a key becomes a heading", () => {
  expect(["max_output_tokens", "model_id"].map(heading)).toEqual(["Max output tokens", "Model ID"]);
});
