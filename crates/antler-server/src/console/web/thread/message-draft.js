// The message that the user is writing in a thread, and the code that sends it. The draft outlives the thread's page,
// so an upload continues when the user navigates away. It is cleared only once the server is known to have the message.

import { connection, newUuid } from "../api/client.js";
import { Draft } from "../ui/draft.js";
import { size } from "../ui/format.js";
import { deleteUpload, maxFileSize, uploadAttachment } from "./attachment.js";

/** @import { Attachment } from "./attachment.js" */

/**
 * @typedef {object} SavedMessage
 * @property {string} text
 * @property {Attachment[]} uploads
 * @property {string} threadId The id of a new thread, once anything has been sent to it.
 * @property {{id: string, text: string, paths: string[]}} unconfirmed The last message that was sent.
 */

/** @type {Map<string, MessageDraft>} */
const draftsByThread = new Map();
/** @type {MessageDraft | undefined} */
let newThreadDraft;

// A file that has not been uploaded is lost on reload, so the browser asks for confirmation first.
addEventListener("beforeunload", (event) => {
  const attachments = [...draftsByThread.values()].flatMap((draft) => draft.attachments);
  if (attachments.some((it) => !it.uploaded) && !connection.isSwitchingUser) event.preventDefault();
});

export class MessageDraft {
  /** @type {Attachment[]} */
  attachments;
  /** Called when the server has accepted the message. Each page that opens the thread replaces this callback. */
  onSent = () => {};
  #saved;
  /** @type {AbortController | null} */
  #sending = null;

  /** @param {string} [threadId] Omitted for a new thread. */
  static of(threadId) {
    if (!newThreadDraft) {
      /** @type {Draft<SavedMessage>} */
      const saved = Draft.of("message.new");
      newThreadDraft = new MessageDraft(saved.values.threadId ?? newUuid(), saved);
    }
    if (!threadId) return newThreadDraft;
    return draftsByThread.get(threadId) ?? new MessageDraft(threadId, Draft.of(`message.${threadId}`));
  }

  /** @private @param {string} threadId @param {Draft<SavedMessage>} saved */
  constructor(threadId, saved) {
    this.threadId = threadId;
    this.#saved = saved;
    this.attachments = [...(saved.values.uploads ?? [])];
    draftsByThread.set(threadId, this);
  }

  get text() {
    return this.#saved.values.text ?? "";
  }

  set text(text) {
    this.#saved.update({ text });
  }

  get isEmpty() {
    return !this.text.trim() && !this.attachments.length;
  }

  get isSending() {
    return this.#sending !== null;
  }

  /** The id of a message that was sent, and that the server may or may not have. */
  get unconfirmedId() {
    return this.#saved.values.unconfirmed?.id;
  }

  /** @param {Iterable<File>} files */
  attach(files) {
    this.attachments.push(...Array.from(files, (file) => ({ name: file.name, size: file.size, file })));
    return this.#rejectOversized();
  }

  /** @param {Attachment} attachment */
  async remove(attachment) {
    const others = () => this.attachments.filter((it) => it !== attachment);
    await deleteUpload(this.threadId, attachment, others());
    this.#setAttachments(others());
  }

  /**
   * Uploads the attachments, and then calls `submit`. Sending the same message again gives it the same id.
   * @param {(text: string, files: Upload[], id: string) => Promise<unknown>} submit
   */
  async send(submit) {
    if (this.isEmpty || this.#sending) return;
    const { text } = this;
    const attachments = [...this.attachments];
    this.#sending = new AbortController();
    const { signal } = this.#sending;
    try {
      if (attachments.length) await this.#rejectOversized();
      this.#saved.update({ threadId: this.threadId });
      for (const attachment of attachments) {
        await uploadAttachment(this.threadId, attachment, signal);
        this.#setAttachments(this.attachments);
      }
      const files = attachments.flatMap((it) => it.uploaded ?? []);
      await submit(text.trim(), files, this.#messageId(text, files));
    } catch (error) {
      if (signal.aborted) return;
      throw error;
    } finally {
      for (const attachment of attachments) delete attachment.progress;
      this.#sending = null;
    }
    this.confirm();
    this.onSent();
  }

  stopSending() {
    this.#sending?.abort();
  }

  /** Removes the unconfirmed message from the draft, because the server has it. */
  confirm() {
    const { unconfirmed: sent } = this.#saved.values;
    if (!sent) return;
    // The user may have begun the next message meanwhile.
    const text = this.text.startsWith(sent.text) ? this.text.slice(sent.text.length) : this.text;
    this.#saved.update({ text, unconfirmed: undefined });
    this.#setAttachments(this.attachments.filter((it) => !it.uploaded || !sent.paths.includes(it.uploaded.path)));
    this.moveToThread();
  }

  /**
   * Stores the new-thread draft under its thread's id, now that the thread exists. The next new thread starts empty.
   */
  moveToThread() {
    if (this !== newThreadDraft) return;
    newThreadDraft = undefined;
    const { values } = this.#saved;
    this.#saved.clear();
    this.#saved = Draft.of(`message.${this.threadId}`);
    this.#saved.update(values);
  }

  /** @param {string} text @param {Upload[]} files */
  #messageId(text, files) {
    const paths = files.map((file) => file.path);
    const { unconfirmed } = this.#saved.values;
    const isRepeat = unconfirmed?.text === text && unconfirmed.paths.join("\n") === paths.join("\n");
    const id = isRepeat ? unconfirmed.id : newUuid();
    this.#saved.update({ unconfirmed: { id, text, paths } });
    return id;
  }

  /** @param {Attachment[]} attachments */
  #setAttachments(attachments) {
    this.attachments = attachments;
    const uploads = attachments.filter((it) => it.uploaded).map(({ file, progress, ...saved }) => saved);
    this.#saved.update({ uploads });
  }

  async #rejectOversized() {
    const attachments = [...this.attachments];
    const limit = await maxFileSize(this.threadId);
    const oversized = attachments.filter((it) => it.size > limit && !it.uploaded);
    if (!oversized.length) return;
    this.attachments = this.attachments.filter((it) => !oversized.includes(it));
    const names = oversized.map((it) => `${it.name} (${size(it.size)})`).join(", ");
    throw new Error(`Not attached: ${names}. This server takes files of up to ${size(limit)}.`);
  }
}
