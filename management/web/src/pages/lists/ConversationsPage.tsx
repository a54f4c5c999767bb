import { useDirectory } from "../../api/directory";
import type { ConversationMatch } from "../../api/types";
import { RunBadge } from "../../components/Badge";
import { Time } from "../../components/Facts";
import { Header } from "../../components/Header";
import { type Column, Name } from "../../components/Table";
import { compact, cost } from "../../lib/format";
import { t } from "../../lib/i18n";
import { Filters } from "./Filters";
import { ListPage, Subject } from "./ListPage";

const linkOf = (match: ConversationMatch) => `/conversations/${match.conversation.id}`;

export function ConversationsPage() {
  const { person, channel } = useDirectory();
  const columns: Column<ConversationMatch>[] = [
    { title: t("Status"), cell: ({ run }) => <RunBadge run={run} /> },
    {
      title: t("Conversation"),
      look: "wide",
      cell: (match) => <Subject href={linkOf(match)} title={match.conversation.title} run={match.run} />,
    },
    { title: t("Started by"), cell: ({ conversation }) => <Name>{person(conversation.user_id)}</Name> },
    { title: t("Channel"), cell: ({ conversation }) => <Name>{channel(conversation.channel)}</Name> },
    { title: t("Runs|count"), look: "number", cell: ({ conversation }) => conversation.runs },
    { title: t("Tokens"), look: "number", cell: ({ conversation }) => compact(conversation.tokens) },
    { title: t("Cost"), look: "number", cell: ({ conversation }) => cost(conversation.cost) },
    { title: t("When"), look: "number", cell: ({ run }) => <Time at={run.started_at} /> },
  ];
  return (
    <ListPage columns={columns} linkOf={linkOf}>
      <Header title={t("Conversations")} />
      <Filters />
    </ListPage>
  );
}
