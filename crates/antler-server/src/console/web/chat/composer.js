// The message box, with its attachments and the run's options. During a run, a message steers that run.

import { newUuid } from "../api/client.js";
import { h } from "../ui/dom.js";
import { size } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { dismissToast } from "../ui/toasts.js";
import { iconButton, inputListener, isTouchScreen, submitListener, submitOnEnter } from "../ui/widgets.js";
import { assistantChip, optionChips } from "./option-chips.js";

/** @import { Attachment } from "../thread/attachment.js" */
/** @import { Conversation } from "../thread/conversation.js" */

export class Composer {
  #conversation;
  #draft;
  #onSend;
  /** A unique key recreates the form on each page, so the text area is focused even if the thread id is unchanged. */
  #key = newUuid();

  /** @param {Conversation} conversation @param {() => void} onSend */
  constructor(conversation, onSend) {
    this.#conversation = conversation;
    this.#draft = conversation.draft;
    this.#onSend = onSend;
  }

  view() {
    const { options, phase, isLive } = this.#conversation;
    const { attachments, text } = this.#draft;
    return h(
      "form.composer",
      { key: this.#key, onsubmit: submitListener(() => this.#send()) },
      attachments.length > 0 &&
        h(
          "ul.attachments",
          attachments.map((it) => this.#attachmentView(it)),
        ),
      h("textarea", {
        "aria-label": "Message",
        placeholder: isLive ? "Add to the task, or correct it" : "Ask, or give a task",
        value: text,
        oninput: inputListener((typed) => (this.#draft.text = typed)),
        onkeydown: submitOnEnter,
        onpaste: (/** @type {ClipboardEvent} */ event) => this.#paste(event),
        mounted: (textarea) => {
          if (!isTouchScreen()) textarea.focus();
        },
      }),
      h(
        "div.controls",
        this.#filePicker(),
        h("div.choices", phase === "new" && assistantChip(options.assistant), optionChips(options)),
        this.#mainButtons(),
      ),
    );
  }

  #mainButtons() {
    const conversation = this.#conversation;
    const draft = this.#draft;
    const stopProps = { key: "stop", class: "main-button stop" };
    const label = conversation.isLive ? "Steer the run" : "Send";
    const sendProps = { key: "send", "aria-label": label, title: label, disabled: draft.isEmpty || draft.isSending };
    const send = h("button.main-button", sendProps, icon("send"));
    const isUploading = draft.attachments.some((it) => it.progress !== undefined && !it.uploaded);
    if (isUploading) {
      return [iconButton("stop", "Stop sending", () => draft.stopSending(), stopProps)];
    }
    if (!conversation.isLive) return [send];
    return [iconButton("stop", "Stop", () => conversation.stop(), stopProps), !draft.isEmpty && send];
  }

  #filePicker() {
    /** @param {Event} event */
    const onchange = ({ target }) => {
      const input = /** @type {HTMLInputElement} */ (target);
      const files = [...(input.files ?? [])];
      input.value = "";
      return this.#draft.attach(files);
    };
    return [
      h("input", { id: "file-picker", type: "file", multiple: true, hidden: true, onchange }),
      iconButton("attach", "Attach files", () => document.getElementById("file-picker")?.click()),
    ];
  }

  /** @param {Attachment} attachment */
  #attachmentView(attachment) {
    const { name, progress } = attachment;
    const remove = () => this.#draft.remove(attachment);
    return h(
      "li",
      icon("file"),
      h("span.clipped", name),
      h("span.meta", size(attachment.size)),
      progress === undefined
        ? iconButton("close", `Remove ${name}`, remove, { disabled: this.#draft.isSending })
        : h("progress", { value: progress, "aria-label": `Uploading ${name}` }),
    );
  }

  /** @param {ClipboardEvent} event */
  async #paste(event) {
    const { files = [], types = [] } = event.clipboardData ?? {};
    // When text is copied, office programs also put an image of it on the clipboard. Paste only the text.
    if (!files.length || (types.includes("text/plain") && types.includes("text/html"))) return;
    event.preventDefault();
    // Every pasted screenshot is named image.png, and would overwrite the previous one.
    const withUniqueName = (/** @type {File} */ file) =>
      file.name === "image.png" ? new File([file], `image-${Date.now()}.png`) : file;
    await this.#draft.attach([...files].map(withUniqueName));
  }

  async #send() {
    const conversation = this.#conversation;
    dismissToast();
    await this.#draft.send(async (text, files, id) => {
      const defaultCheckpoint = undefined;
      await conversation.send(text, files, defaultCheckpoint, id);
      if (!conversation.signal.aborted) this.#onSend();
    });
  }
}
