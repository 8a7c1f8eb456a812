// The settings section that creates, edits and deletes custom agents.

import { catalog } from "../api/catalog.js";
import { api } from "../api/client.js";
import { confirmDeletion } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { bind } from "../ui/draft.js";
import { openDraftDialog, unsavedBadge } from "../ui/draft-dialog.js";
import { icon } from "../ui/icons.js";
import { badge, button, field, iconButton } from "../ui/widgets.js";
import { heading, list, row } from "./layout.js";

const THINKING_CHOICES = { "": "Default", true: "On", false: "Off" };

export function agentsSection() {
  const create = button([icon("plus"), "New agent"], () => openForm());
  return () => [
    heading("Custom agents", "Each has its own character and memory. Choose one under the message box.", create),
    catalog.show(({ agents }) => list(agents.map(agentRow), "There are no custom agents.")),
  ];
}

/** @param {Agent} agent */
function agentRow({ name, description, model }) {
  const path = `/api/agents/${name}`;
  const remove = () => api.delete(path).then(() => catalog.reload());
  return row(
    [h("strong", name), model && badge(model), unsavedBadge(`agent.${name}`)],
    h("p", description),
    // The agent list omits `soul`, so the whole agent is fetched for the form.
    iconButton("edit", `Edit ${name}`, async () => openForm(await api.get(path))),
    iconButton("trash", `Delete ${name}`, () => confirmDeletion(`Delete ${name}?`, "Its memory goes with it.", remove)),
  );
}

/** @param {Agent} [agent] */
function openForm(agent) {
  const configuredNames = catalog.value?.models.map((model) => model.name) ?? [];
  // "" selects the default model. The agent's current model is listed even if it is no longer configured.
  const names = new Set(["", ...configuredNames, agent?.model ?? ""]);
  const models = [...names].map((name) => h("option", { value: name }, name || "Default"));
  const thinking = Object.entries(THINKING_CHOICES).map(([value, label]) => h("option", { value }, label));
  openDraftDialog(`agent.${agent?.name ?? ""}`, {
    title: agent ? `Edit ${agent.name}` : "New agent",
    body: (draft) => [
      !agent &&
        field(
          "Name",
          h("input", { ...bind(draft, "name"), required: true, autocomplete: "off" }),
          "Letters, digits and hyphens.",
        ),
      field("Description", h("input", { ...bind(draft, "description", agent?.description), autocomplete: "off" })),
      field("Model", h("select", bind(draft, "model", agent?.model), models)),
      field("Thinking", h("select", bind(draft, "thinking", String(agent?.thinking_enabled ?? "")), thinking)),
      field("Soul", h("textarea.long", bind(draft, "soul", agent?.soul)), "Who it is and how it works, in Markdown."),
    ],
    action: "Save",
    async submit({ model, thinking, ...texts }) {
      const fields = { ...texts, model: model || null, thinking_enabled: thinking ? thinking === "true" : null };
      await (agent ? api.put(`/api/agents/${agent.name}`, fields) : api.post("/api/agents", fields));
      await catalog.reload();
    },
  });
}
