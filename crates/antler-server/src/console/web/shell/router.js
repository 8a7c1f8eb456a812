// Client-side routing: each view of the console has its own URL. The path names the page, and the query says what is
// open on it.

const HOME = "/console/";

/** @type {(route: string[]) => void} */
let onRouteChange;
let shownUrl = "";
/**
 * Closes the open dialog.
 * @type {(() => void) | null}
 */
let onBack = null;
/** Whether the current history entry was added only so that Back closes a dialog. */
let isOnExtraEntry = Boolean(history.state?.isExtra);

/** @param {string[]} route */
export const href = (...route) => HOME + route.join("/");

/** @param {string} path */
const routeOf = (path) => path.slice(HOME.length).split("/").filter(Boolean);

/** The segments of the URL after `/console/`. They stay encoded, so they are safe to put in a request's path. */
export const currentRoute = () => routeOf(location.pathname);

const currentUrl = () => location.pathname + location.search;

/** @param {string} name */
export const queryParameter = (name) => new URLSearchParams(location.search).get(name);

/** @param {Record<string, string | null>} changes Null removes a parameter. */
function urlWithQuery(changes) {
  const query = new URLSearchParams(location.search);
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) query.delete(name);
    else query.set(name, value);
  }
  return location.pathname + (query.size ? `?${query}` : "");
}

/**
 * Goes to `url`. A link between the tabs of one thread keeps the query.
 * @param {string} url
 */
export function navigate(url) {
  const [section, id] = routeOf(url);
  const staysInThread = section === "threads" && id === currentRoute()[1];
  goTo(staysInThread && !url.includes("?") ? url + location.search : url);
}

/**
 * Changes the query in a new history entry, so that Back undoes the change.
 * @param {Record<string, string | null>} changes
 */
export function pushQuery(changes) {
  goTo(urlWithQuery(changes));
}

/**
 * Changes the query of the current history entry.
 * @param {Record<string, string | null>} changes
 */
export function replaceQuery(changes) {
  shownUrl = urlWithQuery(changes);
  if (shownUrl !== currentUrl()) history.replaceState(history.state, "", shownUrl);
}

/** @param {string} url */
function goTo(url) {
  if (url !== currentUrl()) {
    if (isOnExtraEntry) history.replaceState(null, "", url);
    else history.pushState(null, "", url);
    isOnExtraEntry = false;
  }
  show();
}

function show() {
  shownUrl = currentUrl();
  onRouteChange(currentRoute());
}

/**
 * Makes Back call `close` instead of leaving the view, until `closeOnBack(null)` is called.
 *
 * Catching Back needs an extra history entry. The entry stays when the dialog closes in another way, because removing
 * it is asynchronous and could undo a navigation that follows. The next navigation replaces it, and Back skips it.
 * @param {(() => void) | null} close
 */
export function closeOnBack(close) {
  onBack = close;
  if (!close || isOnExtraEntry) return;
  history.pushState({ isExtra: true }, "");
  isOnExtraEntry = true;
}

function onPopState() {
  const leavesUnusedEntry = isOnExtraEntry && !onBack;
  isOnExtraEntry = Boolean(history.state?.isExtra);
  onBack?.();
  if (currentUrl() !== shownUrl) show();
  else if (leavesUnusedEntry) history.back();
}

/** @param {(route: string[]) => void} listener */
export function startRouter(listener) {
  onRouteChange = listener;
  addEventListener("popstate", onPopState);
  addEventListener("click", (event) => {
    const url = /** @type {Element} */ (event.target).closest("a")?.getAttribute("href");
    if (!url?.startsWith(HOME) || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    navigate(url);
  });
  show();
}
