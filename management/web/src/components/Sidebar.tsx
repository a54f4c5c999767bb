import { type ReactNode, useLayoutEffect } from "react";
import { Link, useLocation } from "wouter";
import { type Loading, useApi } from "../api/client";
import { useDirectory } from "../api/directory";
import type { Status, Topic } from "../api/types";
import { useStored } from "../lib/hooks";
import { language, switchLanguage, t } from "../lib/i18n";
import logo from "../logo.svg";
import { Icon } from "./Icon";

export function Sidebar({ status }: { status: Loading<Status> }) {
  const { data: topics = [] } = useApi<Topic[]>("/api/setup");
  return (
    <nav className="sidebar">
      <Link href="/" className="brand">
        <img src={logo} alt="" /> Ram <span className="muted">{useDirectory().team}</span>
      </Link>
      <Item href="/">
        <Icon name="overview" /> {t("Overview")}
      </Item>
      <Item href="/conversations">
        <Icon name="conversation" /> {t("Conversations")}
      </Item>
      <Item href="/runs">
        <Icon name="run" /> {t("Runs")}
      </Item>
      <Item href="/feedback">
        <Icon name="up" /> {t("Feedback")}
      </Item>
      <Item href="/evaluations">
        <Icon name="evaluation" /> {t("Evaluations")}
      </Item>
      <Item href="/why">
        <Icon name="why" /> {t("Why no answer?")}
      </Item>
      <h2>{t("Set-up")}</h2>
      {topics.map((topic) => (
        <Item key={topic.id} href={`/setup/${topic.id}`}>
          {topic.title}
        </Item>
      ))}
      <footer>
        <Health status={status} />
        <button type="button" title={t("Switch language")} onClick={switchLanguage}>
          {language === "zh" ? "English" : "中文"}
        </button>
        <ThemeSwitch />
        <button type="button" title={t("Keyboard shortcuts")} popoverTarget="shortcuts">
          ?
        </button>
      </footer>
    </nav>
  );
}

// On a narrow screen the links are one row that scrolls.
const reveal = (link: HTMLElement | null) => link?.scrollIntoView({ block: "nearest", inline: "center" });

function Item({ href, children }: { href: string; children: ReactNode }) {
  const [path] = useLocation();
  const isOpen = path === href || path.startsWith(`${href}/`);
  return (
    <Link href={href} aria-current={isOpen ? "page" : undefined} ref={isOpen ? reveal : undefined}>
      {children}
    </Link>
  );
}

function Health({ status: { data, error } }: { status: Loading<Status> }) {
  if (error)
    return <span className="health bad">{error.status === 503 ? t("No database") : t("Unreachable")}</span>;
  if (!data) return <span className="health muted">{t("Checking")}</span>;
  if (!data.problem) return <span className="health good">{t("Connected")}</span>;
  const label = !data.nodes.length
    ? t("Not running")
    : data.nodes.some((node) => node.slack)
      ? t("In trouble")
      : t("No Slack");
  return (
    <span className={data.ok ? "health warn" : "health bad"} title={data.problem}>
      {label}
    </span>
  );
}

function ThemeSwitch() {
  const [theme, setTheme] = useStored("theme", "");
  useLayoutEffect(() => {
    document.documentElement.style.colorScheme = theme;
  }, [theme]);
  // Leaving the system's scheme is remembered; coming back follows the system again.
  const other = () => (matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark");
  return (
    <button
      type="button"
      title={t("Light or dark")}
      onClick={() => setTheme(theme === other() ? "" : other())}
    >
      <Icon name="theme" />
    </button>
  );
}
