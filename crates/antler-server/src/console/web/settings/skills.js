// The settings section that installs, edits, deletes, enables and disables skills.

import { api, newUuid } from "../api/client.js";
import { upload } from "../api/files.js";
import { isAdmin } from "../api/user.js";
import { confirmDeletion, openDialog } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { bind } from "../ui/draft.js";
import { openDraftDialog, unsavedBadge } from "../ui/draft-dialog.js";
import { icon } from "../ui/icons.js";
import { RemoteData } from "../ui/remote-data.js";
import { badge, button, field, iconButton, toggle } from "../ui/widgets.js";
import { heading, list, row } from "./layout.js";

/** @typedef {() => Promise<unknown>} Reload */

export function skillsSection() {
  /** @type {RemoteData<{skills: Skill[]}>} */
  const listing = new RemoteData(() => api.get("/api/skills"));
  const reload = () => listing.reload();
  const installButton = button([icon("plus"), "Install"], () => openInstallForm(reload));
  const emptyText = [
    "There are no skills. Each is a folder with a ",
    h("code", "SKILL.md"),
    ", under ",
    h("code", "skills/custom"),
    ".",
  ];
  return () => [
    heading("Skills", "Instructions that the agent reads when a task calls for them.", installButton),
    listing.show(({ skills }) => {
      const rows = skills.map((skill) => skillRow(skill, reload));
      return list(rows, emptyText);
    }),
  ];
}

/** @param {Skill} skill @param {Reload} reload */
function skillRow({ name, description, category, enabled, personal, error, unmet_needs }, reload) {
  const sourceUrl = `/api/skills/custom/${encodeURIComponent(name)}`;
  const toggleEnabled = () => api.put(`/api/skills/${encodeURIComponent(name)}`, { enabled: !enabled }).then(reload);
  const remove = () => api.delete(sourceUrl).then(reload);
  const title = [h("strong", name), error ? badge("Broken", "bad") : badge(personal ? "personal" : category)];
  if (unmet_needs) title.push(badge("Needs not met", "waiting"));
  const mayChange = personal || isAdmin();
  return row(
    [title, unsavedBadge(`skill.${name}`)],
    h("p", error ?? description),
    mayChange &&
      category === "custom" && [
        iconButton("edit", `Edit ${name}`, () => openEditForm(name, sourceUrl, reload)),
        iconButton("trash", `Delete ${name}`, () =>
          confirmDeletion(`Delete ${name}?`, "Its files go with it.", remove),
        ),
      ],
    toggle(name, enabled, toggleEnabled, { disabled: Boolean(error) || !mayChange }),
  );
}

/** @param {string} name @param {string} sourceUrl The route of its `SKILL.md`. @param {Reload} reload */
async function openEditForm(name, sourceUrl, reload) {
  /** @type {{content: string}} */
  const { content } = await api.get(sourceUrl);
  openDraftDialog(`skill.${name}`, {
    title: `Edit ${name}`,
    body: (draft) => field("SKILL.md", h("textarea.long", bind(draft, "content", content))),
    action: "Save",
    submit: (fields) => api.put(sourceUrl, fields).then(reload),
  });
}

/** @param {Reload} reload */
function openInstallForm(reload) {
  // A form's fields are submitted as text, so the file is taken from its input.
  const chosenFile = () => /** @type {HTMLInputElement} */ (document.getElementById("skill-file")).files?.[0];
  openDialog({
    title: "Install a skill",
    body: () => [
      field(
        "Skill file",
        h("input", { id: "skill-file", type: "file", accept: ".skill", required: true }),
        "An admin installs it for everyone, and anyone else for themselves.",
      ),
      field(
        "If it is installed",
        h("select", { name: "replace" }, h("option", { value: "" }, "Keep it"), h("option", "Replace it")),
      ),
    ],
    action: "Install",
    async submit({ replace }) {
      const archive = chosenFile();
      if (archive) await install(archive, Boolean(replace));
      await reload();
    },
  });
}

/**
 * The server installs only from a thread's files, so the archive is uploaded under a temporary thread id.
 * @param {File} archive
 * @param {boolean} replace
 */
async function install(archive, replace) {
  const threadId = newUuid();
  const { path, filename } = await upload(threadId, archive, new AbortController().signal, () => {});
  try {
    await api.post("/api/skills/install", { thread_id: threadId, path, replace });
  } finally {
    await api.delete(`/api/threads/${threadId}/uploads/${encodeURIComponent(filename)}`);
  }
}
