import { Link, Route, Switch, useLocation } from "wouter";
import { useApi } from "./api/client";
import { DirectoryProvider } from "./api/directory";
import type { Status } from "./api/types";
import { Shortcuts } from "./components/Shortcuts";
import { Sidebar } from "./components/Sidebar";
import { Empty, ErrorBoundary } from "./components/States";
import { t } from "./lib/i18n";
import { ConversationPage } from "./pages/ConversationPage";
import { EvaluationPage } from "./pages/evaluation/EvaluationPage";
import { EvaluationsPage } from "./pages/evaluation/EvaluationsPage";
import { ReplayPage } from "./pages/evaluation/ReplayPage";
import { ConversationsPage } from "./pages/lists/ConversationsPage";
import { FeedbackPage } from "./pages/lists/FeedbackPage";
import { RunsPage } from "./pages/lists/RunsPage";
import { OverviewPage } from "./pages/overview/OverviewPage";
import { RunPage } from "./pages/run/RunPage";
import { SetupPage } from "./pages/SetupPage";
import { SignInPage } from "./pages/SignInPage";
import { WhyPage } from "./pages/WhyPage";

export function App({ linkProblem }: { linkProblem: string }) {
  const [path] = useLocation();
  const status = useApi<Status>("/api/status", { refreshInterval: 5000 });
  if (status.error?.status === 401) return <SignInPage linkProblem={linkProblem} />;
  return (
    <DirectoryProvider>
      <Sidebar status={status} />
      <main>
        <ErrorBoundary key={path}>
          <Switch>
            <Route path="/" component={OverviewPage} />
            <Route path="/conversations" component={ConversationsPage} />
            <Route path="/conversations/:id">{({ id }) => <ConversationPage key={id} id={id} />}</Route>
            <Route path="/runs" component={RunsPage} />
            <Route path="/runs/:id">{({ id }) => <RunPage key={id} id={id} />}</Route>
            <Route path="/feedback" component={FeedbackPage} />
            <Route path="/evaluations" component={EvaluationsPage} />
            <Route path="/evaluations/:id">{({ id }) => <EvaluationPage key={id} id={id} />}</Route>
            <Route path="/evaluations/:id/replays/:run">
              {({ id, run }) => <ReplayPage key={run} id={id} runId={run} />}
            </Route>
            <Route path="/why" component={WhyPage} />
            <Route path="/setup/:id">{({ id }) => <SetupPage key={id} id={id} />}</Route>
            <Empty title={t("There is no such page")}>
              <Link href="/">{t("Go to the overview")}</Link>
            </Empty>
          </Switch>
        </ErrorBoundary>
      </main>
      <Shortcuts />
    </DirectoryProvider>
  );
}
