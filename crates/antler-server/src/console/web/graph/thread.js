// The client's copy of a thread of a project's own graph, kept in sync with the server, and the user's actions on it.

import { ApiError, api, connection, newUuid } from "../api/client.js";
import { currentRun, isLive, RunStarter, stopRun } from "../api/runs.js";
import { poll, streamRunEvents } from "../api/updates.js";
import { href, navigate } from "../shell/router.js";
import { SUMMARY_FIELDS, threads } from "../shell/threads.js";
import { redraw } from "../ui/dom.js";
import { errorMessage } from "../ui/format.js";
import { Activity, STREAM_MODES } from "./activity.js";
import { Branch } from "./branch.js";

/** Each checkpoint comes with its whole state, so only the newest are loaded at first. */
const PAGE_SIZE = 30;
const MAX_CHECKPOINTS = 1000;

export class GraphThread {
  branch = new Branch([]);
  activity = new Activity();
  /**
   * The active run, or else the most recent run.
   * @type {Run | undefined}
   */
  run;
  /**
   * A new thread has an id, but the server creates the thread only with its first run.
   * @type {"new" | "loading" | "open" | "missing"}
   */
  phase;
  /** Why the thread could not be loaded. */
  error = "";
  /**
   * The error from reading the checkpoints. Reading fails if LangGraph has saved an input that the state's Pydantic
   * model rejects.
   */
  historyError = "";
  #assistantId;
  #runOptions;
  #starter;
  #isStarting = false;
  #limit = PAGE_SIZE;
  /** @type {string | undefined} */
  #tipId;
  #abortController = new AbortController();
  #syncing = Promise.resolve();
  #isSyncQueued = false;
  /** The thread's summary, as JSON, when the thread was last loaded. */
  #version = "";

  /** @param {string | undefined} id @param {string} assistantId @param {() => object} runOptions */
  constructor(id, assistantId, runOptions) {
    this.id = id ?? newUuid();
    this.phase = id ? "loading" : "new";
    this.#assistantId = assistantId;
    this.#runOptions = runOptions;
    this.#starter = new RunStarter(this.id);
    poll(() => this.#checkForChanges(), this.#abortController.signal);
  }

  close() {
    this.#abortController.abort();
  }

  get isLive() {
    return isLive(this.run);
  }

  get isBusy() {
    return this.isLive || this.#isStarting;
  }

  get hasEarlier() {
    return this.branch.isTruncated && this.#limit < MAX_CHECKPOINTS;
  }

  loadEarlier() {
    this.#limit = Math.min(2 * this.#limit, MAX_CHECKPOINTS);
    return this.#sync();
  }

  /** @param {GraphState} state The first checkpoint of another branch. */
  switchTo(state) {
    this.#tipId = this.branch.newestDescendant(state).checkpoint_id;
    this.branch = new Branch(this.branch.all, this.#tipId);
  }

  /** @param {unknown} input */
  submit(input) {
    return this.#start({ input });
  }

  /** Starts a run without input, from a checkpoint or from the tip of the displayed branch. */
  runFrom(checkpointId = this.branch.forkId) {
    return this.#start({ checkpoint_id: checkpointId });
  }

  /** @param {{id: string}} interrupt @param {unknown} answer */
  resume(interrupt, answer) {
    return this.#start({ command: { resume: { [interrupt.id]: answer } } });
  }

  /** @param {Interrupt} interrupt @param {object[]} decisions */
  decide(interrupt, decisions) {
    return this.resume(interrupt, { decisions });
  }

  async stop() {
    await stopRun(this.id, this.run);
    await this.#sync();
  }

  /** @param {GraphState} state @param {Json} values @param {string | undefined} asNode */
  async updateState(state, values, asNode) {
    // The id is omitted for the thread's newest checkpoint. The server keeps the writes of that checkpoint's finished
    // tasks only if the request names no checkpoint.
    const checkpoint_id = state === this.branch.all[0] ? undefined : state.checkpoint_id;
    await api.post(`/threads/${this.id}/state`, { values, as_node: asNode, checkpoint_id });
    this.#tipId = undefined;
    await this.#sync();
  }

  /** @param {object} request */
  async #start(request) {
    const body = {
      assistant_id: this.#assistantId,
      checkpoint_id: this.branch.forkId,
      stream_mode: STREAM_MODES,
      stream_subgraphs: true,
      stream_resumable: true,
      multitask_strategy: "reject",
      if_not_exists: this.phase === "new" ? "create" : "reject",
      ...this.#runOptions(),
      ...request,
    };
    this.#isStarting = true;
    try {
      await this.#starter.start(body, this.#starter.keyFor(request));
      const wasNew = this.phase === "new";
      this.phase = "open";
      this.#tipId = undefined;
      if (wasNew && !this.#abortController.signal.aborted) navigate(href("threads", this.id));
      await this.#sync();
    } finally {
      this.#isStarting = false;
    }
  }

  /**
   * Reloads the thread if another client has changed it. A live run is always reloaded, because it may not stream its
   * steps.
   */
  async #checkForChanges() {
    if (this.phase === "new" || this.phase === "missing") return;
    const summary = api.post("/threads/search", { ids: [this.id], select: SUMMARY_FIELDS });
    // Ignore an error here: `#sync` will fail in the same way, and display the cause.
    const version = await summary.then(JSON.stringify, () => "");
    if (version && version === this.#version && !this.isLive) return;
    this.#version = version;
    await this.#sync();
  }

  /** Reloads the thread. Loads run one at a time, and calls made during a load share one follow-up load. */
  #sync() {
    if (this.#isSyncQueued) return this.#syncing;
    this.#isSyncQueued = true;
    this.#syncing = this.#syncing.then(async () => {
      this.#isSyncQueued = false;
      if (!this.#abortController.signal.aborted) await this.#load().catch((error) => this.#showError(error));
      redraw();
    });
    return this.#syncing;
  }

  /** @param {unknown} error */
  #showError(error) {
    this.#version = "";
    if (error instanceof ApiError && error.status === 404) this.phase = "missing";
    else if (!connection.isLost) this.error = errorMessage(error);
  }

  /** Runs are fetched before checkpoints, so that the history includes every checkpoint of a run seen as finished. */
  async #load() {
    const run = currentRun(await api.get(`/threads/${this.id}/runs?limit=10`));
    const states = await this.#loadHistory();
    if (isLive(run)) this.#tipId = undefined;
    if (run?.status !== this.run?.status) threads.refresh();
    if (run && run.run_id !== this.run?.run_id) this.#follow(run);
    this.branch = new Branch(states, this.#tipId);
    this.run = run;
    this.phase = "open";
    this.error = "";
  }

  /** @returns {Promise<GraphState[]>} */
  async #loadHistory() {
    try {
      const states = await api.post(`/threads/${this.id}/history`, { limit: this.#limit });
      this.historyError = "";
      return states;
    } catch (error) {
      if (!(error instanceof ApiError && error.status === 500)) throw error;
      this.historyError = error.message;
      return [];
    }
  }

  /** @param {Run} run */
  async #follow(run) {
    const activity = new Activity();
    this.activity = activity;
    const url = `/threads/${this.id}/runs/${run.run_id}/stream?stream_mode=${STREAM_MODES}`;
    await streamRunEvents(url, this.#abortController.signal, (event) => {
      const hasBegunStep = activity.apply(event);
      if (hasBegunStep && this.isLive) this.#sync();
      redraw();
    }).catch((error) => (this.error = errorMessage(error)));
    if (this.isLive) await this.#sync();
    redraw();
  }
}
