// A form in a modal dialog. If submitting fails, the dialog stays open and shows the error.

import { closeOnBack } from "../shell/router.js";
import { afterRedraw, h } from "./dom.js";
import { rememberFocus } from "./focus.js";
import { errorMessage } from "./format.js";
import { button, errorBox, submitListener } from "./widgets.js";

/** @import { Child } from "./dom.js" */

/**
 * @typedef {object} Form
 * @property {string} title
 * @property {() => Child} body
 * @property {string} action The label of the submit button.
 * @property {boolean} [isDestructive]
 * @property {(fields: Record<string, string>) => Promise<unknown>} submit
 */

/** @type {(Form & {key: string, restoreFocus: () => void, error?: string, isBusy?: boolean}) | null} */
let current = null;
let nextKey = 0;

/** @param {Form} form */
export function openDialog(form) {
  current = { ...form, key: String(nextKey++), restoreFocus: rememberFocus() };
  closeOnBack(close);
}

function close() {
  document.querySelector("dialog")?.close();
}

/** @param {string} title @param {string} consequence @param {() => Promise<unknown>} submit */
export function confirmDeletion(title, consequence, submit) {
  openDialog({ title, body: () => h("p", consequence), action: "Delete", isDestructive: true, submit });
}

export function dialogView() {
  const form = current;
  if (!form) return null;
  const onclose = () => {
    if (current !== form) return;
    current = null;
    closeOnBack(null);
    afterRedraw(form.restoreFocus);
  };
  const onsubmit = submitListener(async (fields) => {
    if (form.isBusy) return;
    form.isBusy = true;
    await form.submit(fields).then(close, (error) => (form.error = errorMessage(error)));
    form.isBusy = false;
  });
  /** @param {HTMLElement} dialog */
  const mounted = (dialog) => {
    /** @type {HTMLDialogElement} */ (dialog).showModal();
    /** @type {HTMLInputElement | null} */ (dialog.querySelector("input:focus"))?.select();
  };
  return h(
    "dialog",
    { key: form.key, "aria-labelledby": "dialog-title", mounted, onclose },
    h(
      "form",
      { onsubmit },
      h("h2", { id: "dialog-title" }, form.title),
      form.body,
      form.error && errorBox(form.error),
      h(
        "div.buttons",
        button("Cancel", close),
        h(`button.button.${form.isDestructive ? "danger" : "primary"}`, form.action),
      ),
    ),
  );
}
