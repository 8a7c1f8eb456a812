// The console's entry point: a sidebar beside the page that the URL selects.

import { catalog } from "./api/catalog.js";
import { connection } from "./api/client.js";
import { poll } from "./api/updates.js";
import { currentUser } from "./api/user.js";
import { downloadsView } from "./files/downloads.js";
import { SettingsPage } from "./settings/page.js";
import { startRouter } from "./shell/router.js";
import { drawer, sidebarView } from "./shell/sidebar.js";
import { signInView } from "./shell/sign-in.js";
import { applyTheme } from "./shell/theme.js";
import { ThreadLoader } from "./shell/thread-loader.js";
import { threads } from "./shell/threads.js";
import { dialogView } from "./ui/dialog.js";
import { focusAfterRedraw, h, mount } from "./ui/dom.js";
import { ignoreDoubleClicks } from "./ui/double-click.js";
import { dismissToast, reportError, toastView } from "./ui/toasts.js";
import { button } from "./ui/widgets.js";

/** @import { Child } from "./ui/dom.js" */

/** @type {{id?: string, title: string, view: () => Child, close: () => void}} */
let page;

/** @param {string[]} route */
function onRouteChange(route) {
  const [section, id] = route;
  drawer.isOpen = false;
  dismissToast();
  if (section === "threads" && id && page?.id === id) return;
  page?.close();
  // Reload the catalog, because the agent may have created a custom agent, or config.yaml may have changed.
  const catalogReloaded = catalog.reload();
  currentUser.reload();
  if (section === "settings") page = new SettingsPage(id);
  else page = new ThreadLoader(route, catalogReloaded, (loaded) => (page = loaded));
}

function view() {
  if (connection.needsSignIn) return signInView();
  document.title = `${page.title} · Antler`;
  return [
    // This skip link lets keyboard users jump past the sidebar's list of threads to the main content.
    button("Skip the threads", () => focusAfterRedraw("main"), { class: "button skip" }),
    sidebarView(),
    h(
      "main",
      { tabindex: -1, inert: drawer.isOpen },
      connection.isLost && h("div.offline", { role: "alert" }, "The server cannot be reached. Trying again…"),
      page.view(),
    ),
    dialogView(),
    toastView(),
    downloadsView(),
  ];
}

applyTheme();
ignoreDoubleClicks();
mount(view, reportError);
startRouter(onRouteChange);
poll(() => threads.refresh());
