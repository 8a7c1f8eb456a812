// Polling and event streams. A browser allows six connections to one host across all its tabs, so only an active run in
// a visible tab holds a stream open. Everything else is polled.

import { redraw } from "../ui/dom.js";
import { errorMessage } from "../ui/format.js";
import { reportError } from "../ui/toasts.js";
import { ApiError, connection, request, sleep } from "./client.js";

const POLL_INTERVAL_MS = 2000;
const RECONNECT_DELAY_MS = 1000;
/** The server sends a heartbeat every five seconds. */
const IDLE_TIMEOUT_MS = 20_000;

/**
 * Calls `check` periodically while the tab is visible. `check` must handle its own errors.
 * @param {() => Promise<void>} check
 * @param {AbortSignal} [signal]
 */
export async function poll(check, signal, intervalMs = POLL_INTERVAL_MS) {
  while (!signal?.aborted && !connection.needsSignIn) {
    await check();
    await sleep(intervalMs);
    await untilVisible();
  }
}

/**
 * Calls `onEvent` once for each of a run's events, in order, and reconnects whenever the connection breaks. An event
 * that cannot be parsed or handled is reported and skipped, because reconnecting would only deliver it again.
 * @param {string} url
 * @param {AbortSignal} signal Stops the stream early.
 * @param {(event: RunEvent) => void} onEvent
 */
export async function streamRunEvents(url, signal, onEvent) {
  let lastId = "-1";
  let delivered = 0;
  while (!signal.aborted) {
    await untilVisible();
    // A stream without event ids restarts from the beginning, so the events already delivered are skipped.
    let toSkip = lastId === "-1" ? delivered : 0;
    try {
      for await (const { event = "", data = "null", id } of readEvents(url, lastId, signal)) {
        if (toSkip > 0) {
          toSkip--;
          continue;
        }
        try {
          // An event's id is its time in microseconds.
          const at = id ? Number(id) / 1000 : Date.now();
          onEvent({ name: event, data: JSON.parse(data), at });
        } catch (error) {
          reportError(`A malformed “${event}” event of this run was skipped: ${errorMessage(error)}`);
          redraw();
        }
        lastId = id ?? lastId;
        delivered++;
      }
      return;
    } catch (error) {
      if (error instanceof ApiError && error.status >= 400 && error.status < 500) throw error;
      await sleep(RECONNECT_DELAY_MS);
    }
  }
}

/**
 * Yields the server-sent events of one connection. `EventSource` is not used, because it can send neither an API key
 * nor an initial `Last-Event-ID`.
 * @param {string} url
 * @param {string} lastId
 * @param {AbortSignal} callerSignal
 * @returns {AsyncGenerator<Record<string, string>>}
 */
async function* readEvents(url, lastId, callerSignal) {
  const controller = new AbortController();
  const disconnect = () => controller.abort();
  const signal = AbortSignal.any([callerSignal, controller.signal]);
  const disconnectIfHidden = () => {
    if (document.hidden) disconnect();
  };
  document.addEventListener("visibilitychange", disconnectIfHidden, { signal });
  let idleTimer = setTimeout(disconnect, IDLE_TIMEOUT_MS);
  try {
    const { body } = await request(url, { signal, headers: { "last-event-id": lastId } });
    const reader = /** @type {NonNullable<typeof body>} */ (body).pipeThrough(new TextDecoderStream()).getReader();
    let buffer = "";
    for (let read = await reader.read(); !read.done; read = await reader.read()) {
      clearTimeout(idleTimer);
      idleTimer = setTimeout(disconnect, IDLE_TIMEOUT_MS);
      const texts = (buffer + read.value).split("\n\n");
      buffer = texts.pop() ?? "";
      for (const text of texts) {
        const isComment = text.startsWith(":");
        if (!isComment) yield Object.fromEntries(text.split("\n").map(parseField));
      }
    }
  } finally {
    clearTimeout(idleTimer);
    disconnect();
  }
}

/** @param {string} line */
function parseField(line) {
  const colon = line.indexOf(": ");
  return [line.slice(0, colon), line.slice(colon + 2)];
}

async function untilVisible() {
  if (document.hidden)
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
}
