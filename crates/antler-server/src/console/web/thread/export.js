// The dialog that downloads a thread.

import { download } from "../files/downloads.js";
import { openDialog } from "../ui/dialog.js";
import { h, runAction } from "../ui/dom.js";
import { field } from "../ui/widgets.js";

/** @param {string} threadId @param {string} title */
export function openExportDialog(threadId, title) {
  const formats = [
    h("option", { value: "markdown" }, "Markdown: the conversation, to read"),
    h("option", { value: "zip" }, "Zip archive: every message and file"),
  ];
  openDialog({
    title: "Export this thread",
    body: () => field("Format", h("select", { name: "format" }, formats)),
    action: "Export",
    async submit({ format }) {
      const name = `${title}.${format === "zip" ? "zip" : "md"}`;
      // The dialog does not wait for the download, which shows its own progress.
      runAction(() => download(name, `/api/threads/${threadId}/export?format=${format}`));
    },
  });
}
