import { expect, test } from "vitest";
import { axisTop, paths } from "./scale";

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
  expect(paths([0, 5, null, 10], 10)).toEqual({
    line: "M12.5,100L37.5,50M87.5,0",
    dots: "M12.5,100h0M37.5,50h0M87.5,0h0",
  });
});
