import { createContext, type ReactNode, use, useMemo } from "react";
import { t } from "../lib/i18n";
import { useApi } from "./client";
import type { Directory } from "./types";

const UNKNOWN: Directory = { team: "", url: "", names: {}, people: [], channels: [], tools: [] };

function lookUps(directory: Directory) {
  const names = new Map(Object.entries(directory.names));
  const name = (id: string) => names.get(id) ?? id;
  return {
    ...directory,
    name,
    person: (id: string) => names.get(id) ?? (id || t("Automation")),
    channel: (id: string) => (id.startsWith("D") ? t("Direct message") : `#${name(id)}`),
    /** For a list of channels, where DMs must differ from each other. */
    place: (id: string) => (id.startsWith("D") ? t("DM {name}", { name: name(id) }) : `#${name(id)}`),
    /** Slack writes a mention as <@U123>. */
    withNames: (text: string) => text.replace(/<@(\w+)(?:\|[^>]*)?>/g, (_, id) => `@${name(id)}`),
    slackLink: (channel: string, ts: string | null) =>
      ts && /^https?:/.test(directory.url)
        ? `${directory.url.replace(/\/$/, "")}/archives/${channel}/p${ts.replace(".", "")}`
        : null,
  };
}

const Context = createContext(lookUps(UNKNOWN));

export function DirectoryProvider({ children }: { children: ReactNode }) {
  const { data = UNKNOWN } = useApi<Directory>("/api/directory", { refreshInterval: 30_000 });
  return <Context value={useMemo(() => lookUps(data), [data])}>{children}</Context>;
}

export const useDirectory = () => use(Context);
