// Requests to the server, with the user's key or session.

import { redraw } from "../ui/dom.js";

export const AUTH = "/api/v1/auth";
const CHANGE_PASSWORD = `${AUTH}/change-password`;
const API_KEY_ITEM = "antler.key";
export const OPTIONS_KEY = "antler.options";
/** This storage item changes at each sign-in or sign-out to notify other tabs, since cookies fire no event. */
const CHANGE_MARKER = "antler.signedInAt";

export const connection = { isLost: false, needsSignIn: false, isSwitchingUser: false };

/**
 * Settles when no change of password is in flight.
 * @type {Promise<unknown>}
 */
let passwordChange = Promise.resolve();

export class ApiError extends Error {
  /** @param {number} status Zero if the server was not reached. @param {string} detail */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }

  /** @param {number} status @param {string} body */
  static fromResponse(status, body) {
    if (status === 401) connection.needsSignIn = true;
    try {
      const { detail } = JSON.parse(body);
      return new ApiError(status, detail?.message ?? detail);
    } catch {
      // The body is not JSON, so the response came from a proxy.
      return new ApiError(status, `The server answered with status ${status}.`);
    }
  }

  static unreachable() {
    return new ApiError(0, "The server cannot be reached.");
  }
}

export const hasKey = () => localStorage.getItem(API_KEY_ITEM) !== null;

const csrfToken = () => document.cookie.match(/(?:^|; )csrf_token=([^;]+)/)?.[1];

export const hasSession = () => !hasKey() && csrfToken() !== undefined;

/**
 * Reloads the page as the user of `key`. If `key` is null, the session cookie identifies the user.
 * @param {string | null} key
 * @param {boolean} [isSameUser] Whether the same user has signed in again. Their drafts and options are then kept.
 */
export function switchUser(key, isSameUser = false) {
  if (!isSameUser) forgetUser();
  if (key === null) localStorage.removeItem(API_KEY_ITEM);
  else localStorage.setItem(API_KEY_ITEM, key);
  localStorage.setItem(CHANGE_MARKER, String(Date.now()));
  reloadPage();
}

export async function signOut() {
  if (csrfToken()) await request(`${AUTH}/logout`, { method: "POST" });
  switchUser(null);
}

/** @param {object} fields */
export function changePassword(fields) {
  const change = api.post(CHANGE_PASSWORD, { ...fields, remember_me: true });
  passwordChange = Promise.allSettled([change]);
  return change;
}

/** Removes the previous user's key, options and drafts from this browser. */
export function forgetUser() {
  localStorage.removeItem(API_KEY_ITEM);
  localStorage.removeItem(OPTIONS_KEY);
  sessionStorage.clear();
}

// All tabs share the API key and the session, so each reloads when another tab changes them.
addEventListener("storage", ({ key }) => {
  if (key !== CHANGE_MARKER) return;
  sessionStorage.clear();
  reloadPage();
});

/** Reloads, so that none of the previous user's data stays on the page. */
function reloadPage() {
  connection.isSwitchingUser = true;
  location.reload();
}

/** @returns {Record<string, string>} */
export function credentials(key = localStorage.getItem(API_KEY_ITEM)) {
  if (key !== null) return { authorization: `Bearer ${key}` };
  const token = csrfToken();
  return token ? { "x-csrf-token": token } : {};
}

/** @param {string} path @param {RequestInit} [init] @returns {Promise<Response>} */
export async function request(path, init = {}) {
  const sentToken = csrfToken();
  const response = await fetch(path, { ...init, headers: { ...credentials(), ...init.headers } }).catch(() => {
    init.signal?.throwIfAborted();
    return null;
  });
  // A change of password ends the old session before the browser gets the new one. A request that is refused in between
  // is sent again with the new session.
  if (response?.status === 401 && path !== CHANGE_PASSWORD) {
    await passwordChange;
    if (hasSession() && csrfToken() !== sentToken) return request(path, init);
  }
  // Behind nginx, an unreachable server shows as status 502.
  const isLost = !response || response.status === 502;
  if (isLost !== connection.isLost || response?.status === 401) redraw();
  connection.isLost = isLost;
  if (isLost) throw ApiError.unreachable();
  if (!response.ok) throw ApiError.fromResponse(response.status, await response.text());
  return response;
}

/** @param {string} method */
function jsonRequest(method) {
  /** @template T @param {string} path @param {object} [body] @returns {Promise<T>} */
  return async (path, body) => {
    const bodyInit = body && { body: JSON.stringify(body), headers: { "content-type": "application/json" } };
    const response = await request(path, { method, ...bodyInit });
    const text = await response.text();
    return text ? JSON.parse(text) : /** @type {T} */ (undefined);
  };
}

export const api = {
  get: jsonRequest("GET"),
  post: jsonRequest("POST"),
  put: jsonRequest("PUT"),
  patch: jsonRequest("PATCH"),
  delete: jsonRequest("DELETE"),
};

/** @param {number} milliseconds @returns {Promise<void>} */
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Makes a random UUID. `crypto.randomUUID` is not used, because over plain HTTP it exists only on localhost. */
export function newUuid() {
  const hex = [...crypto.getRandomValues(new Uint8Array(15))].map((byte) => byte.toString(16).padStart(2, "0"));
  // The inserted `4` and `8` are the UUID's version and variant digits.
  return hex.join("").replace(/(.{8})(.{4})(.{3})(.{3})/, "$1-$2-4$3-8$4-");
}
