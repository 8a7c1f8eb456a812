// The sign-in page, with each method that the server offers: a password, single sign-on, and an API key.

import { AUTH, api, credentials, forgetUser, request, switchUser } from "../api/client.js";
import { currentUser } from "../api/user.js";
import { h } from "../ui/dom.js";
import { errorMessage } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { RemoteData } from "../ui/remote-data.js";
import { button, errorBox, field, submitListener } from "../ui/widgets.js";

/** @type {RemoteData<SignInMethods>} */
const methods = new RemoteData(async () => {
  const parts = await Promise.all(["methods", "setup-status", "providers"].map((name) => api.get(`${AUTH}/${name}`)));
  return Object.assign({}, ...parts);
});

let signInError = new URLSearchParams(location.search).has("error")
  ? "Single sign-on failed. The server's log has the reason."
  : "";
let isRegistering = false;

const focus = (/** @type {HTMLElement} */ input) => input.focus();

/**
 * A listener for a form's `submit`.
 * @param {(fields: Record<string, string>) => Promise<string | null>} signIn Returns the API key, or null if the user
 *   signed in with a password and so has a session cookie.
 */
function signInListener(signIn) {
  return submitListener(async (fields) => {
    try {
      const key = await signIn(fields);
      history.replaceState(null, "", location.pathname);
      const response = await request(`${AUTH}/me`, { headers: credentials(key) });
      const user = await response.json();
      const isSameUser = user.id === currentUser.value?.id;
      switchUser(key, isSameUser);
    } catch (error) {
      signInError = errorMessage(error);
    }
  });
}

/** @param {boolean} isOnlyForm */
function keyForm(isOnlyForm) {
  const onsubmit = signInListener(async ({ key = "" }) => {
    if (!/^[ -~]+$/.test(key.trim())) throw new Error("A key has only plain letters, digits and punctuation.");
    // This request only tests the key. Cookies are omitted, so that a session cannot make a wrong key pass.
    await request("/api/models", { headers: credentials(key.trim()), credentials: "omit" });
    return key.trim();
  });
  const inputProps = isOnlyForm ? { autocomplete: "current-password", mounted: focus } : { autocomplete: "off" };
  const input = h("input", { name: "key", type: "password", required: true, ...inputProps });
  return h(
    "form",
    { key: "key", onsubmit },
    field("API key or token", input, "This browser keeps it until you sign out."),
    isOnlyForm ? h("button.button.primary", "Sign in") : h("button.button", "Use the key"),
  );
}

/** @param {SignInMethods} methods */
function passwordForm({ needs_setup: needsAdmin, registration_enabled: mayRegister }) {
  const createsAccount = isRegistering;
  const onsubmit = signInListener(async ({ email = "", password = "" }) => {
    if (createsAccount) {
      await api.post(`${AUTH}/${needsAdmin ? "initialize" : "register"}`, { email, password, remember_me: true });
    } else {
      const body = new URLSearchParams({ username: email, password, remember_me: "true" });
      await request(`${AUTH}/login/local`, { method: "POST", body });
    }
    return null;
  });
  const createLabel = needsAdmin ? "Create the first admin" : "Create an account";
  const switchForm = () => {
    isRegistering = !isRegistering;
    signInError = "";
  };
  const autocomplete = createsAccount ? "new-password" : "current-password";
  return h(
    "form",
    { key: "password", onsubmit },
    field(
      "E-mail",
      h("input", { name: "email", type: "email", required: true, autocomplete: "username", mounted: focus }),
    ),
    field(
      "Password",
      h("input", { name: "password", type: "password", required: true, autocomplete }),
      createsAccount && "At least 8 characters.",
    ),
    h("button.button.primary", createsAccount ? "Create" : "Sign in"),
    (needsAdmin || mayRegister) && button(createsAccount ? "I have an account" : createLabel, switchForm),
  );
}

/** @param {SignInMethods["providers"][number]} provider */
function providerButton({ id, display_name: name }) {
  return button(`Continue with ${name}`, () => {
    forgetUser();
    location.assign(`${AUTH}/oauth/${id}?${new URLSearchParams({ next: location.pathname, remember_me: "true" })}`);
  });
}

export function signInView() {
  return h(
    "main.sign-in",
    h(
      "div.sign-in-methods",
      h("div.logo", icon("antler")),
      h("h1", "Sign in to Antler"),
      h("div", signInError && errorBox(signInError)),
      methods.show((offered) => [
        offered.passwords && passwordForm(offered),
        offered.providers.map(providerButton),
        offered.keys && keyForm(!offered.passwords),
      ]),
    ),
  );
}
