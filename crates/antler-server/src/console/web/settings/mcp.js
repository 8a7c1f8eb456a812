// MCP servers, with their status and their tools.

import { api } from "../api/client.js";
import { poll } from "../api/updates.js";
import { h } from "../ui/dom.js";
import { pluralize } from "../ui/format.js";
import { RemoteData } from "../ui/remote-data.js";
import { badge, collapsible, errorBox, toggle } from "../ui/widgets.js";
import { heading, list, row } from "./layout.js";

const TONES = /** @type {const} */ ({ disabled: "plain", connecting: "waiting", connected: "good", failed: "bad" });

/** @param {AbortSignal} signal */
export function mcpSection(signal) {
  /** @type {RemoteData<{mcp_servers: Record<string, McpStatus>, config_error: string | null}>} */
  const statuses = new RemoteData(() => api.get("/api/mcp/status"));
  poll(() => statuses.reload(), signal);

  /** @param {string} name @param {boolean} enabled */
  async function setEnabled(name, enabled) {
    /** @type {{mcp_servers: Record<string, Json>}} */
    const { mcp_servers } = await api.get("/api/mcp/config");
    await api.put("/api/mcp/config", { mcp_servers: { ...mcp_servers, [name]: { ...mcp_servers[name], enabled } } });
    await statuses.reload();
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
      toggle(name, status !== "disabled", () => setEnabled(name, status === "disabled")),
    );
  }

  const emptyText = ["There are no servers. List them in ", h("code", "extensions_config.json"), "."];
  return () => [
    heading("MCP servers", "The agent gets the tools of every server that is connected."),
    statuses.show(({ mcp_servers, config_error }) => [
      config_error && errorBox(config_error),
      list(Object.entries(mcp_servers).map(serverRow), emptyText),
    ]),
  ];
}
