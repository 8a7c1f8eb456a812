// The messages that were sent during a run, and that the agent has not read yet. The thread's state does not have them
// until then, so only the tab that sent one can show it.

import { isLive } from "../api/runs.js";
import { Draft } from "../ui/draft.js";

/** @typedef {{id: string, runId: string, text: string}} WaitingMessage */

export class Steering {
  /** @type {Draft<{waiting: WaitingMessage[]}>} */
  #saved;

  /** @param {string} threadId */
  constructor(threadId) {
    this.#saved = Draft.of(`steering.${threadId}`);
  }

  get waiting() {
    return this.#saved.values.waiting ?? [];
  }

  /** @param {WaitingMessage} message */
  add(message) {
    this.#saved.update({ waiting: [...this.waiting.filter((it) => it.id !== message.id), message] });
  }

  /**
   * Removes the messages that were saved or whose run has ended. If the run only paused, unsaved messages stay, and
   * wait for the next run.
   * @param {(id: string) => unknown} isSaved
   * @param {Run[]} runs
   * @param {boolean} isPaused
   */
  prune(isSaved, runs, isPaused) {
    const hasEnded = (/** @type {string} */ runId) => runs.some((run) => run.run_id === runId && !isLive(run));
    const waiting = this.waiting.filter(({ id, runId }) => !isSaved(id) && (isPaused || !hasEnded(runId)));
    if (waiting.length < this.waiting.length) this.#saved.update({ waiting });
  }
}
