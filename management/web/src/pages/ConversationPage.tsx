import { Fragment } from "react";
import { useLocation } from "wouter";
import { useApi } from "../api/client";
import { useDirectory } from "../api/directory";
import type { Thread } from "../api/types";
import { Export, SlackLink } from "../components/Actions";
import { Header } from "../components/Header";
import { Heard, Posted, RunLink } from "../components/Messages";
import { Pager } from "../components/Pager";
import { Loaded } from "../components/States";
import { Markdown } from "../components/Text";
import { compact, cost, moment } from "../lib/format";
import { useKeys, useQuery } from "../lib/hooks";
import { t } from "../lib/i18n";
import { trail } from "../lib/trail";

export function ConversationPage({ id }: { id: string }) {
  const [query, change] = useQuery();
  const [, navigate] = useLocation();
  const offset = Number(query.get("offset"));
  const thread = useApi<Thread>(`/api/conversations/${id}?offset=${offset}`, { refreshInterval: 2000 });
  useKeys({ Escape: () => navigate(trail.href || "/conversations") });
  return (
    <div className="page narrow">
      <Loaded from={thread}>
        {(found) => (
          <>
            <Title thread={found} />
            {found.summary && (
              <details className="card fold">
                <summary>{t("The model now reads the early turns as a summary")}</summary>
                <Markdown text={found.summary} />
              </details>
            )}
            <Pager
              offset={offset}
              more={found.more}
              onChange={(next) => change({ offset: next ? `${next}` : null })}
            />
            <Turns thread={found} />
          </>
        )}
      </Loaded>
    </div>
  );
}

function Title({ thread: { conversation } }: { thread: Thread }) {
  const { channel, withNames } = useDirectory();
  const about = [
    channel(conversation.channel),
    moment(conversation.created_at),
    t("{n, plural, one {# run} other {# runs}}", { n: conversation.runs }),
    t("{n} tokens", { n: compact(conversation.tokens) }),
    conversation.cost !== null && cost(conversation.cost),
  ];
  return (
    <Header
      title={withNames(conversation.title) || t("Conversation {id}", { id: conversation.id })}
      about={about.filter(Boolean).join(" · ")}
    >
      <SlackLink to={conversation} />
      <Export kind="conversation" id={conversation.id} />
    </Header>
  );
}

/** Each run's link follows the last message that belongs to it. */
function Turns({ thread }: { thread: Thread }) {
  const entries = [
    ...thread.events.map((event) => ({
      key: `event-${event.id}`,
      at: event.received_at,
      runId: event.run_id,
      view: <Heard event={event} />,
    })),
    ...thread.deliveries.map((post) => ({
      key: `post-${post.id}`,
      at: post.created_at,
      runId: post.run_id,
      view: <Posted post={post} />,
    })),
  ].sort((a, b) => a.at - b.at);
  const runAfter = new Map(
    thread.runs.map((run) => [entries.findLast((entry) => entry.runId === run.id), run]),
  );
  return (
    <section className="card thread">
      {entries.map((entry) => {
        const run = runAfter.get(entry);
        return (
          <Fragment key={entry.key}>
            {entry.view}
            {run && <RunLink run={run} />}
          </Fragment>
        );
      })}
    </section>
  );
}
