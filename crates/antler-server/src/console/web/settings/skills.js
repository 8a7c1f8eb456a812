// The settings section that enables and disables skills.

import { api } from "../api/client.js";
import { h } from "../ui/dom.js";
import { RemoteData } from "../ui/remote-data.js";
import { badge, toggle } from "../ui/widgets.js";
import { heading, list, row } from "./layout.js";

export function skillsSection() {
  /** @type {RemoteData<{skills: Skill[]}>} */
  const listing = new RemoteData(() => api.get("/api/skills"));

  /** @param {Skill} skill */
  function skillRow({ name, description, category, enabled, error, unmet_needs }) {
    const toggleEnabled = async () => {
      await api.put(`/api/skills/${encodeURIComponent(name)}`, { enabled: !enabled });
      await listing.reload();
    };
    const title = [h("strong", name), error ? badge("Broken", "bad") : badge(category)];
    if (unmet_needs) title.push(badge("Needs not met", "waiting"));
    return row(title, h("p", error ?? description), toggle(name, enabled, toggleEnabled, { disabled: Boolean(error) }));
  }

  const emptyText = [
    "There are no skills. Each is a folder with a ",
    h("code", "SKILL.md"),
    ", under ",
    h("code", "skills/custom"),
    ".",
  ];
  return () => [
    heading("Skills", "Instructions that the agent reads when a task calls for them."),
    listing.show(({ skills }) => list(skills.map(skillRow), emptyText)),
  ];
}
