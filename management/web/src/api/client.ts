import useSWR, { type SWRConfiguration, type SWRResponse } from "swr";

const TOKEN = "ram.token";
const UNREACHABLE =
  "The management service does not answer. Check that Ram runs and that your tunnel is open.";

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

async function get(path: string, token = sessionStorage.getItem(TOKEN)): Promise<Response> {
  const headers: HeadersInit = token ? { authorization: `Bearer ${asBytes(token)}` } : {};
  const response = await fetch(path, { headers }).catch(() => {
    throw new ApiError(0, UNREACHABLE);
  });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({ detail: "Ram's log has the reason." }));
  const problem = Array.isArray(detail)
    ? `Correct ${detail[0].loc.at(-1)} in the address: ${detail[0].msg}.`
    : detail;
  throw new ApiError(response.status, problem);
}

/** Null for the path loads nothing. */
export function useApi<T>(path: string | null, options?: SWRConfiguration<T, ApiError>): Loading<T> {
  return useSWR<T, ApiError>(path, async (url: string) => (await get(url)).json(), {
    dedupingInterval: 500,
    errorRetryInterval: 1000,
    shouldRetryOnError: (error) => error.status === 0 || error.status >= 500,
    ...options,
  });
}

/** Keeps the token for this tab, if the service takes it. */
export async function signIn(token: string): Promise<void> {
  await get("/api/status", token);
  sessionStorage.setItem(TOKEN, token);
}

/** A plain link could not carry the token. */
export async function download(path: string, name: string): Promise<void> {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await (await get(path)).blob());
  link.download = name;
  link.click();
  URL.revokeObjectURL(link.href);
}
