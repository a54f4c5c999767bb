import { useDirectory } from "../api/directory";
import type { Vote } from "../api/types";
import { t } from "../lib/i18n";
import { Badge } from "./Badge";
import { Facts, Time } from "./Facts";

export function VoteBadge({ vote }: { vote: Vote }) {
  return <Badge status={vote.score > 0 ? "liked" : "disliked"} />;
}

/** What a person wrote with a thumbs down. */
export function VoteText({ vote: { comment, correction } }: { vote: Vote }) {
  if (!comment && !correction) return null;
  const text = { [t("What was wrong")]: comment, [t("The right answer")]: correction };
  return <Facts className="pairs plain vote-text" of={text} />;
}

/** The votes that come with an explanation. */
export function ExplainedVotes({ votes }: { votes: Vote[] }) {
  const { person } = useDirectory();
  const explained = votes.filter((vote) => vote.comment || vote.correction);
  if (!explained.length) return null;
  return (
    <div className="votes">
      {explained.map((vote) => (
        <article key={vote.user_id}>
          <header>
            <VoteBadge vote={vote} /> <strong>{person(vote.user_id)}</strong> <Time at={vote.created_at} />
          </header>
          <VoteText vote={vote} />
        </article>
      ))}
    </div>
  );
}
