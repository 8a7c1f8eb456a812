// The admins' settings section for accounts and quotas.

import { AUTH, api } from "../api/client.js";
import { currentUser } from "../api/user.js";
import { openDialog } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { count, size } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { RemoteData } from "../ui/remote-data.js";
import { badge, button, field, preformatted, toggle } from "../ui/widgets.js";
import { heading, list, row, table } from "./layout.js";

/**
 * @typedef {{id: string, email: string, is_admin: boolean, is_disabled: boolean}} Account
 * @typedef {{account: Account, password: string}} AccountWithPassword
 */

const code = (/** @type {string} */ text) => h("code", text);

export function usersSection() {
  /** @type {RemoteData<Account[] | null>} */
  const accounts = new RemoteData(async () => {
    /** @type {SignInMethods} */
    const { passwords } = await api.get(`${AUTH}/methods`);
    return passwords ? api.get("/api/accounts") : null;
  });
  /** @type {RemoteData<{default: Quota, users: Record<string, Quota>}>} */
  const quotas = new RemoteData(() => api.get("/api/quotas"));
  /** @type {AccountWithPassword | undefined} */
  let issued;

  /** @param {string} path @param {object} [body] */
  async function issuePassword(path, body) {
    issued = await api.post(path, body);
    await accounts.reload();
  }

  function openAddForm() {
    const roles = [h("option", { value: "" }, "User"), h("option", "Admin")];
    openDialog({
      title: "Add a user",
      body: () => [
        field("E-mail", h("input", { name: "email", type: "email", required: true, autocomplete: "off" })),
        field("Role", h("select", { name: "role" }, roles)),
      ],
      action: "Add",
      submit: ({ email, role }) => issuePassword("/api/accounts", { email, is_admin: Boolean(role) }),
    });
  }

  /** @param {Account} account */
  function accountRow({ id, email, is_admin, is_disabled }) {
    const title = [h("strong", email), is_admin && badge("admin"), is_disabled && badge("disabled", "bad")];
    if (id === currentUser.value?.id) return row(title, h("p", "This is you."));
    const path = `/api/accounts/${id}`;
    const change = (/** @type {Partial<Account>} */ changes) => api.patch(path, changes).then(() => accounts.reload());
    const confirmReset = () =>
      openDialog({
        title: "Reset the password?",
        body: () => h("p", `${email} is signed out everywhere, and needs the new password from you.`),
        action: "Reset",
        isDestructive: true,
        submit: () => issuePassword(`${path}/reset-password`),
      });
    const actions = h(
      "div.row-buttons",
      button(is_admin ? "Remove admin rights" : "Make an admin", () => change({ is_admin: !is_admin })),
      button("Reset password", confirmReset),
    );
    return row(
      title,
      actions,
      toggle(`${email} may sign in`, !is_disabled, () => change({ is_disabled: !is_disabled })),
    );
  }

  const noAccounts = ["This server has no accounts. ", code("auth.accounts"), " in config.yaml turns them on."];
  return () => [
    heading(
      "Users",
      "Users who sign in with a password. API keys are set in config.yaml.",
      accounts.value && button([icon("plus"), "Add a user"], openAddForm),
    ),
    issued && passwordView(issued),
    accounts.show((all) => list(all?.map(accountRow) ?? [], all ? "There are no accounts yet." : noAccounts)),
    heading("Quotas", ["Each user’s limits. Change them under ", code("auth.quotas"), " in config.yaml."]),
    quotas.show(({ default: standard, users }) =>
      table(
        "Quotas",
        ["User", "Runs at a time", "Tokens a day", "Cost a day", "Files"],
        [quotaCells("Default", standard), ...Object.entries(users).map((entry) => quotaCells(...entry))],
      ),
    ),
  ];
}

/** @param {AccountWithPassword} issued */
function passwordView({ account, password }) {
  return h(
    "div.card.issued-password",
    { role: "status" },
    h("p", "Give this password to ", h("strong", account.email), ". It is not shown again."),
    preformatted(password),
  );
}

/** @param {string} name @param {Quota} quota */
function quotaCells(name, quota) {
  /** @param {number | null} max */
  const limit = (max, format = count) => (max === null ? "No limit" : format(max));
  const { max_live_runs, max_tokens_per_day, max_cost_per_day, max_disk_bytes } = quota;
  return [name, limit(max_live_runs), limit(max_tokens_per_day), limit(max_cost_per_day), limit(max_disk_bytes, size)];
}
