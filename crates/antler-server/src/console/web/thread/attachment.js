// A file that is attached to the message being written. It is uploaded when the message is sent.

import { api } from "../api/client.js";
import { listUploads, upload } from "../api/files.js";
import { redraw } from "../ui/dom.js";

/**
 * @typedef {object} Attachment
 * @property {string} name
 * @property {number} size
 * @property {File} [file] Absent after a page reload. Only attachments that are already uploaded are restored then.
 * @property {number} [progress] The fraction that has been uploaded, while the message is being sent.
 * @property {Upload} [uploaded]
 * @property {string[]} [earlierUploads] The names of the thread's uploads before this one began.
 */

/**
 * The largest file size that the server accepts. If the request fails, the server's check during the upload applies.
 * @param {string} threadId
 * @returns {Promise<number>}
 */
export function maxFileSize(threadId) {
  return api.get(`/api/threads/${threadId}/uploads/limits`).then(
    (limits) => Math.min(limits.max_file_size, limits.max_total_size),
    () => Number.POSITIVE_INFINITY,
  );
}

/** @param {string} threadId @param {Attachment} attachment @param {AbortSignal} signal */
export async function uploadAttachment(threadId, attachment, signal) {
  /** @param {number} fraction */
  const showProgress = (fraction) => {
    attachment.progress = fraction;
    redraw();
  };
  if (attachment.file && !attachment.uploaded) {
    showProgress(0);
    attachment.earlierUploads ??= (await listUploads(threadId)).map((file) => file.filename);
    signal.throwIfAborted();
    attachment.uploaded = await upload(threadId, attachment.file, signal, showProgress);
  }
  showProgress(1);
}

/**
 * Deletes the uploaded file of a removed attachment. Otherwise the agent would still be told about the file.
 * @param {string} threadId
 * @param {Attachment} attachment
 * @param {Attachment[]} others The attachments that stay.
 */
export async function deleteUpload(threadId, { earlierUploads, uploaded, size }, others) {
  if (!earlierUploads) return;
  // Uploading a file that the thread already has stores no second copy. That file belongs to another message or
  // attachment, so it must stay.
  const namesInUse = new Set([...earlierUploads, ...others.map((other) => other.uploaded?.filename)]);
  const added = (await listUploads(threadId)).filter((file) => !namesInUse.has(file.filename));
  // If the upload's response was lost, the name that the server chose is unknown, so the file is matched by its size.
  const stored = added.find((file) => (uploaded ? file.filename === uploaded.filename : file.size === size));
  if (stored) await api.delete(`/api/threads/${threadId}/uploads/${encodeURIComponent(stored.filename)}`);
}
