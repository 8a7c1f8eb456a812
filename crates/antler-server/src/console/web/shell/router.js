// Client-side routing: each view of the console has its own URL.

const HOME = "/console/";

/** @type {(route: string[]) => void} */
let onRouteChange;

/** @param {string[]} route */
export const href = (...route) => HOME + route.join("/");

/** The segments of the URL after `/console/`. They stay encoded, so they are safe to put in a request's path. */
export const currentRoute = () => location.pathname.slice(HOME.length).split("/").filter(Boolean);

/** @param {string} url */
export function navigate(url) {
  if (url !== location.pathname) history.pushState(null, "", url);
  onRouteChange(currentRoute());
}

/** @param {(route: string[]) => void} listener */
export function startRouter(listener) {
  onRouteChange = listener;
  addEventListener("popstate", () => onRouteChange(currentRoute()));
  addEventListener("click", (event) => {
    const url = /** @type {Element} */ (event.target).closest("a")?.getAttribute("href");
    if (!url?.startsWith(HOME) || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    navigate(url);
  });
  onRouteChange(currentRoute());
}
