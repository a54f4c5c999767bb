import useSWR, { type SWRConfiguration, type SWRResponse } from "swr";
import { language, t } from "../lib/i18n";
import { isTooLarge, parseExactly } from "../lib/json";

const SESSION = "ram.session";
const UNREACHABLE = t(
  "The management service does not answer. Check that Ram runs and that your tunnel is open.",
);

export type Loading<T> = SWRResponse<T, ApiError>;

export interface Page<T> {
  items: T[];
  more: boolean;
}

export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** A header holds bytes, and `fetch` refuses a character that is not one. */
const asBytes = (text: string) => String.fromCharCode(...new TextEncoder().encode(text));

// A cookie would also go to other ports of this host, where other accounts may listen.
const credential = () => sessionStorage.getItem(SESSION) ?? localStorage.getItem(SESSION);

async function request(path: string, token = credential(), method = "GET"): Promise<Response> {
  const headers = {
    "accept-language": language,
    ...(token && { authorization: `Bearer ${asBytes(token)}` }),
  };
  const response = await fetch(path, { method, headers }).catch(() => {
    throw new ApiError(0, UNREACHABLE);
  });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({ detail: t("Ram's log has the reason.") }));
  const problem = Array.isArray(detail)
    ? t("Correct {name} in the address: it cannot be “{value}”.", {
        name: detail[0].loc.at(-1),
        value: `${detail[0].input}`,
      })
    : detail;
  throw new ApiError(response.status, problem);
}

/** Null for the path loads nothing. */
export function useApi<T>(path: string | null, options?: SWRConfiguration<T, ApiError>): Loading<T> {
  return useSWR<T, ApiError>(
    path,
    async (url: string) => parseExactly(await (await request(url)).text(), isTooLarge),
    {
      dedupingInterval: 500,
      errorRetryInterval: 1000,
      shouldRetryOnError: (error) => error.status === 0 || error.status >= 500,
      ...options,
    },
  );
}

const sessionFor = async (offered: string): Promise<string> =>
  (await (await request("/sign-in", offered, "POST")).json()).session;

/** Signs this tab in, if the service takes the token. The token itself is not kept. */
export async function signIn(token: string): Promise<void> {
  sessionStorage.setItem(SESSION, await sessionFor(token));
}

/** Trades the one-time code in the address for a session. Returns what went wrong, if anything. */
export async function signInByLink(): Promise<string> {
  const code = new URLSearchParams(location.hash.slice(1)).get("code");
  if (!code) return "";
  history.replaceState(null, "", location.pathname + location.search);
  try {
    localStorage.setItem(SESSION, await sessionFor(code));
    sessionStorage.removeItem(SESSION);
    return "";
  } catch (error) {
    return (error as ApiError).message;
  }
}

/** An address for the content, as a plain link or image could not carry the token. Revoke it after use. */
export const objectUrl = async (path: string) => URL.createObjectURL(await (await request(path)).blob());

export async function download(path: string, name: string): Promise<void> {
  const link = document.createElement("a");
  link.href = await objectUrl(path);
  link.download = name;
  link.click();
  URL.revokeObjectURL(link.href);
}
