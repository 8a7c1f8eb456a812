// Short messages about what the user just did.

import { h, redraw } from "./dom.js";
import { errorMessage } from "./format.js";
import { icon } from "./icons.js";

const DISMISS_DELAY_MS = 2500;

/** @type {{text: string, isError: boolean} | null} */
let toast = null;

/** @param {string} text */
export function notify(text) {
  const shown = { text, isError: false };
  toast = shown;
  redraw();
  setTimeout(() => {
    if (toast === shown) dismissToast();
  }, DISMISS_DELAY_MS);
}

/**
 * Shows an error, which stays until the user dismisses it, navigates, or sends a message.
 * @param {unknown} error
 */
export function reportError(error) {
  toast = { text: errorMessage(error), isError: true };
}

export function dismissToast() {
  toast = null;
  redraw();
}

export function toastView() {
  const dismiss = h("button.icon-button", { "aria-label": "Dismiss", onclick: dismissToast }, icon("close"));
  const shown = toast && h("div.toast", toast.isError && icon("alert"), toast.text, toast.isError && dismiss);
  return h("div.toasts", { role: "status" }, shown);
}
