import { expect, test } from "vitest";
import { conclusion } from "./evaluation";

test.each([
  [{ count: 3, total: 3, low: 0.44, high: 1 }, "no clear difference"],
  [{ count: 0, total: 0, low: 0, high: 1 }, "no clear difference"],
  [{ count: 9, total: 10, low: 0.6, high: 0.98 }, "prefers the replays"],
  [{ count: 1, total: 10, low: 0.02, high: 0.4 }, "prefers the original"],
])("wins of %j mean: %s", (wins, text) => {
  expect(conclusion(wins)).toContain(text);
});
