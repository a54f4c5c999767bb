import type { Part } from "../api/types";
import { t } from "./i18n";

/** In the order in which a request holds them. */
export const KINDS: Record<Part["kind"], string> = {
  system: t("System text"),
  tools: t("Tool schemas"),
  summary: t("Summary"),
  thread: t("Thread messages"),
  replies: t("Model's replies"),
  results: t("Tool results"),
  images: t("Images"),
};

export const label = ({ kind, name }: Part) => (name ? t("Results of {name}", { name }) : KINDS[kind]);
export const total = (parts: Part[]) => parts.reduce((sum, part) => sum + part.tokens, 0);

/** Ram's estimates give the shares. The provider's count, if there is one, gives the size. */
export function scaled(parts: Part[], counted: number): Part[] {
  const factor = counted / total(parts) || 1;
  return parts.map((part) => ({ ...part, tokens: Math.round(part.tokens * factor) }));
}
