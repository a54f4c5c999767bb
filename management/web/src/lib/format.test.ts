import { expect, test, vi } from "vitest";
import { cost, duration, percent } from "./format";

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

test("in Chinese, numbers, durations, dates and lists are written the Chinese way", async () => {
  vi.stubGlobal("document", { documentElement: { lang: "zh" } });
  vi.stubGlobal("localStorage", { getItem: () => null });
  vi.resetModules();
  const zh = await import("./format");
  vi.unstubAllGlobals();
  expect([125, 120, 259_200].map(zh.duration)).toEqual(["2 分 5 秒", "2 分钟", "3 天"]);
  expect([zh.compact(123_456), zh.cost(1.5), zh.list(["a", "b"])]).toEqual(["12.3万", "$1.50", "a、b"]);
  expect(zh.moment(new Date(2027, 0, 4, 9, 5).getTime() / 1000)).toBe("1月4日 09:05");
});
