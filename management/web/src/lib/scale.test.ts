import { expect, test } from "vitest";
import { axisTop, linePath } from "./scale";

test.each([
  [0, 2],
  [1, 2],
  [3, 4],
  [10, 10],
  [11, 20],
  [870, 1000],
  [0.031, 0.04],
])("an axis for %d ends at %d", (largest, top) => {
  expect(axisTop(largest)).toBeCloseTo(top);
});

test("a line has a gap where a value is missing", () => {
  expect(linePath([0, 5, null, 10], 10)).toBe("M12.5,100h0L37.5,50M87.5,0h0");
});
