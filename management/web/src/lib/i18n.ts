/** The reader's language, and text in it. A message is its own English text, in ICU MessageFormat. */

import { IntlMessageFormat, type PrimitiveType } from "intl-messageformat";

import zh from "../locales/zh.json";

/** What follows a "|" is not shown. It tells apart messages whose English is the same. */
type Message = keyof typeof zh;

const CHOICE = "ram.language";
const inBrowser = typeof document !== "undefined";
// The service writes the default into the page, from config.json or else from the browser's languages.
const byDefault = inBrowser ? document.documentElement.lang : "en";

export const language = ((inBrowser && localStorage.getItem(CHOICE)) || byDefault) === "zh" ? "zh" : "en";

/** It loads the page again, so text can be translated once, outside any component. */
export function switchLanguage(): void {
  const other = language === "zh" ? "en" : "zh";
  // Leaving the default is remembered; coming back follows the default again.
  localStorage.setItem(CHOICE, other === byDefault ? "" : other);
  location.reload();
}

const parsed = new Map<Message, IntlMessageFormat>();

export function t(message: Message, values?: Record<string, PrimitiveType>): string {
  const format =
    parsed.get(message) ??
    new IntlMessageFormat(language === "zh" ? zh[message] : message.replace(/\|.*/, ""), language);
  parsed.set(message, format);
  return format.format(values) as string;
}
