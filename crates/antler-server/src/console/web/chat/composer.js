// The message box, with its attachments and the run's options. A draft is cleared only once the server has accepted it.

import { catalog } from "../api/catalog.js";
import { upload } from "../api/files.js";
import { href, navigate } from "../shell/router.js";
import { h, redraw } from "../ui/dom.js";
import { size } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { dismissToast, notify } from "../ui/toasts.js";
import { button, iconButton, inputListener, isTouchScreen, submitListener, submitOnEnter } from "../ui/widgets.js";

/** @import { Conversation } from "../thread/conversation.js" */

/** @typedef {{file: File, progress?: number, uploaded?: Upload}} Attachment */

export class Composer {
  #conversation;
  #onSend;
  /** @type {Attachment[]} */
  #attachments = [];
  /**
   * Set while a message is being sent, to cancel its uploads.
   * @type {AbortController | null}
   */
  #sending = null;
  #text;

  /** @param {Conversation} conversation @param {() => void} onSend */
  constructor(conversation, onSend) {
    this.#conversation = conversation;
    this.#onSend = onSend;
    this.#text = sessionStorage.getItem(this.#draftKey) ?? "";
  }

  /** @param {Iterable<File>} files */
  attach(files) {
    this.#attachments.push(...Array.from(files, (file) => ({ file })));
  }

  view() {
    const oninput = inputListener((text) => {
      this.#text = text;
      sessionStorage.setItem(this.#draftKey, text);
    });
    return h(
      "form.composer",
      { onsubmit: submitListener(() => this.#send()) },
      this.#attachments.length > 0 &&
        h(
          "ul.attachments",
          this.#attachments.map((it) => this.#attachmentView(it)),
        ),
      h("textarea", {
        "aria-label": "Message",
        placeholder: "Ask, or give a task",
        value: this.#text,
        oninput,
        onkeydown: submitOnEnter,
        onpaste: (/** @type {ClipboardEvent} */ event) => this.#paste(event),
        mounted: (textarea) => {
          if (!isTouchScreen()) textarea.focus();
        },
      }),
      h("div.controls", this.#filePicker(), h("div.choices", this.#optionControls()), this.#mainButton()),
    );
  }

  get #draftKey() {
    return `antler.draft.${this.#conversation.phase === "new" ? "new" : this.#conversation.id}`;
  }

  get #isEmpty() {
    return !this.#text.trim() && !this.#attachments.length;
  }

  #mainButton() {
    const conversation = this.#conversation;
    const stop = { class: "main-button stop" };
    if (conversation.isLive) return iconButton("stop", "Stop", () => conversation.stop(), stop);
    if (this.#sending) return iconButton("stop", "Stop sending", () => this.#sending?.abort(), stop);
    return h(
      "button.main-button",
      { key: "send", "aria-label": "Send", title: "Send", disabled: this.#isEmpty },
      icon("send"),
    );
  }

  #filePicker() {
    /** @param {Event} event */
    const onchange = ({ target }) => {
      const input = /** @type {HTMLInputElement} */ (target);
      this.attach(input.files ?? []);
      input.value = "";
    };
    return [
      h("input", { id: "file-picker", type: "file", multiple: true, hidden: true, onchange }),
      iconButton("attach", "Attach files", () => document.getElementById("file-picker")?.click()),
    ];
  }

  /** @param {Attachment} attachment */
  #attachmentView(attachment) {
    const { file, progress } = attachment;
    const remove = () => this.#attachments.splice(this.#attachments.indexOf(attachment), 1);
    return h(
      "li",
      icon("file"),
      h("span.clipped", file.name),
      h("span.meta", size(file.size)),
      progress === undefined
        ? iconButton("close", `Remove ${file.name}`, remove, { disabled: this.#sending !== null })
        : h("progress", { value: progress, "aria-label": `Uploading ${file.name}` }),
    );
  }

  #optionControls() {
    const { options } = this.#conversation;
    const { models = [], agents = [] } = catalog.value ?? {};
    const { current } = options;
    /**
     * @param {string} label
     * @param {string} value
     * @param {string[][]} choices
     * @param {(value: string) => void} choose
     */
    const select = (label, value, choices, choose) =>
      h(
        "select.chip",
        { "aria-label": label, title: label, value, oninput: inputListener(choose) },
        choices.map(([name, text]) => h("option", { value: name }, text)),
      );
    /** @param {string} label @param {"thinking_enabled" | "is_plan_mode" | "subagent_enabled"} name */
    const toggleChip = (label, name) =>
      button(label, () => options.choose({ [name]: !current[name] }), { class: "chip", "aria-pressed": current[name] });
    const modelChoices = models.map((model) => [model.name, model.display_name ?? model.name]);
    const agentChoices = [["", "Default agent"], ...agents.map(({ name }) => [name, name])];
    /** @param {string} name */
    const chooseAgent = (name) => {
      options.choose({
        agent_name: name,
        model_name: agents.find((it) => it.name === name)?.model ?? current.model_name,
      });
    };
    return [
      models.length > 0 &&
        select("Model", current.model_name, modelChoices, (name) => options.choose({ model_name: name })),
      agents.length > 0 && select("Agent", current.agent_name, agentChoices, chooseAgent),
      options.canThink && toggleChip("Thinking", "thinking_enabled"),
      toggleChip("Plan", "is_plan_mode"),
      toggleChip("Subagents", "subagent_enabled"),
    ];
  }

  /** @param {ClipboardEvent} event */
  #paste(event) {
    const { files = [], types = [] } = event.clipboardData ?? {};
    // When text is copied, office programs also put an image of it on the clipboard. Paste only the text.
    if (!files.length || (types.includes("text/plain") && types.includes("text/html"))) return;
    event.preventDefault();
    // Every pasted screenshot is named image.png, and would overwrite the previous one.
    const withUniqueName = (/** @type {File} */ file) =>
      file.name === "image.png" ? new File([file], `image-${Date.now()}.png`) : file;
    this.attach([...files].map(withUniqueName));
  }

  async #send() {
    const conversation = this.#conversation;
    if (this.#isEmpty || this.#sending) return;
    if (conversation.isBusy) return notify("The agent is still at work. Wait, or stop it first.");
    const text = this.#text;
    const attachments = [...this.#attachments];
    const draftKey = this.#draftKey;
    const isNew = conversation.phase === "new";
    this.#sending = new AbortController();
    const { signal } = this.#sending;
    dismissToast();
    try {
      const files = [];
      for (const attachment of attachments) files.push(await this.#upload(attachment, signal));
      await conversation.send(text.trim(), files);
    } catch (error) {
      for (const attachment of attachments) delete attachment.progress;
      if (signal.aborted) return;
      throw error;
    } finally {
      this.#sending = null;
    }
    // The user may have begun the next message meanwhile.
    if (this.#text.startsWith(text)) this.#text = this.#text.slice(text.length);
    this.#attachments = this.#attachments.filter((attachment) => !attachments.includes(attachment));
    sessionStorage.removeItem(draftKey);
    if (this.#text) sessionStorage.setItem(this.#draftKey, this.#text);
    if (conversation.signal.aborted) return;
    if (isNew) navigate(href("threads", conversation.id));
    this.#onSend();
  }

  /** @param {Attachment} attachment @param {AbortSignal} signal */
  async #upload(attachment, signal) {
    /** @param {number} fraction */
    const showProgress = (fraction) => {
      attachment.progress = fraction;
      redraw();
    };
    showProgress(0);
    attachment.uploaded ??= await upload(this.#conversation.id, attachment.file, signal, showProgress);
    showProgress(1);
    return attachment.uploaded;
  }
}
