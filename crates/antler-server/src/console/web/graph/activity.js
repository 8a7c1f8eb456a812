// What a graph's run is doing between two checkpoints, accumulated from its events.

import { plainText } from "../thread/messages.js";

/** The stream modes whose events `Activity` reads. */
export const STREAM_MODES = ["tasks", "messages-tuple", "custom"];

const MAX_CUSTOM_EVENTS = 20;

export class Activity {
  /**
   * The names of the nodes that are running, by the ids of their tasks. A subgraph's node is `subgraph:node`.
   * @type {Map<string, string>}
   */
  running = new Map();
  /**
   * The names of the nodes that have raised an interrupt.
   * @type {string[]}
   */
  interrupted = [];
  /**
   * The text that models have streamed in this step, by message id.
   * @type {Map<string, string>}
   */
  texts = new Map();
  /**
   * The latest values that this step's nodes have written to the `custom` stream.
   * @type {unknown[]}
   */
  customEvents = [];

  /**
   * @param {RunEvent} event
   * @returns {boolean} Whether a step has begun, which means that a new checkpoint precedes it.
   */
  apply({ name, data }) {
    // A subgraph's event is named like `tasks|subgraph:TASK_ID`.
    const [mode, ...namespace] = name.split("|");
    if (mode === "metadata") this.running.clear();
    if (mode === "custom") this.customEvents = [...this.customEvents, data].slice(-MAX_CUSTOM_EVENTS);
    if (mode === "messages") this.#applyMessage(/** @type {[Message]} */ (data)[0]);
    if (mode !== "tasks") return false;
    const subgraphs = namespace.map((part) => part.replace(/:.*/s, ""));
    return this.#applyTask(/** @type {GraphTask} */ (data), subgraphs);
  }

  /** @param {Message} message */
  #applyMessage({ id, type, content }) {
    if (type === "AIMessageChunk") this.texts.set(id, (this.texts.get(id) ?? "") + plainText(content));
  }

  /** @param {GraphTask} task @param {string[]} subgraphs */
  #applyTask(task, subgraphs) {
    const node = [...subgraphs, task.name].join(":");
    if ("result" in task) {
      this.running.delete(task.id);
      if (task.interrupts?.length) this.interrupted.push(node);
      return false;
    }
    const beginsStep = !this.running.size;
    if (beginsStep) {
      this.texts.clear();
      this.customEvents = [];
    }
    this.running.set(task.id, node);
    return beginsStep;
  }
}
