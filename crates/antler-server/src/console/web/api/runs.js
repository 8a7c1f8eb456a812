// Starting and stopping runs. A start whose response is lost can be repeated without starting a second run.

import { api, newUuid, request } from "./client.js";

/** @param {Pick<Run, "status"> | undefined} run */
export const isLive = (run) => run?.status === "running" || run?.status === "pending";

/**
 * The run that is running, or else the oldest pending run, or else the most recent run.
 * @param {Run[]} runs Newest first.
 */
export function currentRun(runs) {
  return runs.find((it) => it.status === "running") ?? runs.findLast((it) => it.status === "pending") ?? runs[0];
}

/** Starts the runs of one thread. */
export class RunStarter {
  #threadId;
  /**
   * The last request and its idempotency key. Cleared once the request is known to have started a run.
   * @type {{json: string, key: string} | undefined}
   */
  #unconfirmed;
  /** @type {{key: string, run: Promise<Run>} | undefined} */
  #inFlight;

  /** @param {string} threadId */
  constructor(threadId) {
    this.#threadId = threadId;
  }

  /**
   * The idempotency key of a request. A repeat of the unconfirmed request gets the same key.
   * @param {unknown} request
   */
  keyFor(request) {
    const json = JSON.stringify(request);
    if (this.#unconfirmed?.json !== json) this.#unconfirmed = { json, key: newUuid() };
    return this.#unconfirmed.key;
  }

  /** Call this once the new run is known to exist. An identical request after that starts another run. */
  confirm() {
    this.#unconfirmed = undefined;
  }

  /** @param {string} key */
  isStarting(key) {
    return this.#inFlight?.key === key;
  }

  /** @param {object} body @param {string} key @returns {Promise<Run>} */
  async start(body, key) {
    if (this.#inFlight?.key === key) return this.#inFlight.run;
    const headers = { "content-type": "application/json", "idempotency-key": key };
    const response = request(`/threads/${this.#threadId}/runs`, {
      method: "POST",
      headers,
      body: JSON.stringify(body),
    });
    this.#inFlight = { key, run: response.then((it) => it.json()) };
    try {
      const run = await this.#inFlight.run;
      this.confirm();
      return run;
    } finally {
      this.#inFlight = undefined;
    }
  }
}

/** @param {string} threadId @param {Run | undefined} run */
export async function stopRun(threadId, run) {
  await api.post(`/threads/${threadId}/runs/${run?.run_id}/cancel?wait=true`).catch((error) => {
    // The run may have just ended by itself.
    if (error.status !== 404 && error.status !== 409) throw error;
  });
}
