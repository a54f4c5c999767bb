import type { Trace } from "../../api/types";
import { Badge } from "../../components/Badge";
import { Facts } from "../../components/Facts";
import { Heard } from "../../components/Messages";
import { Verbatim } from "../../components/Text";
import { duration, list } from "../../lib/format";
import { t } from "../../lib/i18n";
import { term } from "../../lib/terms";
import { RunComposition } from "./Composition";

/** How the run began, what it was given, and whether its messages reached Slack. */
export function RunDetail({ trace }: { trace: Trace }) {
  const { run, events, deliveries } = trace;
  const { mode, messages, images, estimated_tokens, tools, first, last, summary } = run.context;
  const context = {
    [t("Agent")]: run.agent,
    [t("Mode")]: term(mode),
    [t("Last request")]:
      messages &&
      t(
        "The system prompt, and {messages, plural, one {# message} other {# messages}} of about {tokens, number} tokens",
        { messages, tokens: estimated_tokens },
      ),
    [t("History")]:
      last &&
      (summary
        ? t("Messages {first} to {last}, and a summary of the earlier ones", { first, last })
        : t("Messages {first} to {last}", { first, last })),
    [t("Images")]: images,
    [t("Tools offered")]: list(tools),
  };
  return (
    <>
      {run.traceback && (
        <>
          <h3>{t("Traceback")}</h3>
          <Verbatim text={run.traceback} />
        </>
      )}
      <RunComposition trace={trace} />
      <h3>{t("Started by|an event")}</h3>
      {events.map((event) => (
        <Heard key={event.id} event={event} />
      ))}
      <h3>{t("Context")}</h3>
      <Facts className="pairs" of={context} />
      <h3>{t("Delivery to Slack")}</h3>
      {!deliveries.length && <p className="muted">{t("Nothing has been sent.")}</p>}
      {deliveries.map((post) => (
        <p key={post.id} className="delivery">
          <Badge status={post.status} /> {term(post.kind)}
          <span className="muted">
            {post.delivered_at
              ? t("in {time}", { time: duration(post.delivered_at - post.created_at) })
              : post.error}
          </span>
        </p>
      ))}
    </>
  );
}
