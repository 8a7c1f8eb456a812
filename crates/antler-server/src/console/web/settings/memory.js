// The settings section for the agent's memory and the profile that the user writes.

import { api } from "../api/client.js";
import { h } from "../ui/dom.js";
import { RemoteData } from "../ui/remote-data.js";
import { notify } from "../ui/toasts.js";
import { badge, errorBox, submitListener } from "../ui/widgets.js";
import { heading, list, row } from "./layout.js";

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
  return () => [
    heading("Memory", "What the default agent has learned from your threads."),
    memory.show(memoryView),
    heading("About you", "Every agent is told this, in every thread."),
    profile.show(({ content }) => profileForm(content ?? "")),
  ];
}

/** @param {MemoryStatus} status */
function memoryView({ config, data, last_error }) {
  const sections = { ...data.user, ...data.history };
  const summaries = Object.entries(SUMMARIES).flatMap(([key, label]) => {
    const text = sections[key]?.summary;
    return text ? [row(h("strong", label), h("p", text))] : [];
  });
  const facts = data.facts.map(({ content, category, confidence }) =>
    row(content, null, badge(category), h("span.meta", `${Math.round(confidence * 100)}% sure`)),
  );
  return [
    last_error && errorBox(`The last update failed: ${last_error}`),
    list([...summaries, ...facts], "Nothing is remembered yet."),
    !config.enabled &&
      h("p.hint", "Memory is off. It needs a real model, and ", h("code", "memory.enabled"), " in config.yaml."),
  ];
}

/** @param {string} initial */
function profileForm(initial) {
  const onsubmit = submitListener(async ({ content }) => {
    await api.put("/api/user-profile", { content });
    notify("Saved");
  });
  return h(
    "form",
    { onsubmit },
    h("textarea.long", { name: "content", "aria-label": "About you", initial }),
    h("div.buttons", h("button.button.primary", "Save")),
  );
}
