import { type ReactNode, useEffect, useLayoutEffect, useRef } from "react";
import { Link, useLocation } from "wouter";
import { type Page, useApi } from "../../api/client";
import { useDirectory } from "../../api/directory";
import type { RunSummary } from "../../api/types";
import { Pager } from "../../components/Pager";
import { Empty, Loaded } from "../../components/States";
import { type Column, Table } from "../../components/Table";
import { Sentence } from "../../components/Text";
import { list } from "../../lib/format";
import { useKeys, useQuery } from "../../lib/hooks";
import { t } from "../../lib/i18n";
import { withSeconds } from "../../lib/moments";
import { trail } from "../../lib/trail";

interface Props<T> {
  columns: Column<T>[];
  linkOf: (item: T) => string;
  keyOf?: (item: T) => string;
  /** The list's path in the API, if that is not the page's own. */
  api?: string;
  whenEmpty?: string;
  /** The header and the filters. */
  children: ReactNode;
}

/** A filtered list. The query in its address goes to the API. */
export function ListPage<T>({ columns, linkOf, keyOf = linkOf, api, whenEmpty, children }: Props<T>) {
  const [path] = useLocation();
  const [query, change] = useQuery();
  const href = query.size ? `${path}?${query}` : path;
  const page = useApi<Page<T>>(`${api ?? `/api${path}`}?${withSeconds(query)}`, {
    refreshInterval: 5000,
    keepPreviousData: true,
  });
  const scroller = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const list = scroller.current;
    if (trail.href !== href) Object.assign(trail, { href, scroll: 0 });
    list?.scrollTo(0, trail.scroll);
    // Read on leaving: a scroll event comes a frame late, which a quick key press can beat.
    return () => {
      trail.scroll = list?.scrollTop ?? 0;
    };
  }, [href]);
  useEffect(() => {
    trail.links = [...new Set(page.data?.items.map(linkOf))];
  }, [page.data, linkOf]);
  useKeys({ j: () => moveFocus(1), k: () => moveFocus(-1) });

  return (
    <div className="page" ref={scroller}>
      {children}
      <Loaded from={page}>
        {({ items, more }) => (
          <section className="card" aria-busy={page.isLoading}>
            {items.length > 0 && <Table className="linked" columns={columns} rows={items} keyOf={keyOf} />}
            {!items.length && query.size > 0 && (
              <Empty title={t("Nothing matches")}>
                {query.has("q") && t("Search finds whole words.")}{" "}
                <Link href={path}>{t("Clear the filters")}</Link>
              </Empty>
            )}
            {!items.length && !query.size && (
              <Empty title={t("Nothing here yet")}>
                <Sentence text={whenEmpty ?? t("Mention Ram in Slack, and it shows up here.")} />
              </Empty>
            )}
            <Pager
              offset={Number(query.get("offset"))}
              more={more}
              onChange={(offset) => change({ offset: offset ? `${offset}` : null })}
            />
          </section>
        )}
      </Loaded>
    </div>
  );
}

function moveFocus(by: number) {
  const links = [...document.querySelectorAll<HTMLElement>(".row-link")];
  links[links.indexOf(document.activeElement as HTMLElement) + by]?.focus();
}

/** A row's link, with how its run ended below it. */
export function Subject({ href, title, run }: { href: string; title: string; run: RunSummary }) {
  const { withNames } = useDirectory();
  return (
    <>
      <Link href={href} className="row-link line">
        {withNames(title) || list(run.files) || t("(no text)")}
      </Link>
      <div className={run.status === "failed" ? "line bad" : "line muted"}>
        {withNames(run.error || run.answer)}
      </div>
    </>
  );
}
