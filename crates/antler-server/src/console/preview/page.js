// Runs first in every page of a preview, and works around two restrictions: the page is served under a path prefix, and
// it has an opaque origin. The page can undo all of this, so none of it is a security measure.
//
// The server puts this file inside a script element, so it must be ASCII and must not contain a closing tag.

(() => {
  const script = /** @type {HTMLScriptElement} */ (document.currentScript);
  const root = location.pathname.split("/").slice(0, 4).join("/");

  /**
   * Adds the preview's root, `/console/previews/TOKEN`, to a URL on this host, unless the URL already has it.
   * @param {string | URL} input
   */
  function rebase(input) {
    const url = URL.canParse(input, document.baseURI) ? new URL(input, document.baseURI) : null;
    if (url?.host !== location.host || url.pathname.startsWith(`${root}/`)) return input;
    url.pathname = root + url.pathname;
    return url.href;
  }

  /**
   * Wraps a function or a constructor so that its URL argument at `position` is rebased.
   * @param {object} owner
   * @param {string} name
   * @param {number} position
   */
  function rebaseArgument(owner, name, position) {
    /** @param {unknown[]} args */
    const rebased = (args) =>
      args.map((it, index) => (index === position && (typeof it === "string" || it instanceof URL) ? rebase(it) : it));
    const wrapped = new Proxy(Reflect.get(owner, name), {
      apply: (target, self, args) => Reflect.apply(target, self, rebased(args)),
      construct: (target, args, subclass) => Reflect.construct(target, rebased(args), subclass),
    });
    Reflect.set(owner, name, wrapped);
  }

  function rebaseRequests() {
    for (const name of ["fetch", "Request", "EventSource"]) rebaseArgument(window, name, 0);
    rebaseArgument(XMLHttpRequest.prototype, "open", 1);
    for (const name of ["pushState", "replaceState"]) rebaseArgument(History.prototype, name, 2);
    for (const { prototype } of [HTMLImageElement, HTMLScriptElement, HTMLMediaElement]) {
      const srcDescriptor = /** @type {PropertyDescriptor} */ (Object.getOwnPropertyDescriptor(prototype, "src"));
      rebaseArgument(srcDescriptor, "set", 0);
      Object.defineProperty(prototype, "src", srcDescriptor);
    }
    // Some browsers use only the first import map, so none is added if the page has its own.
    if (script.dataset.hasImportMap === "true") return;
    // The second entry keeps the first from adding the root to a path that already has it.
    const textContent = JSON.stringify({ imports: { "/": `${root}/`, [`${root}/`]: `${root}/` } });
    script.after(Object.assign(document.createElement("script"), { type: "importmap", textContent }));
  }

  /** Opens links to this host in the frame, and passes other links to the console, which shows them to the user. */
  function followLinks() {
    addEventListener("click", (event) => {
      const link = event.composedPath().find((it) => it instanceof HTMLAnchorElement);
      if (event.defaultPrevented || !link?.protocol.match(/^(https?|mailto):$/)) return;
      if (link.host === location.host) {
        Object.assign(link, { href: rebase(link.href), target: "_self" });
      } else {
        event.preventDefault();
        parent.postMessage({ link: link.href }, "*");
      }
    });
  }

  /** With an opaque origin, any use of storage or cookies throws. These in-memory replacements last until unload. */
  function provideStorage() {
    for (const name of ["localStorage", "sessionStorage"]) {
      /** @type {Record<string, string>} */
      const items = Object.create({
        getItem: (/** @type {string} */ key) => (Object.hasOwn(items, key) ? items[key] : null),
        setItem: (/** @type {string} */ key, /** @type {unknown} */ value) =>
          void Reflect.set(items, key, String(value)),
        removeItem: (/** @type {string} */ key) => void delete items[key],
        clear: () => Object.keys(items).forEach((key) => void delete items[key]),
        key: (/** @type {number} */ index) => Object.keys(items)[index] ?? null,
        get length() {
          return Object.keys(items).length;
        },
      });
      Object.defineProperty(window, name, { value: items });
    }
    Object.defineProperty(document, "cookie", { get: () => "", set() {} });
  }

  /** When the console asks, reloads the page if one of the files that it has loaded has changed. */
  function reloadOnChange() {
    /** @type {Map<string, Promise<string | null>>} */
    const versions = new Map();
    const originalFetch = fetch;
    const versionOf = async (/** @type {string} */ url) =>
      (await originalFetch(url, { method: "HEAD" }).catch(() => null))?.headers.get("x-file-version") ?? null;
    const watch = (/** @type {string} */ loaded) => {
      // The query string is dropped: it does not select the file, and a polling page may change it on every request.
      const url = loaded.replace(/[?#].*/, "");
      if (!versions.has(url) && new URL(url).pathname.startsWith(root)) versions.set(url, versionOf(url));
    };
    watch(location.href);
    new PerformanceObserver((list) => {
      for (const { name } of list.getEntries()) watch(name);
    }).observe({ type: "resource", buffered: true });
    addEventListener("message", async ({ source, data }) => {
      if (source !== parent || data !== "reload-if-changed") return;
      for (const [url, version] of [...versions]) {
        if ((await version) !== (await versionOf(url))) return location.reload();
      }
    });
  }

  // The console sets the frame's name to "files" when it previews files rather than a server.
  if (window.name === "files") reloadOnChange();
  rebaseRequests();
  followLinks();
  provideStorage();
  // The Tab key skips a frame with nothing focusable, so keyboard users could not scroll it.
  addEventListener("DOMContentLoaded", () => document.body.setAttribute("tabindex", "0"));
  // Report what the Content-Security-Policy blocks, so that the console can explain why the page looks broken.
  addEventListener("securitypolicyviolation", ({ blockedURI }) => parent.postMessage({ blocked: blockedURI }, "*"));
  script.remove();
})();
