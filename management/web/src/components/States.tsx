import { Component, type ReactNode } from "react";
import type { Loading } from "../api/client";
import { t } from "../lib/i18n";
import { Icon } from "./Icon";
import { Sentence } from "./Text";

export function Empty({ title, children }: { title: string; children?: ReactNode }) {
  return (
    <div className="empty">
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}

export function Alert({ children }: { children: ReactNode }) {
  return (
    <div className="alert" role="alert">
      <Icon name="error" />
      <div>{typeof children === "string" ? <Sentence text={children} /> : children}</div>
    </div>
  );
}

/** Shows what has loaded. If a refresh fails, the last data stays below the error. */
export function Loaded<T>({ from, children }: { from: Loading<T>; children: (data: T) => ReactNode }) {
  return (
    <>
      {from.error && (
        <Alert>
          {from.error.message}{" "}
          <button type="button" className="link" onClick={() => from.mutate()}>
            {t("Try again")}
          </button>
        </Alert>
      )}
      {from.data !== undefined && children(from.data)}
      {from.data === undefined && !from.error && (
        <div className="skeleton" role="status" aria-label={t("Loading")} />
      )}
    </>
  );
}

/** Without it, one page that cannot be drawn would leave the whole window blank. */
export class ErrorBoundary extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};
  static getDerivedStateFromError = (error: Error) => ({ error });

  override render() {
    const { error } = this.state;
    if (!error) return this.props.children;
    return (
      <Empty title={t("This page cannot be shown")}>
        {t("Check its address. The browser said: {error}", { error: error.message })}
      </Empty>
    );
  }
}
