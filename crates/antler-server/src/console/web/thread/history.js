// A thread's tree of checkpoints, seen from the tip of one branch.

/**
 * @typedef {object} Fork A point where the conversation branches.
 * @property {Checkpoint[]} branches The first checkpoint of each branch.
 * @property {number} selected The index of the displayed branch.
 *
 * @typedef {object} TurnPosition Where a user's message is in the tree.
 * @property {string | null} editFrom The checkpoint to fork from to edit the message.
 * @property {string | null} regenerateFrom The checkpoint to fork from to regenerate the reply.
 * @property {Fork | null} edits The versions of the message.
 * @property {Fork[]} replies The forks within the reply.
 */

export class History {
  /** @type {Map<string | null, Checkpoint>} */
  #byId;
  /**
   * The checkpoint that added each message of this branch.
   * @type {Map<string, Checkpoint>}
   */
  #origins = new Map();
  /** @type {Map<string, TurnPosition>} */
  #turns = new Map();

  /** @param {Checkpoint[]} checkpoints Oldest first. @param {string | null} [tipId] Defaults to the newest. */
  constructor(checkpoints, tipId) {
    this.checkpoints = checkpoints;
    this.#byId = new Map(checkpoints.map((checkpoint) => [checkpoint.checkpoint_id, checkpoint]));
    this.tip = this.#byId.get(tipId ?? null) ?? checkpoints.at(-1);
    /** @type {Set<Checkpoint>} */
    this.branch = new Set();
    for (let checkpoint = this.tip; checkpoint; checkpoint = this.parent(checkpoint)) this.branch.add(checkpoint);
    this.#indexMessages();
  }

  get isAtHead() {
    return this.tip === this.checkpoints.at(-1);
  }

  /** @param {Checkpoint} checkpoint */
  parent(checkpoint) {
    return this.#byId.get(checkpoint.parent_checkpoint_id);
  }

  /** @param {string} messageId */
  origin(messageId) {
    return this.#origins.get(messageId);
  }

  /** @param {string} messageId */
  turn(messageId) {
    return this.#turns.get(messageId);
  }

  /**
   * The checkpoints that a run saved. The thread's root is left out, because it holds only the initial state.
   * @param {string} runId
   */
  runCheckpoints(runId) {
    return this.checkpoints.filter((it) => it.run_id === runId && it.parent_checkpoint_id !== null);
  }

  /**
   * The id of the newest checkpoint that descends from `start`.
   * @param {Checkpoint} start
   */
  newestDescendant(start) {
    /** @type {Set<string | null>} */
    const descendants = new Set([start.checkpoint_id]);
    for (const { checkpoint_id, parent_checkpoint_id } of this.checkpoints) {
      if (descendants.has(parent_checkpoint_id)) descendants.add(checkpoint_id);
    }
    return [...descendants].at(-1) ?? null;
  }

  #indexMessages() {
    const siblings = this.#siblings();
    /** @type {TurnPosition | undefined} */
    let turn;
    for (const checkpoint of [...this.branch].reverse()) {
      const { messages, next, checkpoint_id, parent_checkpoint_id } = checkpoint;
      const branches = siblings.get(checkpoint) ?? [];
      const fork = branches.length > 1 ? { branches, selected: branches.indexOf(checkpoint) } : null;
      if (fork && messages[0]?.type !== "human") turn?.replies.push(fork);
      for (const [index, { id, type }] of messages.entries()) {
        if (this.#origins.has(id)) continue;
        this.#origins.set(id, checkpoint);
        if (type !== "human") continue;
        // An import puts many messages in one checkpoint, and a fork cannot start in the middle of a checkpoint.
        turn = {
          editFrom: index === 0 ? parent_checkpoint_id : null,
          regenerateFrom: index === messages.length - 1 && next.length ? checkpoint_id : null,
          edits: index === 0 ? fork : null,
          replies: [],
        };
        this.#turns.set(id, turn);
      }
    }
  }

  /**
   * Groups the checkpoints that add messages by their nearest ancestor that added messages. Checkpoints without
   * messages, such as a title update, may lie in between.
   */
  #siblings() {
    const parents = new Set(this.checkpoints.map((checkpoint) => checkpoint.parent_checkpoint_id));
    /**
     * For each checkpoint's id, the group that its children join if they add messages.
     * @type {Map<string | null, Checkpoint[]>}
     */
    const childGroups = new Map([[null, []]]);
    /** @type {Map<Checkpoint, Checkpoint[]>} */
    const siblings = new Map();
    for (const checkpoint of this.checkpoints) {
      const group = childGroups.get(checkpoint.parent_checkpoint_id) ?? [];
      // A retry that failed before its first message counts as a branch too, so that the user can switch back from it.
      const isDeadEnd = !parents.has(checkpoint.checkpoint_id) && group.length > 0 && checkpoint.next.length > 0;
      const joinsGroup = checkpoint.messages.length > 0 || isDeadEnd;
      if (joinsGroup) {
        group.push(checkpoint);
        siblings.set(checkpoint, group);
      }
      childGroups.set(checkpoint.checkpoint_id, joinsGroup ? [] : group);
    }
    return siblings;
  }
}
