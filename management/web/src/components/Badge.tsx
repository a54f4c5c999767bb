import { heading } from "../lib/format";
import { Icon, type IconName } from "./Icon";

const LOOKS: [tone: string, icon: IconName, statuses: string[]][] = [
  ["good", "ok", ["answered", "ok", "delivered", "enabled", "active", "connected"]],
  ["bad", "error", ["failed", "error", "broken", "down"]],
  ["busy", "running", ["running", "pending"]],
  ["warn", "wait", ["waiting", "open"]],
];

export function Badge({ status }: { status: string }) {
  const [tone, icon] =
    LOOKS.find(([, , statuses]) => statuses.includes(status)) ?? (["muted", "stop"] as const);
  return (
    <span className={`badge ${tone}`}>
      <Icon name={icon} />
      {heading(status)}
    </span>
  );
}
