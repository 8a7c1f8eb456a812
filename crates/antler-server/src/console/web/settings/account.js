// The settings section that shows who is signed in, and changes their password.

import { changePassword, hasSession } from "../api/client.js";
import { currentUser, userName } from "../api/user.js";
import { openDialog } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { notify } from "../ui/toasts.js";
import { badge, button, field } from "../ui/widgets.js";
import { heading, list, row } from "./layout.js";

/** @param {string} label @param {string} name @param {string} autocomplete @param {string} [hint] */
function passwordField(label, name, autocomplete, hint) {
  return field(label, h("input", { name, type: "password", required: true, autocomplete }), hint);
}

export function accountSection() {
  function openPasswordDialog() {
    openDialog({
      title: "Change password",
      body: () => [
        passwordField("Current password", "current_password", "current-password"),
        passwordField("New password", "new_password", "new-password", "At least 8 characters."),
      ],
      action: "Change",
      submit: async (fields) => {
        await changePassword(fields);
        await currentUser.reload();
        notify("Changed. Your other browsers are signed out.");
      },
    });
  }

  /** @param {SignedInUser} user */
  function userRow(user) {
    const { system_role: role, needs_setup: needsSetup, oauth_provider: provider } = user;
    return row(
      [h("strong", userName(user)), badge(role)],
      needsSetup && h("p", "An admin gave you this password. Replace it with your own."),
      hasSession() && !provider && button("Change password", openPasswordDialog),
    );
  }

  return () => [
    heading("Account", "The user that this browser is signed in as."),
    currentUser.show((it) => list([userRow(it)], "")),
  ];
}
