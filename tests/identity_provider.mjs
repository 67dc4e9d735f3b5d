// Run npm's oidc-provider on loopback, and print its issuer. It exits when stdin closes.
// Usage: node identity_provider.mjs CLIENT_ID CLIENT_SECRET REDIRECT_URI
// A POST of JSON to the interaction URL replaces the login form; identity_provider.py describes its fields.
import { generateKeyPairSync, sign } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import Provider from "oidc-provider";

const [clientId, clientSecret, redirectUri] = process.argv.slice(2);
const generateKey = () => generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey;
const signingKey = generateKey();
const loginsBySubject = new Map();

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const provider = new Provider(`http://127.0.0.1:${server.address().port}`, {
  clients: [{ client_id: clientId, client_secret: clientSecret, redirect_uris: [redirectUri] }],
  jwks: { keys: [signingKey.export({ format: "jwk" })] },
  pkce: { required: () => true },
  features: { devInteractions: { enabled: false } },
  claims: {
    openid: ["sub", "tid", "ver", "typ", "upn", "preferred_username"],
    email: ["email", "email_verified", "xms_edov"],
  },
  conformIdTokenClaims: false, // Entra ID and Keycloak put the scope's claims into the ID token
  findAccount: (_context, sub) => ({
    accountId: sub,
    claims: (use) => ({ sub, ...loginsBySubject.get(sub)[use === "id_token" ? "claims" : "userinfo"] }),
  }),
});

async function finishInteraction({ req, res }) {
  const login = await json(req);
  loginsBySubject.set(login.subject, login);
  const grant = new provider.Grant({ accountId: login.subject, clientId });
  grant.addOIDCScope((await provider.interactionDetails(req, res)).params.scope);
  const result = login.error ?? { login: { accountId: login.subject }, consent: { grantId: await grant.save() } };
  return provider.interactionResult(req, res, result);
}

function forgeIdToken(token, { forged_claims: forgedClaims, uses_wrong_key: usesWrongKey }) {
  const [header, payload] = token.split(".");
  const claims = { ...JSON.parse(Buffer.from(payload, "base64url")), ...forgedClaims };
  const content = `${header}.${Buffer.from(JSON.stringify(claims)).toString("base64url")}`;
  return `${content}.${sign("sha256", content, usesWrongKey ? generateKey() : signingKey).toString("base64url")}`;
}

provider.use(async (context, next) => {
  if (context.path.startsWith("/interaction/")) return context.redirect(await finishInteraction(context));
  await next();
  // The provider issues only valid responses, so invalid ones are derived from them.
  const login = loginsBySubject.get(context.oidc?.account?.accountId);
  if (login?.forged_claims && context.body?.id_token) context.body.id_token = forgeIdToken(context.body.id_token, login);
  if (login?.forged_userinfo && context.oidc.route === "userinfo") Object.assign(context.body, login.forged_userinfo);
});

server.on("request", provider.callback());
process.stdin.on("end", () => process.exit()).resume();
console.log(provider.issuer);
