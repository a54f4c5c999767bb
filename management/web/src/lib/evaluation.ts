import type { Evaluation, EvaluationsShare } from "../api/types";
import { t } from "./i18n";

export const replays = ({ statuses }: Evaluation) => Object.values(statuses).reduce((sum, n) => sum + n, 0);
export const modelOf = ({ model }: Evaluation) => model || t("Each run's own model");

/** `wins` is the share of "better" among "better" and "worse". Only its whole interval counts as evidence. */
export function conclusion(wins: EvaluationsShare): string {
  if (wins.low > 0.5) return t("The judge prefers the replays.");
  if (wins.high < 0.5) return t("The judge prefers the original answers.");
  return t("These runs show no clear difference. More runs would narrow the interval.");
}
