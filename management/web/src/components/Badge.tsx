import { heading } from "../lib/format";
import { Icon, type IconName } from "./Icon";

const LOOKS: Record<string, [tone: string, icon: IconName]> = {
  answered: ["good", "ok"],
  ok: ["good", "ok"],
  delivered: ["good", "ok"],
  failed: ["bad", "error"],
  error: ["bad", "error"],
  refused: ["bad", "error"],
  running: ["busy", "running"],
  pending: ["busy", "running"],
  waiting: ["warn", "wait"],
  open: ["warn", "wait"],
};

export function Badge({ status }: { status: string }) {
  const [tone, icon] = LOOKS[status] ?? ["muted", "stop"];
  return (
    <span className={`badge ${tone}`}>
      <Icon name={icon} />
      {heading(status)}
    </span>
  );
}
