import { Link } from "wouter";
import { type Page, useApi } from "../api/client";
import { useDirectory } from "../api/directory";
import type { Delivery, Event, Explanation } from "../api/types";
import { Facts, Time } from "../components/Facts";
import { Header } from "../components/Header";
import { Heard, Posted, RunLink } from "../components/Messages";
import { Pager } from "../components/Pager";
import { SearchBox } from "../components/SearchBox";
import { Empty, Loaded } from "../components/States";
import { type Column, Name, Table } from "../components/Table";
import { Sentence } from "../components/Text";
import { IN_PLACE, useQuery } from "../lib/hooks";
import { t } from "../lib/i18n";
import { term } from "../lib/terms";

export function WhyPage() {
  const [query, change] = useQuery();
  const { person, channel } = useDirectory();
  const link = query.get("link") ?? "";
  const explanation = useApi<Explanation>(link ? `/api/why?${new URLSearchParams({ link })}` : null, {
    refreshInterval: 5000,
  });
  const refused: Column<Event>[] = [
    { title: t("When"), cell: (event) => <Time at={event.received_at} /> },
    { title: t("Person"), cell: (event) => <Name>{person(event.user_id)}</Name> },
    { title: t("Channel"), cell: (event) => <Name>{channel(event.channel)}</Name> },
    {
      title: t("Reason"),
      look: "wide",
      cell: (event) => (
        <div className="plain">
          <Sentence text={event.reason} />
        </div>
      ),
    },
  ];
  return (
    <div className="page">
      <Header
        title={t("Why didn't it answer?")}
        about={t("In Slack, open the message's menu and choose Copy link.")}
      />
      <div className="filters">
        <SearchBox
          label={t("Paste a link to a Slack message")}
          value={link}
          onChange={(text) => change({ link: text }, IN_PLACE)}
        />
      </div>
      {link && <Loaded from={explanation}>{(found) => <Verdict {...found} />}</Loaded>}
      <Problems title={t("Refused messages")} list="refusals" columns={refused} />
      <Problems title={t("Failed deliveries")} list="failed-deliveries" columns={UNDELIVERED} />
    </div>
  );
}

const UNDELIVERED: Column<Delivery>[] = [
  { title: t("When"), cell: (post) => <Time at={post.created_at} /> },
  { title: t("Kind"), cell: (post) => term(post.kind) },
  {
    title: t("Conversation"),
    cell: (post) => (
      <Link href={`/conversations/${post.conversation_id}`}>
        {t("Conversation {id}", { id: post.conversation_id })}
      </Link>
    ),
  },
  {
    title: t("Error"),
    look: "wide",
    cell: (post) => (
      <>
        <div className="plain">{post.error}</div>
        <div className="line muted">{post.text}</div>
      </>
    ),
  },
];

function Verdict({ verdict, event, run, deliveries }: Explanation) {
  const stages = event && {
    [t("Event")]: <Heard event={event} />,
    [t("Decision")]: (
      <>
        {term(event.decision)}{" "}
        {event.conversation_id && (
          <Link href={`/conversations/${event.conversation_id}`}>
            {t("in conversation {id}", { id: event.conversation_id })}
          </Link>
        )}
      </>
    ),
    [event.decision === "pending" ? t("Ahead of it") : t("Run")]: run && <RunLink run={run} />,
    [t("Delivery")]: deliveries.length > 0 && deliveries.map((post) => <Posted key={post.id} post={post} />),
  };
  return (
    <section className="card verdict">
      <p>
        <Sentence text={verdict} />
      </p>
      {stages && <Facts className="pairs" of={stages} />}
    </section>
  );
}

function Problems<T extends { id: number }>({
  title,
  list,
  columns,
}: {
  title: string;
  list: string;
  columns: Column<T>[];
}) {
  const [query, change] = useQuery();
  const offset = Number(query.get(list));
  const page = useApi<Page<T>>(`/api/${list}?offset=${offset}`, { refreshInterval: 10_000 });
  return (
    <section className="card">
      <h2>{title}</h2>
      <Loaded from={page}>
        {({ items, more }) => (
          <>
            {items.length ? (
              <Table columns={columns} rows={items} keyOf={(item) => item.id} />
            ) : (
              <Empty title={t("None")} />
            )}
            <Pager
              offset={offset}
              more={more}
              onChange={(next) => change({ [list]: next ? `${next}` : null })}
            />
          </>
        )}
      </Loaded>
    </section>
  );
}
