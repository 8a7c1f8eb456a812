// The messages that were sent during a run, and that the agent has not read yet. The thread's state does not have them
// until then, so only the tab that sent one can show it.

import { isLive } from "../api/runs.js";
import { Draft } from "../ui/draft.js";

/** @typedef {{id: string, runId: string, text: string}} WaitingMessage */

export class Steering {
  /** @type {Draft<{waiting: WaitingMessage[]}>} */
  #draft;

  /** @param {string} threadId */
  constructor(threadId) {
    this.#draft = Draft.of(`steering.${threadId}`);
  }

  get waiting() {
    return this.#draft.values.waiting ?? [];
  }

  /** @param {WaitingMessage} message */
  add(message) {
    this.#draft.update({ waiting: [...this.waiting.filter((it) => it.id !== message.id), message] });
  }

  /**
   * Removes the messages that are now in the thread, or whose run has ended. If the run only paused, unread messages
   * stay, and wait for the next run.
   * @param {(id: string) => unknown} isInThread
   * @param {Run[]} runs
   * @param {boolean} isPaused
   */
  prune(isInThread, runs, isPaused) {
    const hasEnded = (/** @type {string} */ runId) => runs.some((run) => run.run_id === runId && !isLive(run));
    const waiting = this.waiting.filter(({ id, runId }) => !isInThread(id) && (isPaused || !hasEnded(runId)));
    if (waiting.length < this.waiting.length) this.#draft.update({ waiting });
  }
}
