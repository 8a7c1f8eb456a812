// File downloads. A file is fetched in full before the browser saves it, so the console shows the progress itself.

import { request } from "../api/client.js";
import { h, redraw } from "../ui/dom.js";
import { size } from "../ui/format.js";
import { iconButton, spinner } from "../ui/widgets.js";

const REVOKE_DELAY_MS = 60_000;

/** @type {Map<string, {name: string, received: number, total: number, controller: AbortController}>} */
const downloads = new Map();

/**
 * Saves the response from `url` as a file. Does nothing while the same download is in progress.
 * @param {string} name
 * @param {string} url
 */
export async function download(name, url) {
  if (downloads.has(url)) return;
  const progress = { name, received: 0, total: 0, controller: new AbortController() };
  const { signal } = progress.controller;
  downloads.set(url, progress);
  try {
    const { body, headers } = await request(url, { signal });
    progress.total = Number(headers.get("content-length"));
    const counter = new TransformStream({
      transform(chunk, output) {
        progress.received += chunk.length;
        redraw();
        output.enqueue(chunk);
      },
    });
    save(name, await new Response(body?.pipeThrough(counter)).blob());
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    downloads.delete(url);
  }
}

/** @param {string} name @param {Blob} content */
function save(name, content) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), REVOKE_DELAY_MS);
}

export function downloadsView() {
  const rows = [...downloads].map(([url, { name, received, total, controller }]) =>
    h(
      "div.toast",
      { key: url },
      spinner(),
      h("span.clipped", `Downloading ${name}`),
      // A screen reader would otherwise announce every change.
      h("span.hint", { "aria-hidden": true }, size(received), total > 0 && ` of ${size(total)}`),
      iconButton("close", `Cancel downloading ${name}`, () => controller.abort()),
    ),
  );
  return h("div.downloads", { "aria-live": "polite" }, rows);
}
