import { useState } from "react";
import { download } from "../api/client";
import { useDirectory } from "../api/directory";
import type { Conversation } from "../api/types";
import { t } from "../lib/i18n";
import { Icon } from "./Icon";
import { Alert } from "./States";
import { OutsideLink } from "./Text";

export function SlackLink({ to }: { to: Conversation }) {
  const href = useDirectory().slackLink(to.channel, to.thread_ts);
  return (
    href && (
      <OutsideLink className="button" href={href}>
        <Icon name="outside" /> Slack
      </OutsideLink>
    )
  );
}

export function Export({ kind, id }: { kind: "run" | "conversation"; id: number }) {
  const [problem, setProblem] = useState("");
  const save = (content: string) =>
    download(`/api/${kind}s/${id}/export.md?content=${content}`, `${kind}-${id}-${content}.md`).then(
      () => setProblem(""),
      (error: Error) => setProblem(error.message),
    );
  return (
    <>
      <fieldset className="segments export" aria-label={t("Download as Markdown")}>
        <button type="button" title={t("Download every step as Markdown")} onClick={() => save("trace")}>
          <Icon name="download" /> {t("Full trace")}
        </button>
        <button
          type="button"
          title={t("Download what was said as Markdown")}
          onClick={() => save("messages")}
        >
          {t("Messages")}
        </button>
      </fieldset>
      {problem && <Alert>{problem}</Alert>}
    </>
  );
}
