import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { App } from "./App";
import { signInByLink } from "./api/client";
import { language } from "./lib/i18n";
import "./styles/base.css";
import "./styles/frame.css";
import "./styles/parts.css";
import "./styles/messages.css";
import "./styles/overview.css";
import "./styles/run.css";
import "./styles/composition.css";
import "./styles/evaluation.css";

document.documentElement.lang = language;

// A link that is pasted into an open tab changes only the fragment, which loads nothing.
addEventListener("hashchange", () => location.hash.startsWith("#code=") && location.reload());

signInByLink().then((linkProblem) =>
  createRoot(document.getElementById("root") as HTMLElement).render(
    <StrictMode>
      <App linkProblem={linkProblem} />
    </StrictMode>,
  ),
);
