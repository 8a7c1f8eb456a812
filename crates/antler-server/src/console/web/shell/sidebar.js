// The sidebar: the thread list, and links to the other pages. On a phone it is a drawer.

import { hasKey, hasSession, signOut } from "../api/client.js";
import { confirmDeletion, openDialog } from "../ui/dialog.js";
import { focusAfterRedraw, h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { button, emptyState, field, iconButton, inputListener, navLink } from "../ui/widgets.js";
import { currentRoute, href, navigate } from "./router.js";
import { signedInView } from "./signed-in.js";
import { switchTheme } from "./theme.js";
import { threads } from "./threads.js";

const STATUS_LABELS = { idle: "", busy: "Running", interrupted: "Waiting", error: "Failed" };

export const drawer = { isOpen: false };

// A wide window has no button to close the drawer, so close it when the window widens.
matchMedia("(width < 48rem)").addEventListener("change", () => {
  if (drawer.isOpen) closeDrawer();
});

function openDrawer() {
  drawer.isOpen = true;
  focusAfterRedraw(".sidebar .new-chat");
}

function closeDrawer() {
  drawer.isOpen = false;
  focusAfterRedraw(".menu-button");
}

export const menuButton = () => iconButton("menu", "Threads", openDrawer, { class: "icon-button menu-button" });

export function sidebarView() {
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    if (event.key === "Escape" && drawer.isOpen) closeDrawer();
  };
  const oninput = inputListener((query) => threads.search(query));
  return [
    drawer.isOpen && h("div.backdrop", { onclick: closeDrawer }),
    h(
      "nav.sidebar",
      { "aria-label": "Threads", "data-open": drawer.isOpen, onkeydown },
      h(
        "div.brand",
        icon("antler"),
        "Antler",
        iconButton("close", "Close", closeDrawer, { class: "icon-button menu-button" }),
      ),
      h("a.button.new-chat", { href: href() }, icon("plus"), "New chat"),
      h(
        "div.search",
        icon("search"),
        h("input", {
          type: "search",
          placeholder: "Search",
          "aria-label": "Search threads",
          value: threads.query,
          oninput,
        }),
      ),
      h("div.thread-list", threadList()),
      signedInView(),
      h(
        "div.sidebar-foot",
        navLink(href("settings"), currentRoute()[0] === "settings", icon("settings"), "Settings"),
        iconButton("theme", "Switch between light and dark", switchTheme),
        (hasKey() || hasSession()) && iconButton("signOut", "Sign out", signOut),
      ),
    ),
  ];
}

function threadList() {
  const { matching } = threads;
  if (!matching) return threads.error && emptyState(threads.error);
  return [
    h("ul", matching.map(threadRow)),
    !matching.length && emptyState(threads.query ? "No title matches." : "No threads yet."),
    threads.hasMore && button(threads.query ? "Search older threads" : "Show older threads", () => threads.showMore()),
  ];
}

/** @param {ThreadSummary} thread */
function threadRow({ thread_id: id, status }) {
  const title = threads.title(id);
  const isOpen = currentRoute()[1] === id;
  const label = STATUS_LABELS[status];
  // The title is part of the thread's state, which only the run may write while the thread is busy.
  const renameProps = status === "busy" ? { disabled: true, title: "Rename it once its run has ended" } : {};
  return h("li", { key: id, memo: [title, status, isOpen] }, () => [
    navLink(
      href("threads", id),
      isOpen,
      h("span.clipped", { title }, title),
      label && h(`span.status.${status}`, { role: "img", title: label, "aria-label": label }),
    ),
    h(
      "span.row-actions",
      iconButton("edit", "Rename", () => openRenameDialog(id), { "aria-label": `Rename ${title}`, ...renameProps }),
      iconButton("trash", "Delete", () => openDeleteDialog(id), { "aria-label": `Delete ${title}` }),
    ),
  ]);
}

/** @param {string} id */
function openRenameDialog(id) {
  const title = threads.title(id);
  openDialog({
    title: "Rename thread",
    body: () => field("Title", h("input", { name: "title", required: true, pattern: ".*\\S.*", initial: title })),
    action: "Rename",
    submit: ({ title = "" }) => threads.rename(id, title.trim()),
  });
}

/** @param {string} id */
function openDeleteDialog(id) {
  confirmDeletion("Delete this thread?", `“${threads.title(id)}” goes for good, with its files.`, async () => {
    if (currentRoute()[1] === id) navigate(href());
    await threads.delete(id);
  });
}
