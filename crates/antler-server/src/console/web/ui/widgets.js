// Small UI components that many views share.

import { h } from "./dom.js";
import { icon } from "./icons.js";
import { notify } from "./toasts.js";

/** @import { Child, Props } from "./dom.js" */
/** @import { IconName } from "./icons.js" */

/** @type {Set<string>} */
const expandedIds = new Set();

/** @param {Child} label @param {() => unknown} onclick @param {Props} [props] */
export function button(label, onclick, props) {
  return h("button", { type: "button", class: "button", onclick, ...props }, label);
}

/** @param {IconName} name @param {string} label @param {() => unknown} onclick @param {Props} [props] */
export function iconButton(name, label, onclick, props) {
  return button(icon(name), onclick, { class: "icon-button", title: label, "aria-label": label, ...props });
}

/** @param {string} label @param {boolean} isOn @param {() => unknown} onclick @param {Props} [props] */
export function toggle(label, isOn, onclick, props) {
  return button(null, onclick, {
    class: "switch",
    role: "switch",
    "aria-label": label,
    "aria-checked": isOn,
    ...props,
  });
}

/** @param {string} href @param {boolean} isCurrent @param {Child[]} label */
export function navLink(href, isCurrent, ...label) {
  return h("a", { href, key: href, "aria-current": isCurrent ? "page" : null }, label);
}

/** @param {string} label @param {Child} control @param {Child} [hint] */
export function field(label, control, hint) {
  return h("div.field", h("label", h("span", label), control), hint && h("p.hint", hint));
}

/** @param {string} text @param {"good" | "bad" | "waiting" | "plain"} [tone] */
export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, text);

/** @param {Child[]} text */
export const errorBox = (...text) => h("div.failure", { role: "alert" }, icon("alert"), h("div", text));

/** @param {Child[]} text */
export const emptyState = (...text) => h("p.empty", text);

export const spinner = () => h("span.spinner", { role: "img", "aria-label": "Working" });

/**
 * Unformatted text. The block may scroll, so it is focusable for keyboard users.
 * @param {string} text
 */
export const preformatted = (text) => h("pre.verbatim", { tabindex: 0 }, text);

/**
 * A `<details>` element. Its body is rendered only while it is open.
 * @param {string} kind The element's CSS class.
 * @param {string} id
 * @param {Child} summary
 * @param {() => Child} body
 */
export function collapsible(kind, id, summary, body) {
  /** @param {Event} event */
  const ontoggle = ({ target }) => {
    if (/** @type {HTMLDetailsElement} */ (target).open) expandedIds.add(id);
    else expandedIds.delete(id);
  };
  const open = expandedIds.has(id);
  return h(
    `details.${kind}`,
    { key: id, open, ontoggle },
    h("summary", summary),
    open && h("div.collapsible-body", body),
  );
}

/**
 * A listener for a form's `submit`.
 * @param {(fields: Record<string, string>) => unknown} handler
 */
export function submitListener(handler) {
  return (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    const fields = new FormData(/** @type {HTMLFormElement} */ (event.target));
    // Form data encodes a line break as CRLF.
    return handler(
      Object.fromEntries([...fields].map(([name, text]) => [name, String(text).replaceAll("\r\n", "\n")])),
    );
  };
}

/**
 * A listener for a control's `input` or `change`.
 * @param {(value: string) => unknown} handler
 */
export function inputListener(handler) {
  return (/** @type {Event} */ event) => handler(/** @type {HTMLInputElement} */ (event.target).value);
}

/** @param {string} text */
export async function copy(text) {
  if (!isSecureContext) throw new Error("Browsers let a page copy only on localhost or over HTTPS.");
  await navigator.clipboard.writeText(text);
  notify("Copied");
}

/**
 * A listener for a text area's `keydown`. A touch keyboard has no Shift, so there Enter adds a line break.
 * @param {KeyboardEvent} event
 */
export function submitOnEnter(event) {
  // In Safari, only key code 229 shows that Enter confirmed a word in an input method.
  const isComposing = event.isComposing || event.keyCode === 229;
  if (event.key !== "Enter" || event.shiftKey || isComposing || isTouchScreen()) return;
  event.preventDefault();
  /** @type {HTMLTextAreaElement} */ (event.target).form?.requestSubmit();
}

export const isTouchScreen = () => matchMedia("(pointer: coarse)").matches;
