// The settings page, which shows one section at a time.

import { hasKey, hasSession } from "../api/client.js";
import { currentUser, isAdmin } from "../api/user.js";
import { href } from "../shell/router.js";
import { menuButton } from "../shell/sidebar.js";
import { h } from "../ui/dom.js";
import { emptyState, navLink } from "../ui/widgets.js";
import { accountSection } from "./account.js";
import { agentsSection } from "./agents.js";
import { cronsSection } from "./crons.js";
import { mcpSection } from "./mcp.js";
import { memorySection } from "./memory.js";
import { skillsSection } from "./skills.js";
import { usageSection } from "./usage.js";
import { usersSection } from "./users.js";

/** @import { Child } from "../ui/dom.js" */

/**
 * @typedef {object} Section
 * @property {string} id
 * @property {string} label
 * @property {(signal: AbortSignal) => () => Child} open Returns the section's view function.
 * @property {() => boolean} [isOffered]
 */

/** @type {[Section, ...Section[]]} */
const SECTIONS = [
  { id: "skills", label: "Skills", open: skillsSection },
  { id: "memory", label: "Memory", open: memorySection },
  { id: "agents", label: "Agents", open: agentsSection },
  { id: "crons", label: "Crons", open: cronsSection },
  { id: "usage", label: "Usage", open: usageSection },
  { id: "mcp", label: "MCP servers", open: mcpSection, isOffered: isAdmin },
  { id: "users", label: "Users", open: usersSection, isOffered: isAdmin },
  { id: "account", label: "Account", open: accountSection, isOffered: () => hasKey() || hasSession() },
];

export class SettingsPage {
  title = "Settings";
  #section;
  /** @type {(() => Child) | undefined} */
  #sectionView;
  #abortController = new AbortController();

  /** @param {string} [id] */
  constructor(id) {
    this.#section = SECTIONS.find((section) => section.id === id) ?? SECTIONS[0];
  }

  close() {
    this.#abortController.abort();
  }

  view() {
    const offered = SECTIONS.filter((section) => section.isOffered?.() ?? true);
    const tabs = offered.map((it) => navLink(href("settings", it.id), it === this.#section, it.label));
    const body = currentUser.show(() =>
      offered.includes(this.#section) ? this.#body() : emptyState("These settings are not open to you."),
    );
    return h(
      "div.page",
      h("header.bar", menuButton(), h("h1.clipped", this.title), h("nav.tabs", { "aria-label": "Settings" }, tabs)),
      h("div.settings", { key: this.#section.id, tabindex: 0 }, h("div.column", body)),
    );
  }

  /** The section is opened only once the user is known to have access to it, because opening may start requests. */
  #body() {
    this.#sectionView ??= this.#section.open(this.#abortController.signal);
    return this.#sectionView();
  }
}
