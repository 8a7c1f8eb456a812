// Access to a thread's files. They are fetched rather than linked to, because a link cannot carry the API key.

import { ApiError, api, credentials, request } from "./client.js";

export const USER_DATA = "/mnt/user-data";
const OUTPUTS_FOLDER = `${USER_DATA}/outputs`;

/** @param {string} path */
export const fileName = (path) => path.slice(path.lastIndexOf("/") + 1);

/**
 * Resolves `path` against `folder` and removes each `..`, which in a URL could reach a different API route.
 * @param {string} path
 */
export function resolvePath(path, folder = OUTPUTS_FOLDER) {
  const names = [];
  for (const name of (path.startsWith("/") ? path : `${folder}/${path}`).split("/")) {
    if (name === "..") names.pop();
    else if (name && name !== ".") names.push(name);
  }
  return `/${names.join("/")}`;
}

/**
 * The URL of a route that takes a file's or a folder's path.
 * @param {string} threadId
 * @param {"artifacts" | "archives" | "documents" | "folders" | "pages"} route
 * @param {string} path
 */
export function fileUrl(threadId, route, path) {
  return `/api/threads/${threadId}/${route}${resolvePath(path).split("/").map(encodeURIComponent).join("/")}`;
}

/** @param {string} threadId @param {string} path @param {RequestInit} [init] */
export const fetchFile = (threadId, path, init) => request(fileUrl(threadId, "artifacts", path), init);

/**
 * Fetches an image as a `data:` URL. A `blob:` URL has the console's origin, so an SVG opened in its own tab could run
 * scripts there.
 * @param {string} threadId
 * @param {string} path
 * @returns {Promise<string>}
 */
export async function imageUrl(threadId, path) {
  return readBlob(await (await fetchFile(threadId, path)).blob(), "readAsDataURL");
}

/** @param {Blob} blob @param {"readAsText" | "readAsDataURL"} method @returns {Promise<string>} */
export function readBlob(blob, method) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result));
    reader.onerror = () => reject(reader.error);
    reader[method](blob);
  });
}

/**
 * A value that changes whenever the file does.
 * @param {string} threadId
 * @param {string} path
 */
export async function fileVersion(threadId, path) {
  return (await fetchFile(threadId, path, { method: "HEAD" })).headers.get("x-file-version");
}

/** @param {string} threadId */
export async function listUploads(threadId) {
  /** @type {{files: Upload[]}} */
  const { files } = await api.get(`/api/threads/${threadId}/uploads/list`);
  return files;
}

/**
 * Uploads a file with `XMLHttpRequest`, because `fetch` does not report an upload's progress.
 * @param {string} threadId
 * @param {File} file
 * @param {AbortSignal} signal
 * @param {(fraction: number) => void} onProgress
 * @returns {Promise<Upload>}
 */
export async function upload(threadId, file, signal, onProgress) {
  const form = new FormData();
  form.append("files", file);
  const xhr = new XMLHttpRequest();
  xhr.open("POST", `/api/threads/${threadId}/uploads`);
  for (const [name, value] of Object.entries(credentials())) xhr.setRequestHeader(name, value);
  xhr.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
  signal.addEventListener("abort", () => xhr.abort());
  await new Promise((resolve) => {
    xhr.onloadend = resolve;
    xhr.send(form);
  });
  signal.throwIfAborted();
  if (xhr.status === 0) throw new Error(`${file.name} could not be read or sent.`);
  if (xhr.status !== 200) throw ApiError.fromResponse(xhr.status, xhr.responseText);
  const [stored] = JSON.parse(xhr.responseText).files;
  if (!stored) throw new Error(`The server does not take a file named ${file.name}.`);
  return { filename: stored.filename, size: stored.size, path: stored.path };
}
