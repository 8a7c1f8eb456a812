// The settings page, which shows one section at a time.

import { hasSession } from "../api/client.js";
import { href } from "../shell/router.js";
import { menuButton } from "../shell/sidebar.js";
import { h } from "../ui/dom.js";
import { navLink } from "../ui/widgets.js";
import { accountSection } from "./account.js";
import { agentsSection } from "./agents.js";
import { cronsSection } from "./crons.js";
import { mcpSection } from "./mcp.js";
import { memorySection } from "./memory.js";
import { skillsSection } from "./skills.js";

/** Each `open` function returns the section's view function. */
const SECTIONS = /** @type {const} */ ([
  { id: "skills", label: "Skills", open: skillsSection },
  { id: "mcp", label: "MCP servers", open: mcpSection },
  { id: "memory", label: "Memory", open: memorySection },
  { id: "agents", label: "Agents", open: agentsSection },
  { id: "crons", label: "Crons", open: cronsSection },
  { id: "account", label: "Account", open: accountSection },
]);

export class SettingsPage {
  title = "Settings";
  #section;
  #body;
  #abortController = new AbortController();

  /** @param {string} [id] */
  constructor(id) {
    this.#section = SECTIONS.find((section) => section.id === id) ?? SECTIONS[0];
    this.#body = this.#section.open(this.#abortController.signal);
  }

  close() {
    this.#abortController.abort();
  }

  view() {
    const sections = SECTIONS.filter(({ id }) => id !== "account" || hasSession());
    const tabs = sections.map((it) => navLink(href("settings", it.id), it === this.#section, it.label));
    return h(
      "div.page",
      h("header.bar", menuButton(), h("h1.clipped", this.title), h("nav.tabs", { "aria-label": "Settings" }, tabs)),
      h("div.settings", { key: this.#section.id, tabindex: 0 }, h("div.column", this.#body)),
    );
  }
}
