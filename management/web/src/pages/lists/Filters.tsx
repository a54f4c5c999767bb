import { useDirectory } from "../../api/directory";
import { Dropdown, Segments } from "../../components/Choice";
import { SearchBox } from "../../components/SearchBox";
import { moment } from "../../lib/format";
import { IN_PLACE, useQuery } from "../../lib/hooks";
import { language, t } from "../../lib/i18n";
import { parseMoment } from "../../lib/moments";
import { term } from "../../lib/terms";

type Option = [value: string, text: string];

const STATUSES: Option[] = [
  ["", t("All")],
  ...["failed", "running", "waiting", "answered", "stopped"].map((status): Option => [status, term(status)]),
];
const FEEDBACK: Option[] = [
  ["liked", t("Liked")],
  ["disliked", t("Disliked")],
];
const AGES: [seconds: number, text: string][] = [
  [3600, t("Last hour")],
  [86400, t("Last 24 hours")],
  [7 * 86400, t("Last 7 days")],
  [30 * 86400, t("Last 30 days")],
];

const named = (ids: string[], call: (id: string) => string) =>
  ids.map((id): Option => [id, call(id)]).sort((a, b) => a[1].localeCompare(b[1], language));

/** Ties a control to a key of the address. */
function useBinding() {
  const [query, change] = useQuery();
  return (key: string, how?: typeof IN_PLACE) => ({
    value: query.get(key) ?? "",
    onChange: (value: string) => change({ [key]: value, offset: null }, how),
  });
}

export function Filters() {
  const bind = useBinding();
  const { tools } = useDirectory();
  return (
    <div className="filters">
      <SearchBox label={t("Search questions and answers")} {...bind("q", IN_PLACE)} />
      <Segments label={t("Status")} options={STATUSES} {...bind("status")} />
      <ChannelAndPerson />
      <Dropdown label={t("Tool")} options={named(tools, String)} {...bind("tool")} />
      <Dropdown label={t("Feedback")} options={FEEDBACK} {...bind("feedback")} />
      <Period />
    </div>
  );
}

export function FeedbackFilters() {
  const bind = useBinding();
  return (
    <div className="filters">
      <Segments label={t("Feedback")} options={[["", t("All")], ...FEEDBACK]} {...bind("feedback")} />
      <Dropdown
        label={t("Explanation")}
        options={[["true", t("With an explanation")]]}
        {...bind("explained")}
      />
      <ChannelAndPerson />
      <Period />
    </div>
  );
}

function ChannelAndPerson() {
  const bind = useBinding();
  const { people, channels, person, place } = useDirectory();
  return (
    <>
      <Dropdown label={t("Channel")} options={named(channels, place)} {...bind("channel")} />
      <Dropdown label={t("Person")} options={named(people, person)} {...bind("user")} />
    </>
  );
}

/** The address holds a fixed moment, so a shared link shows the same runs later. */
function Period() {
  const [query, change] = useQuery();
  const shown = (key: "since" | "until") => {
    const seconds = parseMoment(query.get(key) ?? "", key);
    return seconds === null ? query.get(key) : moment(seconds);
  };
  const [since, until] = [shown("since"), shown("until")];
  const chosen =
    since && until
      ? t("{since} to {until}", { since, until })
      : since
        ? t("Since {since}", { since })
        : t("Until {until}", { until });
  const choose = (age: string) =>
    change({ since: age && `${Math.floor(Date.now() / 1000) - Number(age)}`, until: null, offset: null });
  const options = AGES.map(([seconds, text]): Option => [`${seconds}`, text]);
  return (
    <Dropdown label={t("Time")} options={options} value={since || until ? chosen : ""} onChange={choose} />
  );
}
