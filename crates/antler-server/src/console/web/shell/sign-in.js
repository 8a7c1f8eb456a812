// The sign-in form, shown when the server requires an API key.

import { credentials, request, setKey } from "../api/client.js";
import { h } from "../ui/dom.js";
import { errorMessage } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { errorBox, field, submitListener } from "../ui/widgets.js";

let signInError = "";

/** @param {string} key */
async function signIn(key) {
  try {
    if (!/^[ -~]+$/.test(key)) throw new Error("A key has only plain letters, digits and punctuation.");
    await request("/api/models", { headers: credentials(key) });
    setKey(key);
  } catch (error) {
    signInError = errorMessage(error);
  }
}

export function signInView() {
  const mounted = (/** @type {HTMLElement} */ input) => input.focus();
  const input = h("input", {
    name: "key",
    type: "password",
    required: true,
    autocomplete: "current-password",
    mounted,
  });
  return h(
    "main.sign-in",
    h(
      "form",
      { onsubmit: submitListener(({ key = "" }) => signIn(key.trim())) },
      h("div.logo", icon("antler")),
      h("h1", "Sign in to Antler"),
      field("API key or token", input, "This browser keeps it until you sign out."),
      signInError && errorBox(signInError),
      h("button.button.primary", "Sign in"),
    ),
  );
}
