import { Link } from "wouter";
import type { Evaluation } from "../../api/types";
import { Badge } from "../../components/Badge";
import { Time } from "../../components/Facts";
import { Header } from "../../components/Header";
import type { Column } from "../../components/Table";
import { modelOf, replays } from "../../lib/evaluation";
import { cost, count, NONE } from "../../lib/format";
import { t } from "../../lib/i18n";
import { ListPage } from "../lists/ListPage";

const linkOf = (evaluation: Evaluation) => `/evaluations/${evaluation.id}`;

function verdicts({ judge, verdicts: { better = 0, same = 0, worse = 0 } }: Evaluation) {
  return judge
    ? t("{better, number} better, {same, number} same, {worse, number} worse", { better, same, worse })
    : NONE;
}

const COLUMNS: Column<Evaluation>[] = [
  { title: t("Status"), cell: ({ statuses }) => <Badge status={statuses.pending ? "unfinished" : "done"} /> },
  {
    title: t("Evaluation"),
    look: "wide",
    cell: (evaluation) => (
      <>
        <Link href={linkOf(evaluation)} className="row-link line">
          {t("Evaluation {id}", { id: evaluation.id })}
        </Link>
        <div className="line muted">{modelOf(evaluation)}</div>
      </>
    ),
  },
  { title: t("Replays"), look: "number", cell: (evaluation) => count(replays(evaluation)) },
  { title: t("Failed"), look: "number", cell: ({ statuses }) => count(statuses.failed ?? 0) },
  { title: t("Diverged"), look: "number", cell: ({ statuses }) => count(statuses.diverged ?? 0) },
  { title: t("Verdicts (model-labelled)"), cell: verdicts },
  { title: t("Cost"), look: "number", cell: (evaluation) => cost(evaluation.spent_cost) },
  { title: t("Started"), look: "number", cell: (evaluation) => <Time at={evaluation.created_at} /> },
];

export function EvaluationsPage() {
  return (
    <ListPage
      columns={COLUMNS}
      linkOf={linkOf}
      whenEmpty={t("Run `ram eval --model NAME` on the server, and the comparison shows up here.")}
    >
      <Header
        title={t("Evaluations")}
        about={t("Stored runs, answered again by another model or with changed prompts.")}
      />
    </ListPage>
  );
}
