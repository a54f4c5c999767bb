import { useRef } from "react";
import { useKeys } from "../lib/hooks";

const KEYS: [keys: string[], action: string][] = [
  [["/"], "Search"],
  [["j", "k"], "Next and previous row, or run"],
  [["Enter"], "Open the row"],
  [["↓", "↑"], "Next and previous step of a run"],
  [["Esc"], "Back to the list"],
  [["?"], "This help"],
];

export function Shortcuts() {
  const panel = useRef<HTMLDivElement>(null);
  useKeys({ "?": () => panel.current?.togglePopover() });
  return (
    <div ref={panel} id="shortcuts" className="card shortcuts" popover="auto">
      <h2>Keyboard shortcuts</h2>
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
