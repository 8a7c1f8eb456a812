// The admins' settings section for MCP servers, with their status and their tools.

import { api } from "../api/client.js";
import { poll } from "../api/updates.js";
import { confirmDeletion } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { bind } from "../ui/draft.js";
import { openDraftDialog } from "../ui/draft-dialog.js";
import { pluralize } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { parseJson } from "../ui/json.js";
import { RemoteData } from "../ui/remote-data.js";
import { badge, button, collapsible, errorBox, field, iconButton, toggle } from "../ui/widgets.js";
import { heading, list, row } from "./layout.js";

const TONES = /** @type {const} */ ({ disabled: "plain", connecting: "waiting", connected: "good", failed: "bad" });
const CONFIG_PATH = "/api/mcp/config";
const EXAMPLE = { type: "http", url: "https://example.com/mcp" };

/** @returns {Promise<Record<string, unknown>>} */
const readServers = async () => (await api.get(CONFIG_PATH)).mcp_servers;

/** @param {AbortSignal} signal */
export function mcpSection(signal) {
  /** @type {RemoteData<{mcp_servers: Record<string, McpStatus>, config_error: string | null}>} */
  const statuses = new RemoteData(() => api.get("/api/mcp/status"));
  poll(() => statuses.reload(), signal);

  /** @param {string} name @param {boolean} enabled */
  async function setEnabled(name, enabled) {
    await api.patch(CONFIG_PATH, { server_name: name, enabled });
    await statuses.reload();
  }

  /** @param {string} name @param {unknown} entry An undefined entry deletes the server. */
  async function save(name, entry) {
    await api.put(CONFIG_PATH, { mcp_servers: { ...(await readServers()), [name]: entry } });
    await statuses.reload();
  }

  /** @param {string} [editedName] */
  async function openForm(editedName) {
    const initial = JSON.stringify(editedName ? (await readServers())[editedName] : EXAMPLE, null, 2);
    openDraftDialog(`mcp.${editedName ?? ""}`, {
      title: editedName ? `Edit ${editedName}` : "Add a server",
      body: (draft) => [
        !editedName && field("Name", h("input", { ...bind(draft, "name"), required: true, autocomplete: "off" })),
        field(
          "Entry, as JSON",
          h("textarea.long.code", { ...bind(draft, "entry", initial), spellcheck: "false" }),
          "It needs a url, or a command and its args. A command runs outside the sandbox.",
        ),
      ],
      action: "Save",
      async submit({ name = "", entry = "" }) {
        if (!editedName && Object.hasOwn(await readServers(), name)) throw new Error(`${name} exists already.`);
        await save(editedName ?? name, parseJson("The entry", entry));
      },
    });
  }

  /** @param {[string, McpStatus]} server */
  function serverRow([name, { status, error, tools }]) {
    const names = Object.keys(tools);
    const toolList = () =>
      h(
        "div.tool-names",
        names.map((tool) => h("code", tool)),
      );
    return row(
      [h("strong", name), badge(status, TONES[status])],
      [
        error && h("p", error),
        names.length > 0 && collapsible("tools", `mcp/${name}`, pluralize(names.length, "tool"), toolList),
      ],
      iconButton("edit", `Edit ${name}`, () => openForm(name)),
      iconButton("trash", `Delete ${name}`, () =>
        confirmDeletion(`Delete ${name}?`, "The agent loses its tools.", () => save(name, undefined)),
      ),
      toggle(name, status !== "disabled", () => setEnabled(name, status === "disabled")),
    );
  }

  const add = button([icon("plus"), "Add a server"], () => openForm());
  return () => [
    heading("MCP servers", "The agent gets the tools of every server that is connected.", add),
    statuses.show(({ mcp_servers, config_error }) => [
      config_error && errorBox(config_error),
      list(Object.entries(mcp_servers).map(serverRow), "There are no servers."),
    ]),
  ];
}
