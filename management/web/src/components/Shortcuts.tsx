import { useRef } from "react";
import { useKeys } from "../lib/hooks";
import { t } from "../lib/i18n";

const KEYS: [keys: string[], action: string][] = [
  [["/"], t("Search")],
  [["j", "k"], t("Next and previous row, or run")],
  [["Enter"], t("Open the row")],
  [["↓", "↑"], t("Next and previous step of a run")],
  [["Esc"], t("Back to the list")],
  [["?"], t("This help")],
];

export function Shortcuts() {
  const panel = useRef<HTMLDivElement>(null);
  useKeys({ "?": () => panel.current?.togglePopover() });
  return (
    <div ref={panel} id="shortcuts" className="card shortcuts" popover="auto">
      <h2>{t("Keyboard shortcuts")}</h2>
      {KEYS.map(([keys, action]) => (
        <p key={action}>
          <span>{action}</span>
          {keys.map((key) => (
            <kbd key={key}>{key}</kbd>
          ))}
        </p>
      ))}
    </div>
  );
}
