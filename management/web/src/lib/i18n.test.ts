/** Keeps the catalogue true to the source. */

import { IntlMessageFormat } from "intl-messageformat";
import ts from "typescript";
import { expect, test } from "vitest";
import zh from "../locales/zh.json";

const SOURCES = import.meta.glob<string>(["../**/*.{ts,tsx}", "!**/*.test.ts", "!../api/types.ts"], {
  query: "?raw",
  import: "default",
  eager: true,
});
const PROSE = /^[A-Z][a-z]+\b|[a-z]{2} [a-z]{2}|^ [a-z]{2}|\p{Script=Han}/u;
const TEXT_ATTRIBUTES = ["title", "label", "aria-label", "alt", "placeholder", "about", "note"];
/** Names of products, keys and languages, which read the same in every language. */
const NAMES = ["Ram", "· Ram", "Slack", "Bearer", "Escape", "Esc", "Enter", "English", "中文"];

function scan(source: string, name = "page.tsx") {
  const found = { marked: [] as string[], unmarked: [] as string[] };
  function visit(node: ts.Node): void {
    if (ts.isPropertyAssignment(node) && ts.isStringLiteral(node.name)) {
      visit(node.initializer);
      return;
    }
    if (ts.isJsxAttribute(node) && node.name.getText() === "className") return;
    if (ts.isJsxElement(node) && ["kbd", "code"].includes(node.openingElement.tagName.getText())) return;
    if (ts.isJsxText(node) || ts.isStringLiteral(node) || ts.isTemplateLiteralToken(node)) {
      const { parent, text } = node;
      const isText = PROSE.test(text) || (/\p{L}/u.test(text) && isShown(node));
      if (ts.isCallExpression(parent) && parent.expression.getText() === "t") found.marked.push(text);
      else if (isText && !NAMES.includes(text.trim())) found.unmarked.push(text.trim());
    }
    ts.forEachChild(node, visit);
  }
  visit(ts.createSourceFile(name, source, ts.ScriptTarget.Latest, true));
  return found;
}

/** Whether the value becomes an element's content, or an attribute that people read. */
function isShown(node: ts.Node): boolean {
  const { parent } = node;
  if (ts.isJsxAttribute(parent)) return TEXT_ATTRIBUTES.includes(parent.name.getText());
  if (ts.isJsxElement(parent) || ts.isJsxFragment(parent)) return true;
  if (ts.isBinaryExpression(parent))
    return ["&&", "||", "??", "+"].includes(parent.operatorToken.getText()) && isShown(parent);
  const carriers = [
    ts.isJsxExpression,
    ts.isConditionalExpression,
    ts.isTemplateExpression,
    ts.isTemplateSpan,
  ];
  return carriers.some((is) => is(parent)) && isShown(parent);
}

/** The names of a message's placeholders. */
function placeholders(message: string): string[] {
  const names = new Set<string>();
  JSON.stringify(new IntlMessageFormat(message, "en").getAst(), (_key, part) => {
    if (part?.type && typeof part.value === "string") names.add(part.value);
    return part;
  });
  return [...names].sort();
}

const scanned = Object.entries(SOURCES).map(([name, source]) => ({ name, ...scan(source, name) }));

test("the catalogue has every message of the source, and no other", () => {
  expect(new Set(Object.keys(zh))).toEqual(new Set(scanned.flatMap(({ marked }) => marked)));
});

test("a translation is not empty, and has the placeholders of its message", () => {
  for (const [message, translation] of Object.entries(zh)) {
    expect(translation, message).not.toBe("");
    expect(placeholders(translation), message).toEqual(placeholders(message));
  }
});

test("all text for people goes through t()", () => {
  expect(scanned.flatMap(({ name, unmarked }) => unmarked.map((text) => `${name}: ${text}`))).toEqual([]);
});

test.each([
  "<p>hello</p>",
  '<img alt="hello" />',
  '<p>{isNew ? "hello" : t("Runs")}</p>',
  '<p className="a row">{kind === "file" && "hello"}</p>',
  'const column = { title: "Hello" }',
])("the check finds the unmarked text in %s", (source) => {
  expect(scan(source).unmarked).toEqual([expect.stringMatching(/^hello$/i)]);
});
