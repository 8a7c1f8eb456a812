// An OpenID provider on loopback, for the tests of single sign-on. Its sign-in page accepts any name and password.
// Usage: node openid-provider.mjs PORT CLIENTS, where CLIENTS is a JSON list of client registrations.

import Provider from "oidc-provider";

const [port, clients] = process.argv.slice(2);

const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: JSON.parse(clients),
  pkce: { required: () => true },
  claims: { openid: ["sub"], email: ["email"] },
  /** @param {unknown} _context @param {string} sub */
  findAccount: (_context, sub) => ({ accountId: sub, claims: () => ({ sub, email: `${sub}@corp.example` }) }),
});
provider.listen(Number(port), "127.0.0.1");
