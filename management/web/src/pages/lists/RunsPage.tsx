import { useDirectory } from "../../api/directory";
import type { RunSummary } from "../../api/types";
import { RunBadge } from "../../components/Badge";
import { Time } from "../../components/Facts";
import { Header } from "../../components/Header";
import { workingSeconds } from "../../components/Messages";
import { type Column, Name } from "../../components/Table";
import { compact, cost, duration, NONE, tokens } from "../../lib/format";
import { t } from "../../lib/i18n";
import { Filters } from "./Filters";
import { ListPage, Subject } from "./ListPage";

const linkOf = (run: RunSummary) => `/runs/${run.id}`;

export function RunsPage() {
  const { person, channel } = useDirectory();
  const columns: Column<RunSummary>[] = [
    { title: t("Status"), cell: (run) => <RunBadge run={run} /> },
    {
      title: t("Question and answer"),
      look: "wide",
      cell: (run) => <Subject href={linkOf(run)} title={run.question} run={run} />,
    },
    { title: t("Person"), cell: (run) => <Name>{run.origin ? t("Ram's event") : person(run.user_id)}</Name> },
    { title: t("Channel"), cell: (run) => <Name>{channel(run.channel)}</Name> },
    { title: t("Tools"), look: "number", cell: (run) => run.tool_calls || NONE },
    { title: t("Time|taken"), look: "number", cell: (run) => duration(workingSeconds(run)) },
    { title: t("Tokens"), look: "number", cell: (run) => compact(tokens(run)) },
    { title: t("Cost"), look: "number", cell: (run) => cost(run.cost) },
    { title: t("Started"), look: "number", cell: (run) => <Time at={run.started_at} /> },
  ];
  return (
    <ListPage columns={columns} linkOf={linkOf}>
      <Header title={t("Runs")} />
      <Filters />
    </ListPage>
  );
}
