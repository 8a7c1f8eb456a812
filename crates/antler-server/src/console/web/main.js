// The console's entry point: a sidebar beside the page that the URL selects.

import { catalog } from "./api/catalog.js";
import { connection } from "./api/client.js";
import { poll } from "./api/updates.js";
import { SettingsPage } from "./settings/page.js";
import { startRouter } from "./shell/router.js";
import { drawer, sidebarView } from "./shell/sidebar.js";
import { signInView } from "./shell/sign-in.js";
import { applyTheme } from "./shell/theme.js";
import { threads } from "./shell/threads.js";
import { ThreadPage } from "./thread/page.js";
import { dialogView } from "./ui/dialog.js";
import { focusAfterRedraw, h, mount } from "./ui/dom.js";
import { dismissToast, reportError, toastView } from "./ui/toasts.js";
import { button } from "./ui/widgets.js";

/** @type {ThreadPage | SettingsPage} */
let page;

/** @param {string[]} route */
function onRouteChange([section, id]) {
  drawer.isOpen = false;
  dismissToast();
  if (section === "threads" && page instanceof ThreadPage && page.id === id) return;
  page?.close();
  if (section === "settings") page = new SettingsPage(id);
  else page = new ThreadPage(section === "threads" ? id : undefined);
  // Reload the catalog, because the agent may have created a custom agent, or config.yaml may have changed.
  catalog.reload();
}

function view() {
  if (connection.needsSignIn) return signInView();
  document.title = `${page.title} · Antler`;
  return [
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
  ];
}

applyTheme();
mount(view, reportError);
startRouter(onRouteChange);
poll(() => threads.refresh());
