import { Link } from "wouter";
import { useDirectory } from "../api/directory";
import type { Delivery, Event, RunSummary } from "../api/types";
import { compact, cost, duration, tokens } from "../lib/format";
import { t } from "../lib/i18n";
import { term } from "../lib/terms";
import logo from "../logo.svg";
import { RunBadge } from "./Badge";
import { Time } from "./Facts";
import { Files } from "./Files";
import { Alert } from "./States";
import { Markdown, Verbatim } from "./Text";

const KINDS: Record<string, string> = {
  ask: t("asks"),
  file: t("sent a file"),
  dm: t("in a direct message"),
};

export const workingSeconds = (run: RunSummary) =>
  run.finished_at === null ? null : run.finished_at - run.started_at - run.waited;

export function Heard({ event }: { event: Event }) {
  const { person, withNames } = useDirectory();
  const name = event.origin ? t("Ram's event") : person(event.user_id);
  return (
    <article className="message">
      {event.origin ? (
        <img className="avatar" src={logo} alt="" />
      ) : (
        <span className="avatar">{[...name][0]?.toUpperCase()}</span>
      )}
      <header>
        <strong>{name}</strong> <Time at={event.received_at} />
        <i>{[event.origin, event.note].filter(Boolean).join(" · ")}</i>
      </header>
      {event.origin ? (
        <Markdown text={withNames(event.text)} />
      ) : (
        <div className="plain">{withNames(event.text)}</div>
      )}
      <Files names={event.files} images={event.images} />
      {event.decision === "refused" && <Alert>{t("Refused: {reason}", { reason: event.reason })}</Alert>}
    </article>
  );
}

export function Posted({ post }: { post: Delivery }) {
  const { person, withNames } = useDirectory();
  return (
    <article className="message">
      <img className="avatar" src={logo} alt="" />
      <header>
        <strong>Ram</strong> <Time at={post.created_at} /> <i>{KINDS[post.kind]}</i>
        {post.ended && <i>{term(post.ended)}</i>}
        {post.status === "pending" && <i>{t("not delivered yet")}</i>}
      </header>
      <Markdown text={withNames(post.text)} />
      {post.detail && <Verbatim text={post.detail} />}
      {post.answer && (
        <p className="muted">{t("{name}: {text}", { name: person(post.answered_by), text: post.answer })}</p>
      )}
      {post.status === "failed" && <Alert>{t("Not delivered: {error}", { error: post.error })}</Alert>}
    </article>
  );
}

export function RunLink({ run }: { run: RunSummary }) {
  const figures = [
    run.finished_at !== null && duration(workingSeconds(run)),
    run.tool_calls > 0 && t("{n, plural, one {# tool call} other {# tool calls}}", { n: run.tool_calls }),
    tokens(run) > 0 && t("{n} tokens", { n: compact(tokens(run)) }),
    run.cost !== null && cost(run.cost),
  ];
  return (
    <Link href={`/runs/${run.id}`} className="run-link">
      <RunBadge run={run} /> <strong>{t("Run {id}", { id: run.id })}</strong>
      <span className="muted">{figures.filter(Boolean).join(" · ")}</span>
    </Link>
  );
}
