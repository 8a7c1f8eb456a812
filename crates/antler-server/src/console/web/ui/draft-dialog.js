// A dialog that keeps what the user typed, even after it is closed, until the user saves or discards the text.

import { openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { Draft } from "./draft.js";
import { badge, button } from "./widgets.js";

/** @import { Form } from "./dialog.js" */
/** @import { Child } from "./dom.js" */

/** @param {string} key @param {Omit<Form, "body"> & {body: (draft: Draft) => Child}} form */
export function openDraftDialog(key, form) {
  const draft = Draft.of(key);
  let isRestored = !draft.isEmpty;
  const discard = () => {
    draft.clear();
    isRestored = false;
  };
  openDialog({
    ...form,
    body: () => [
      form.body(draft),
      isRestored && h("div.restored", h("p.hint", "Your unsaved changes are back."), button("Discard them", discard)),
    ],
    submit: (fields) => form.submit(fields).then(() => draft.clear()),
  });
}

/** @param {string} key */
export const unsavedBadge = (key) => !Draft.of(key).isEmpty && badge("Unsaved changes", "waiting");
