// The dialog that downloads a thread.

import { request } from "../api/client.js";
import { saveAs } from "../api/files.js";
import { openDialog } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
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
      const response = await request(`/api/threads/${threadId}/export?format=${format}`);
      await saveAs(`${title}.${format === "zip" ? "zip" : "md"}`, response);
    },
  });
}
