import { Link } from "wouter";
import { useApi } from "../../api/client";
import { useDirectory } from "../../api/directory";
import type { Trace } from "../../api/types";
import { Export, SlackLink } from "../../components/Actions";
import { RunBadge, useRunStatus } from "../../components/Badge";
import { Facts, Time } from "../../components/Facts";
import { Files } from "../../components/Files";
import { Header } from "../../components/Header";
import { workingSeconds } from "../../components/Messages";
import { Neighbours } from "../../components/Neighbours";
import { Alert, Loaded } from "../../components/States";
import { Markdown } from "../../components/Text";
import { ExplainedVotes } from "../../components/Votes";
import { compact, cost, duration, list, percent } from "../../lib/format";
import { t } from "../../lib/i18n";
import { Steps } from "./Steps";

const isLive = (trace: Trace) =>
  [trace.run, ...trace.steps].some((part) => part.finished_at === null) ||
  trace.deliveries.some((post) => post.status === "pending");

// A finished run still changes now and then: feedback arrives, or a background job takes its next step.
const refreshInterval = (trace?: Trace) => (!trace || isLive(trace) ? 1000 : 3000);

export function RunPage({ id }: { id: string }) {
  const trace = useApi<Trace>(`/api/runs/${id}`, { refreshInterval });
  return (
    <div className="page run">
      <Loaded from={trace}>
        {(found) => (
          <>
            <Title trace={found} />
            <section className="card">
              <Summary trace={found} />
              <Exchange trace={found} />
              <ExplainedVotes votes={found.feedback} />
            </section>
            <Steps trace={found} />
          </>
        )}
      </Loaded>
    </div>
  );
}

function Title({ trace: { run, conversation, previous_id, next_id } }: { trace: Trace }) {
  const { person, channel } = useDirectory();
  const thread = `/conversations/${conversation.id}`;
  const linkTo = (id: number | null) => (id ? `/runs/${id}` : null);
  const who = { person: person(run.user_id), channel: channel(run.channel) };
  const about = (
    <span className="dotted">
      <span>{run.origin ? t("For {person} in {channel}", who) : t("{person} in {channel}", who)}</span>
      <Time at={run.started_at} />
      <Link href={thread}>{t("Open the conversation")}</Link>
    </span>
  );
  return (
    <Header title={t("Run {id}", { id: run.id })} about={about}>
      <Neighbours parent={thread} previous={linkTo(previous_id)} next={linkTo(next_id)} />
      <SlackLink to={conversation} />
      <Export kind="run" id={run.id} />
    </Header>
  );
}

function Summary({ trace: { run, steps, skills, feedback } }: { trace: Trace }) {
  const cached = steps.reduce((sum, step) => sum + step.cached_tokens, 0);
  const { person } = useDirectory();
  const facts = {
    [t("Status")]: <RunBadge run={run} />,
    [t("Working time")]: run.finished_at && duration(workingSeconds(run)),
    [t("Waited")]: run.waited && duration(run.waited),
    [t("Tokens")]: t("{input} in, {output} out", {
      input: compact(run.input_tokens),
      output: compact(run.output_tokens),
    }),
    [t("Cached")]: run.input_tokens && percent(cached, run.input_tokens),
    [t("Cost")]: run.cost !== null && cost(run.cost),
    [t("Model")]: run.model,
    [t("Agent")]: run.agent,
    [t("Skills")]: list(skills),
    [t("Feedback")]: list(
      feedback.map(({ score, user_id }) =>
        score > 0
          ? t("Liked by {name}", { name: person(user_id) })
          : t("Disliked by {name}", { name: person(user_id) }),
      ),
    ),
  };
  return <Facts className="facts strip" of={facts} />;
}

const WITHOUT_ANSWER: Record<string, string> = {
  answered: t("The run ended without a message."),
  running: t("Ram is working on it."),
  waiting: t("Ram waits for a person."),
  question: t("Ram waits for the answer to its question."),
  admin: t("Ram waits for an admin to approve a request."),
  asker: t("Ram waits for the asker to approve a request."),
  consent: t("Ram waits for the asker's consent to send a request to the admins. No admin has seen it yet."),
  outage: t("The model is not responding. Ram keeps trying."),
  paused: t("Ram is not running; it resumes at start."),
  stopped: t("The run was stopped."),
};

function Exchange({ trace: { run, steps, deliveries } }: { trace: Trace }) {
  const { withNames } = useDirectory();
  const status = useRunStatus(run);
  const awaited = run.retry_at ? "outage" : steps.find((step) => step.awaits)?.awaits;
  const undelivered = deliveries.findLast((post) => post.status === "failed");
  return (
    <div className="exchange">
      <div>
        <h3>{run.origin ? t("Ram's event: {origin}", { origin: run.origin }) : t("Question")}</h3>
        <div className="plain">{withNames(run.question)}</div>
        <Files names={run.files} />
      </div>
      <div>
        <h3>{t("Answer")}</h3>
        {undelivered && (
          <Alert>
            {undelivered.kind === "file"
              ? t("Not delivered ({file}): {error}", { file: undelivered.text, error: undelivered.error })
              : t("Not delivered: {error}", { error: undelivered.error })}
          </Alert>
        )}
        {run.status === "failed" && <Alert>{run.error}</Alert>}
        {run.answer ? (
          <Markdown text={withNames(run.answer)} />
        ) : (
          <p className="muted">{WITHOUT_ANSWER[(status === "waiting" && awaited) || status]}</p>
        )}
      </div>
    </div>
  );
}
