import { useActionState } from "react";
import { type ApiError, signIn } from "../api/client";
import { Alert } from "../components/States";
import { Sentence } from "../components/Text";
import { t } from "../lib/i18n";
import logo from "../logo.svg";

async function submit(_previous: string, form: FormData): Promise<string> {
  try {
    await signIn(String(form.get("token")).trim());
    location.reload();
    return "";
  } catch (error) {
    const { status, message } = error as ApiError;
    return status === 401 ? t("That is not the token. Copy it again from Ram's settings.") : message;
  }
}

export function SignInPage({ linkProblem }: { linkProblem: string }) {
  const [problem, action] = useActionState(submit, "");
  return (
    <form className="card token" action={action}>
      <img src={logo} alt="" />
      <h1>{t("Sign in")}</h1>
      {linkProblem && <Alert>{linkProblem}</Alert>}
      <p>
        <Sentence
          text={t(
            "Type `/ram dashboard` in Slack, or run `ram dashboard --link` on the server. Then open the link.",
          )}
        />
      </p>
      <p className="muted">{t("Or enter the management token, which signs this tab in.")}</p>
      <input
        name="token"
        type="password"
        aria-label={t("Token|secret")}
        required
        ref={(input) => input?.focus()}
      />
      {problem && <Alert>{problem}</Alert>}
      <button type="submit" className="primary">
        {t("Open the dashboard")}
      </button>
    </form>
  );
}
