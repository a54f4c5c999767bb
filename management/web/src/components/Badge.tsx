import { useApi } from "../api/client";
import type { RunSummary, Status } from "../api/types";
import { term } from "../lib/terms";
import { Icon, type IconName } from "./Icon";

const LOOKS: [tone: string, icon: IconName, statuses: string[]][] = [
  ["good", "ok", ["answered", "ok", "delivered", "enabled", "active", "connected", "done"]],
  ["bad", "error", ["failed", "error", "broken", "down"]],
  ["good", "up", ["liked", "better"]],
  ["bad", "down", ["disliked", "worse"]],
  ["muted", "same", ["same"]],
  ["muted", "why", ["unclear"]],
  ["warn", "fork", ["diverged"]],
  ["busy", "running", ["running", "pending"]],
  ["warn", "wait", ["waiting", "open", "paused", "unfinished"]],
];

export function Badge({ status }: { status: string }) {
  const [tone, icon] =
    LOOKS.find(([, , statuses]) => statuses.includes(status)) ?? (["muted", "stop"] as const);
  return (
    <span className={`badge ${tone}`}>
      <Icon name={icon} />
      {term(status)}
    </span>
  );
}

/** A run's row still says "running" while no Ram is there to run it. */
export function useRunStatus(run: RunSummary): string {
  const { data } = useApi<Status>("/api/status", { revalidateIfStale: false });
  return run.status === "running" && data?.nodes.length === 0 ? "paused" : run.status;
}

export function RunBadge({ run }: { run: RunSummary }) {
  return <Badge status={useRunStatus(run)} />;
}
