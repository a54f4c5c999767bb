import { useLocation } from "wouter";
import { useKeys } from "../lib/hooks";
import { t } from "../lib/i18n";
import { neighbour, trail } from "../lib/trail";

interface Props {
  parent: string;
  previous?: string | null;
  next?: string | null;
}

/** `j`, `k` and Esc follow the list that this page was opened from. Otherwise they go to these addresses. */
export function Neighbours(unlisted: Props) {
  const [path, navigate] = useLocation();
  const { parent, previous, next } =
    neighbour(path, 0) === null
      ? unlisted
      : { parent: trail.href, previous: neighbour(path, -1), next: neighbour(path, 1) };
  const go = (href: typeof next) => () => href && navigate(href);
  useKeys({ j: go(next), k: go(previous), Escape: go(parent) });
  return (
    <fieldset className="segments" aria-label={t("Other runs")}>
      <button type="button" disabled={!previous} onClick={go(previous)}>
        {t("Previous")} <kbd>k</kbd>
      </button>
      <button type="button" disabled={!next} onClick={go(next)}>
        {t("Next")} <kbd>j</kbd>
      </button>
    </fieldset>
  );
}
