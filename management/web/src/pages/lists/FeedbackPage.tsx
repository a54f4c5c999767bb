import { useDirectory } from "../../api/directory";
import type { RatedRun } from "../../api/types";
import { Time } from "../../components/Facts";
import { Header } from "../../components/Header";
import { type Column, Name } from "../../components/Table";
import { VoteBadge, VoteText } from "../../components/Votes";
import { t } from "../../lib/i18n";
import { FeedbackFilters } from "./Filters";
import { ListPage, Subject } from "./ListPage";

const linkOf = ({ run }: RatedRun) => `/runs/${run.id}`;

export function FeedbackPage() {
  const { person, channel } = useDirectory();
  const columns: Column<RatedRun>[] = [
    { title: t("Feedback"), cell: ({ vote }) => <VoteBadge vote={vote} /> },
    {
      title: t("Question and answer"),
      look: "wide",
      cell: (rated) => (
        <>
          <Subject href={linkOf(rated)} title={rated.run.question} run={rated.run} />
          <VoteText vote={rated.vote} />
        </>
      ),
    },
    { title: t("Person"), cell: ({ vote }) => <Name>{person(vote.user_id)}</Name> },
    { title: t("Channel"), cell: ({ run }) => <Name>{channel(run.channel)}</Name> },
    { title: t("When"), look: "number", cell: ({ vote }) => <Time at={vote.created_at} /> },
  ];
  return (
    <ListPage
      columns={columns}
      linkOf={linkOf}
      keyOf={({ vote }) => `${vote.run_id}-${vote.user_id}`}
      whenEmpty={t("Press a thumb under one of Ram's answers in Slack, and it shows up here.")}
    >
      <Header title={t("Feedback")} />
      <FeedbackFilters />
    </ListPage>
  );
}
