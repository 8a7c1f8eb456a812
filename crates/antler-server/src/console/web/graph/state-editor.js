// The dialog that edits the state at a checkpoint. Saving adds a checkpoint, so editing an earlier step forks.

import { h } from "../ui/dom.js";
import { bind } from "../ui/draft.js";
import { openDraftDialog } from "../ui/draft-dialog.js";
import { isObject, parseJson } from "../ui/json.js";
import { field } from "../ui/widgets.js";

/** @import { GraphThread } from "./thread.js" */

/** @param {GraphThread} thread @param {GraphState} state @param {string[]} nodeNames */
export function openStateEditor(thread, state, nodeNames) {
  const before = isObject(state.values) ? state.values : {};
  const initial = JSON.stringify(before, null, 2);
  const nodes = ["", ...nodeNames].map((name) => h("option", { value: name }, name || "The node that ran last"));
  const reducerHint = [
    "Only the keys that you change are written. A key with a reducer merges the new value into the old one, unless you write it as ",
    h("code", '{"__overwrite__": value}'),
    ".",
  ];
  openDraftDialog(`state.${state.checkpoint_id}`, {
    title: "Edit the state",
    body: (draft) => [
      field("State", h("textarea.long.code", { ...bind(draft, "state", initial), spellcheck: "false" }), reducerHint),
      field("Write it as", h("select", bind(draft, "node"), nodes), "That node’s edges decide what runs next."),
    ],
    action: "Save",
    async submit(fields) {
      const after = parseJson("The state", fields.state ?? "");
      if (!isObject(after)) throw new Error("The state must be a JSON object.");
      const changed = Object.entries(after).filter(([key, it]) => JSON.stringify(it) !== JSON.stringify(before[key]));
      if (!changed.length && !fields.node) throw new Error("No value has changed. A key cannot be removed.");
      await thread.updateState(state, Object.fromEntries(changed), fields.node || undefined);
    },
  });
}
