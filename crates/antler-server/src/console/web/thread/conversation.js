// The client's copy of one thread, kept in sync with the server, and the user's actions on it.
//
// The chat shows the last saved state, overlaid message by message with the live run's trace. A trace always starts at
// its run's first event, so the tab that sent a message, a second tab and a reloaded tab all show the same text.

import { catalog } from "../api/catalog.js";
import { ApiError, api, connection } from "../api/client.js";
import { currentRun, isLive, RunStarter, stopRun } from "../api/runs.js";
import { poll, streamRunEvents } from "../api/updates.js";
import { currentRoute, href, navigate } from "../shell/router.js";
import { SUMMARY_FIELDS, threads } from "../shell/threads.js";
import { redraw } from "../ui/dom.js";
import { Draft } from "../ui/draft.js";
import { errorMessage } from "../ui/format.js";
import { History } from "./history.js";
import { MessageDraft } from "./message-draft.js";
import { Options } from "./options.js";
import { Steering } from "./steering.js";
import { STREAM_MODES, Trace } from "./trace.js";

export class Conversation {
  /** @type {Snapshot} */
  snapshot = { values: {}, next: [], interrupts: [] };
  history = new History([]);
  /**
   * A new thread has an id, but the server creates the thread only with its first run.
   * @type {"new" | "loading" | "open" | "missing"}
   */
  phase;
  /** Why the thread could not be loaded. */
  error = "";
  /**
   * The active run, or else the most recent run.
   * @type {Run | undefined}
   */
  run;
  /** Incremented each time a run's trace has been read to its end, to invalidate memoised views. */
  tracesVersion = 0;
  #isStarting = false;
  #starter;
  #steering;
  /**
   * The tip of the branch that the user switched to.
   * @type {string | null}
   */
  #branchTipId = null;
  /** @type {Map<string, Trace>} */
  #traces = new Map();
  #abortController = new AbortController();
  #syncing = Promise.resolve();
  /** The thread's summary, as JSON, when the thread was last loaded. Polling compares it to detect changes. */
  #version = "";

  /** @param {string} [id] @param {string | null} [branchTipId] */
  constructor(id, branchTipId = null) {
    this.#branchTipId = branchTipId;
    const [section, assistantId] = currentRoute();
    this.draft = MessageDraft.of(id);
    this.id = this.draft.threadId;
    this.options = new Options(section === "assistants" ? assistantId : undefined);
    /** Unsent edits of the user's messages, by message id. The key `editing` holds the id of the one being edited. */
    this.edits = Draft.of(`edits.${this.id}`);
    this.#starter = new RunStarter(this.id);
    this.#steering = new Steering(this.id);
    this.phase = id ? "loading" : "new";
    this.draft.onSent = () => this.#sync();
    poll(() => this.#checkForChanges(), this.signal);
  }

  get signal() {
    return this.#abortController.signal;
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

  get liveTrace() {
    return this.run && this.isLive ? this.#traces.get(this.run.run_id) : undefined;
  }

  get branchTipId() {
    return this.#branchTipId;
  }

  /** Whether the displayed branch is the branch of the most recent run. */
  get isOnLatestBranch() {
    return this.#branchTipId === null;
  }

  /** @returns {Message[]} */
  get messages() {
    const messages = new Map(this.snapshot.values.messages?.map((message) => [message.id, message]));
    for (const message of [...this.#unsavedInput, ...(this.liveTrace?.messages.values() ?? [])]) {
      const isStaleChunk = message.type === "AIMessageChunk" && messages.has(message.id);
      if (!isStaleChunk) messages.set(message.id, message);
    }
    return [...messages.values()];
  }

  /** The messages that were sent during a run, and that the agent has not read yet. */
  get waitingMessages() {
    if (!this.isOnLatestBranch) return [];
    return this.#steering.waiting.filter(({ id }) => !this.#hasMessage(id));
  }

  /** The id of the user's message that is being edited. Setting it to null discards the edit. */
  get editing() {
    return this.edits.values.editing ?? null;
  }

  set editing(id) {
    const previousId = this.editing;
    if (id) this.edits.update({ editing: id });
    else if (previousId) this.edits.update({ editing: undefined, [previousId]: undefined });
  }

  get todos() {
    return this.liveTrace?.values.todos ?? this.snapshot.values.todos ?? [];
  }

  get artifacts() {
    return [...new Set([...(this.snapshot.values.artifacts ?? []), ...(this.liveTrace?.values.artifacts ?? [])])];
  }

  /**
   * The trace of a run, if it has been read.
   * @param {string | null | undefined} runId
   */
  trace(runId) {
    return this.#traces.get(runId ?? "");
  }

  /**
   * Reads all of a run's events into a trace, unless the run already has a trace.
   * @param {string} runId
   */
  async readTrace(runId) {
    if (this.#traces.has(runId)) return;
    const trace = new Trace();
    this.#traces.set(runId, trace);
    try {
      await streamRunEvents(
        `/threads/${this.id}/runs/${runId}/stream?stream_mode=${STREAM_MODES}`,
        this.signal,
        (event) => {
          trace.apply(event);
          redraw();
        },
      );
    } catch (error) {
      // A 404 is expected: a run can be deleted while its messages remain.
      if (!(error instanceof ApiError && error.status === 404)) this.error = errorMessage(error);
    }
    this.tracesVersion++;
    redraw();
    if (this.liveTrace === trace) await this.#sync();
  }

  /**
   * Sends a message. At the head of a thread that has a run in progress, it steers that run.
   * @param {string} text
   * @param {Upload[]} files
   * @param {string | null} [from] The checkpoint to continue from.
   * @param {string} [id] The message's id, which is also the request's idempotency key.
   */
  async send(text, files, from = this.#forkId, id = this.#starter.keyFor([text, files, from])) {
    const message = { type: "human", id, content: text, additional_kwargs: files.length ? { files } : {} };
    const request = { input: { messages: [message] }, checkpoint_id: from };
    const run = await this.#start(from ? request : { ...request, multitask_strategy: "steer" }, id);
    if (!this.#hasMessage(id) && !this.signal.aborted) {
      this.#steering.add({ id, runId: run.run_id, text: text || files.map((file) => file.filename).join(", ") });
    }
  }

  /** Starts a run without input, from a checkpoint or from the tip of the displayed branch. */
  runFrom(checkpointId = this.#forkId) {
    return this.#start({ checkpoint_id: checkpointId });
  }

  retry() {
    const { input, checkpoint_id } = this.run?.kwargs ?? {};
    return this.#isRunWithoutCheckpoints(this.run) ? this.#start({ input, checkpoint_id }) : this.runFrom();
  }

  /**
   * Resumes an interrupt with the user's decisions. The new run inherits the interrupted run's options.
   * @param {Interrupt} interrupt
   * @param {object[]} decisions
   */
  decide(interrupt, decisions) {
    return this.#start({ command: { resume: { [interrupt.id]: { decisions } } }, context: { stream_subagents: true } });
  }

  async stop() {
    await stopRun(this.id, this.run);
    await this.#sync();
  }

  /** @param {Checkpoint} checkpoint */
  switchTo(checkpoint) {
    this.#branchTipId = this.history.newestDescendant(checkpoint);
    return this.#sync();
  }

  /**
   * The id of the displayed branch's tip, or null if that is the head. Null makes a run start from the server's current
   * head, which another client may have advanced.
   */
  get #forkId() {
    return this.history.isAtHead ? null : (this.history.tip?.checkpoint_id ?? null);
  }

  /** @param {Json} request @param {string} [key] The idempotency key. */
  async #start(request, key = this.#starter.keyFor(request)) {
    const mayStart = !this.isBusy || request.multitask_strategy === "steer" || this.#starter.isStarting(key);
    if (!mayStart) throw new Error("The agent is still at work on this thread.");
    this.#isStarting = true;
    try {
      if (!catalog.value) await catalog.reload();
      const defaults = {
        assistant_id: this.options.assistant,
        context: { ...this.options.context, stream_subagents: true },
        stream_mode: STREAM_MODES,
        stream_resumable: true,
        multitask_strategy: "reject",
        if_not_exists: this.phase === "new" ? "create" : "reject",
      };
      const run = await this.#starter.start({ ...defaults, ...request }, key);
      this.#markOpen();
      this.#branchTipId = null;
      await this.#sync();
      return run;
    } finally {
      this.#isStarting = false;
    }
  }

  /** Records that the thread exists. A new thread's page then navigates to the thread's URL. */
  #markOpen() {
    const wasNew = this.phase === "new";
    this.phase = "open";
    this.draft.moveToThread();
    if (wasNew && !this.signal.aborted) navigate(href("threads", this.id));
  }

  /** @param {string | undefined} id */
  #hasMessage(id) {
    return id !== undefined && this.messages.some((message) => message.id === id);
  }

  /** @param {Run | undefined} run */
  #isRunWithoutCheckpoints(run, history = this.history) {
    return run ? history.runCheckpoints(run.run_id).length === 0 : false;
  }

  /**
   * The run's input messages, if the run has not saved them yet or failed before saving them.
   * @returns {Message[]}
   */
  get #unsavedInput() {
    const messages = this.run?.kwargs.input?.messages;
    if (!Array.isArray(messages) || !this.#hasUnsavedInput(this.run, this.history)) return [];
    return messages.filter((message) => message?.type === "human" && message.id);
  }

  /** @param {Run | undefined} run @param {History} history */
  #hasUnsavedInput(run, history) {
    return (
      this.isOnLatestBranch &&
      ["pending", "running", "error"].includes(run?.status ?? "") &&
      this.#isRunWithoutCheckpoints(run, history)
    );
  }

  /** Reloads the thread if another tab or client has changed it. */
  async #checkForChanges() {
    // A new thread may exist already, if the response to its first message was lost.
    if (this.phase === "missing" || (this.phase === "new" && !this.draft.unconfirmedId)) return;
    const summary = api.post("/threads/search", { ids: [this.id], select: SUMMARY_FIELDS });
    // Ignore an error here: `#sync` will fail in the same way, and display the cause.
    const version = await summary.then(JSON.stringify, () => "");
    if (version && version === this.#version) return;
    const existsOnServer = version.includes(this.id);
    if (this.phase === "new" && !existsOnServer) return;
    this.#version = version;
    await this.#sync();
  }

  /** Reloads the thread. Loads are queued, so that an older response never overwrites a newer one. */
  #sync() {
    this.#syncing = this.#syncing.then(async () => {
      if (this.signal.aborted) return;
      try {
        await this.#load();
        this.error = "";
      } catch (error) {
        this.#version = "";
        if (error instanceof ApiError && [404, 422].includes(error.status)) this.phase = "missing";
        else if (!connection.isLost) this.error = errorMessage(error);
      }
      redraw();
    });
    return this.#syncing;
  }

  /** Runs are fetched before checkpoints, so that the history includes every checkpoint of a run seen as finished. */
  async #load() {
    /** @type {Run[]} */
    const runs = await api.get(`/threads/${this.id}/runs?limit=10`);
    const run = currentRun(runs);
    /** @type {{checkpoints: Checkpoint[]}} */
    const { checkpoints } = await api.get(`/api/threads/${this.id}/outline`);
    const isOlderBranch = checkpoints.slice(0, -1).some((it) => it.checkpoint_id === this.#branchTipId);
    if (isLive(run) || !isOlderBranch) this.#branchTipId = null;
    let history = new History(checkpoints, this.#branchTipId);
    // A run that forks has no branch of its own until it saves a checkpoint. Until then, the history is shown up to the
    // checkpoint that the run starts from, so that its unsaved input appears after that checkpoint.
    if (this.#hasUnsavedInput(run, history)) history = new History(checkpoints, run?.kwargs.checkpoint_id);
    const tip = history.tip?.checkpoint_id;
    if (tip) this.snapshot = await api.get(`/threads/${this.id}/state/${tip}`);

    if (this.phase === "loading" && run) this.options.copyFromRun(run);
    if (this.phase === "open" && run?.status !== this.run?.status) threads.refresh();
    if (run?.run_id !== this.run?.run_id) this.#starter.confirm();
    this.history = history;
    this.run = run;
    this.#markOpen();
    const isPaused = this.snapshot.next.length > 0;
    this.#steering.prune((id) => history.origin(id), runs, isPaused);
    if (this.#hasMessage(this.draft.unconfirmedId)) this.draft.confirm();
    if (run) this.readTrace(run.run_id);
  }
}
