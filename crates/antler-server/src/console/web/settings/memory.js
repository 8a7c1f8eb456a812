// The settings section for the agent's memory and the profile that the user writes.

import { api } from "../api/client.js";
import { confirmDeletion } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { bind, Draft } from "../ui/draft.js";
import { openDraftDialog, unsavedBadge } from "../ui/draft-dialog.js";
import { icon } from "../ui/icons.js";
import { RemoteData } from "../ui/remote-data.js";
import { notify } from "../ui/toasts.js";
import { badge, button, errorBox, field, iconButton, submitListener } from "../ui/widgets.js";
import { heading, list, row } from "./layout.js";

/** @typedef {() => Promise<unknown>} Reload */

const SUMMARIES = {
  workContext: "Work",
  personalContext: "Personal",
  topOfMind: "Top of mind",
  recentMonths: "Recent months",
  earlierContext: "Earlier",
  longTermBackground: "Background",
};

export function memorySection() {
  /** @type {RemoteData<MemoryStatus>} */
  const memory = new RemoteData(() => api.get("/api/memory/status"));
  /** @type {RemoteData<{content: string | null}>} */
  const profile = new RemoteData(() => api.get("/api/user-profile"));
  const reload = () => memory.reload();
  const add = button([icon("plus"), "Add a fact"], () => openFactForm(reload));
  return () => [
    heading("Memory", "What the default agent has learned from your threads.", add),
    memory.show((status) => memoryView(status, reload)),
    heading("About you", "Every agent is told this, in every thread."),
    profile.show(({ content }) => profileForm(content, () => profile.reload())),
  ];
}

/** @param {MemoryStatus} status @param {Reload} reload */
function memoryView({ config, data, last_error }, reload) {
  const sections = { ...data.user, ...data.history };
  const summaries = Object.entries(SUMMARIES).flatMap(([key, label]) => {
    const text = sections[key]?.summary;
    return text ? [row(h("strong", label), h("p", text))] : [];
  });
  const rows = [...summaries, ...data.facts.map((fact) => factRow(fact, reload))];
  const clear = () => api.delete("/api/memory").then(reload);
  const confirmClear = () => confirmDeletion("Forget everything?", "All summaries and facts are deleted.", clear);
  return [
    last_error && errorBox(`The last update failed: ${last_error}`),
    list(rows, "Nothing is remembered yet."),
    rows.length > 0 && h("div.buttons", button("Forget everything", confirmClear)),
    !config.enabled &&
      h("p.hint", "Memory is off. It needs a real model, and ", h("code", "memory.enabled"), " in config.yaml."),
  ];
}

/** @param {Fact} fact */
const factPath = (fact) => `/api/memory/facts/${encodeURIComponent(fact.id)}`;

/** @param {Fact} fact @param {Reload} reload */
function factRow(fact, reload) {
  const remove = () => api.delete(factPath(fact)).then(reload);
  return row(
    fact.content,
    null,
    badge(fact.category),
    h("span.meta", `${Math.round(fact.confidence * 100)}% sure`),
    iconButton("edit", "Edit fact", () => openFactForm(reload, fact)),
    iconButton("trash", "Delete fact", () => confirmDeletion("Delete this fact?", fact.content, remove)),
  );
}

/** @param {Reload} reload @param {Fact} [fact] */
function openFactForm(reload, fact) {
  openDraftDialog(`fact.${fact?.id ?? ""}`, {
    title: fact ? "Edit a fact" : "Add a fact",
    body: (draft) => field("Fact", h("textarea", { ...bind(draft, "content", fact?.content), required: true })),
    action: "Save",
    submit: (fields) => (fact ? api.patch(factPath(fact), fields) : api.post("/api/memory/facts", fields)).then(reload),
  });
}

/** @param {string | null} saved @param {Reload} reload */
function profileForm(saved, reload) {
  const draft = Draft.of("profile");
  const onsubmit = submitListener(async ({ content }) => {
    await api.put("/api/user-profile", { content });
    await reload();
    // Keep the draft if the user has typed more during the request.
    if (draft.values.content === content) draft.clear();
    notify("Saved");
  });
  return h(
    "form",
    { onsubmit },
    h("textarea.long", { ...bind(draft, "content", saved), "aria-label": "About you" }),
    h("div.buttons", unsavedBadge("profile"), h("button.button.primary", "Save")),
  );
}
