// Runs an HTML file or a background server in a sandboxed frame. docs/security.md describes the isolation.

import { api } from "../api/client.js";
import { h, redraw } from "../ui/dom.js";
import { RemoteData } from "../ui/remote-data.js";
import { iconButton } from "../ui/widgets.js";

/** A token expires after ten minutes. It is renewed early, because a hidden tab's timers may be a minute late. */
const RENEW_INTERVAL_MS = 3 * 60_000;
const MAX_BLOCKED_HOSTS = 4;
/** The server's headers set the same sandbox, but a proxy's error page would not have those headers. */
const SANDBOX = "allow-scripts allow-forms allow-modals allow-pointer-lock";

export class Frame {
  #target;
  #firstPage;
  /** @type {RemoteData<{url: string, token: string}>} */
  #preview;
  /** @type {HTMLIFrameElement | undefined} */
  #element;
  #reloadCount = 0;
  /** @type {unknown} */
  #filesVersion;
  /** @type {Set<string>} */
  #blockedHosts = new Set();
  /** The link to another site that the user last clicked in the page. */
  #externalLink = "";

  /**
   * @param {string} threadId
   * @param {{path: string} | {port: number}} target
   * @param {AbortSignal} signal Aborted when the frame is no longer needed.
   * @param {string} [firstPage] The server's page to start on, without the leading slash.
   */
  constructor(threadId, target, signal, firstPage = "") {
    this.#target = target;
    this.#firstPage = firstPage;
    this.#preview = new RemoteData(() => {
      const token = this.#preview.value?.token;
      return api.post(`/api/threads/${threadId}/previews`, { ...target, token });
    });
    const timer = setInterval(() => this.#preview.reload(), RENEW_INTERVAL_MS);
    signal.addEventListener("abort", () => clearInterval(timer));
    addEventListener("message", (event) => this.#onMessage(event), { signal });
  }

  async reload() {
    await this.#preview.reload();
    this.#reloadCount++;
    this.#blockedHosts.clear();
  }

  /** @param {unknown} filesVersion Changes whenever the agent may have changed a file. */
  view(filesVersion) {
    if (filesVersion !== this.#filesVersion) this.#element?.contentWindow?.postMessage("reload-if-changed", "*");
    this.#filesVersion = filesVersion;
    const mounted = (/** @type {HTMLElement} */ it) => (this.#element = /** @type {HTMLIFrameElement} */ (it));
    // `preview/page.js` reads the frame's name, and reloads a page after a change only if the name is "files".
    const name = "path" in this.#target ? "files" : "server";
    /** @param {{url: string}} preview */
    const frameView = ({ url }) => {
      const src = url + this.#firstPage;
      const key = `${this.#reloadCount} ${src}`;
      return [h("iframe", { key, title: "Preview", name, sandbox: SANDBOX, src, mounted }), this.#notices()];
    };
    // A failed renewal must not replace the running page: the next renewal may succeed before the token expires.
    return this.#preview.value ? frameView(this.#preview.value) : this.#preview.show(frameView);
  }

  #notices() {
    const blocked = [...this.#blockedHosts].join(", ");
    const href = this.#externalLink;
    return [
      blocked && h("p.hint", `Previews cannot load from other hosts, so requests to ${blocked} were blocked.`),
      href &&
        h(
          "div.outside-link",
          { role: "status" },
          h(
            "p",
            "This link leaves the preview: ",
            h("a", { href, target: "_blank", rel: "noopener noreferrer" }, href),
          ),
          iconButton("close", "Dismiss", () => (this.#externalLink = "")),
        ),
    ];
  }

  /**
   * Handles a message from `preview/page.js`. The previewed page can forge these messages, so they are untrusted.
   * @param {MessageEvent} event
   */
  #onMessage({ source, data }) {
    if (!source || source !== this.#element?.contentWindow) return;
    const link = externalUrl(data?.link);
    const blocked = externalUrl(data?.blocked);
    if (link) this.#externalLink = link.href;
    if (blocked && this.#blockedHosts.size < MAX_BLOCKED_HOSTS) this.#blockedHosts.add(blocked.host);
    redraw();
  }
}

/**
 * Returns `text` as a URL, if it is a `mailto:` link or points to another site.
 * @param {unknown} text
 */
function externalUrl(text) {
  if (typeof text !== "string" || !URL.canParse(text)) return null;
  const url = new URL(text);
  return ["http:", "https:", "mailto:"].includes(url.protocol) && url.host !== location.host ? url : null;
}
