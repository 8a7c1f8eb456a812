// One branch of the checkpoints of a graph's thread.

import { isObject } from "../ui/json.js";

export class Branch {
  #byId;
  #children;

  /** @param {GraphState[]} all The checkpoints of all branches, newest first. @param {string} [tipId] */
  constructor(all, tipId) {
    this.all = all;
    this.#byId = new Map(all.map((state) => [state.checkpoint_id, state]));
    this.#children = Map.groupBy(all.toReversed(), (state) => state.parent_checkpoint_id);
    this.tip = this.#byId.get(tipId ?? "") ?? all[0];
    /**
     * The checkpoints of this branch, oldest first.
     * @type {GraphState[]}
     */
    this.states = [];
    for (let state = this.tip; state; state = this.parent(state)) this.states.unshift(state);
  }

  get isAtHead() {
    return this.tip === this.all[0];
  }

  /** The checkpoint that a run continues this branch from. Null means the server's current head. */
  get forkId() {
    return this.isAtHead ? null : (this.tip?.checkpoint_id ?? null);
  }

  /** Whether the branch has checkpoints before those that were loaded. */
  get isTruncated() {
    return Boolean(this.states[0]?.parent_checkpoint_id);
  }

  /**
   * The tip's tasks that have not succeeded yet. A task has succeeded if it has a result and no error. A task's
   * `interrupts` do not show whether it is pending, because a finished parallel task still lists an interrupt that was
   * answered.
   */
  get pendingTasks() {
    const hasWritten = (/** @type {GraphTask} */ { result }) => isObject(result) && Object.keys(result).length > 0;
    return this.tip?.tasks.filter((task) => task.error || !hasWritten(task)) ?? [];
  }

  /** @param {GraphState} state */
  parent(state) {
    return this.#byId.get(state.parent_checkpoint_id ?? "");
  }

  /**
   * The checkpoints that have the same parent, including this one.
   * @param {GraphState} state
   */
  siblings(state) {
    return this.#children.get(state.parent_checkpoint_id) ?? [];
  }

  /** @param {GraphState} start */
  newestDescendant(start) {
    /** @type {Set<string | null>} */
    const ids = new Set([start.checkpoint_id]);
    let newest = start;
    for (const state of this.all.toReversed()) {
      if (!ids.has(state.parent_checkpoint_id)) continue;
      ids.add(state.checkpoint_id);
      newest = state;
    }
    return newest;
  }
}
