// A real OAuth server (oidc-provider) with its own sign-in pages. Any name and password sign in.
// Arguments: its port, and the redirect address of its pre-registered client.
// Under /test/ it tells what it has issued, and takes the lifetime of new access tokens.

import { setTimeout as sleep } from "node:timers/promises";
import Provider from "../../clis/node_modules/oidc-provider/lib/index.js";

const [port, redirect] = process.argv.slice(2);
const state = { seconds: 3600, issued: [], refreshes: 0, refused: 0, revoked: 0 };
const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [
    { client_id: "tracker", client_secret: "tracker-secret", redirect_uris: [], response_types: [], grant_types: [] },
    {
      client_id: "registered-app",
      client_secret: "registered-secret",
      redirect_uris: [redirect],
      grant_types: ["authorization_code", "refresh_token"],
    },
  ],
  cookies: { keys: ["for the tests"] },
  scopes: ["openid", "offline_access", "read", "write"],
  rotateRefreshToken: true, // A second use of a refresh token revokes its whole grant.
  ttl: { AccessToken: () => state.seconds },
  features: {
    registration: { enabled: true },
    revocation: { enabled: true },
    introspection: { enabled: true, allowedPolicy: () => true },
    resourceIndicators: {
      getResourceServerInfo: (_, resource) => ({ scope: "read write", audience: resource, accessTokenFormat: "opaque" }),
    },
  },
});

provider.on("grant.success", ({ body, oidc: { params } }) => {
  state.issued.push(...[body.access_token, body.refresh_token, params.code].filter(Boolean));
  if (params.grant_type === "refresh_token") state.refreshes++;
});
provider.on("grant.error", () => state.refused++);
provider.on("grant.revoked", () => state.revoked++);
provider.use(async (context, next) => {
  if (context.path === "/reg" && state.closed) return context.throw(403);
  if (context.path === "/token/introspection" && state.delay) {
    await sleep(state.delay * 1000); // The MCP server waits for this, so it is slow too.
    state.delay = 0;
  }
  if (!context.path.startsWith("/test/")) return next();
  if (context.query.set) Object.assign(state, JSON.parse(context.query.set));
  if (context.query.expire) for (const token of state.issued) await (await provider[context.query.expire].find(token))?.destroy();
  context.body = state;
});
provider.listen(port, "127.0.0.1");
