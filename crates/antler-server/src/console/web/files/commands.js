// The commands that the agent has left running in the background, and the ports on which they listen.

import { api } from "../api/client.js";
import { poll } from "../api/updates.js";
import { h, redraw } from "../ui/dom.js";
import { dateTime, errorMessage } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { RemoteData } from "../ui/remote-data.js";
import { badge, button, errorBox } from "../ui/widgets.js";

/** @import { Conversation } from "../thread/conversation.js" */

/**
 * @typedef {object} Command
 * @property {string} id
 * @property {string} command
 * @property {keyof typeof STATUS_LABELS} status
 * @property {number | null} exit_code
 * @property {string} started_at
 * @property {string | null} output_path
 */

const STATUS_LABELS = {
  running: "Running",
  exited: "Exited",
  stopped: "Stopped",
  timed_out: "Timed out",
  killed: "Killed",
};

export class BackgroundCommands {
  /** Incremented on each load. Views use it to reload the ports and files that a running command may change. */
  pollCount = 0;
  #conversation;
  #url;
  /** @type {Command[]} */
  #commands = [];
  #error = "";
  /** @type {RemoteData<{ports: number[]}>} */
  #ports;
  /**
   * The thread's newest checkpoint when the commands were last loaded.
   * @type {string | undefined}
   */
  #loadedCheckpointId;

  /** @param {Conversation} conversation */
  constructor(conversation) {
    this.#conversation = conversation;
    this.#url = `/api/threads/${conversation.id}`;
    this.#ports = new RemoteData(() => api.get(`${this.#url}/ports`));
    poll(() => this.#checkForChanges(), conversation.signal);
  }

  get runningCount() {
    return this.#commands.filter(({ status }) => status === "running").length;
  }

  /**
   * Reloads the commands if there is a new checkpoint, since its step may have started a command. During a live run,
   * polling reloads them instead.
   */
  reloadIfNewCheckpoint() {
    const newest = this.#conversation.history.checkpoints.at(-1)?.checkpoint_id;
    if (newest !== this.#loadedCheckpointId && !this.#conversation.isLive) {
      this.#loadedCheckpointId = newest;
      this.#load();
    }
  }

  async #checkForChanges() {
    if (this.#conversation.phase !== "open") return;
    if (this.runningCount || this.#conversation.isLive || this.#error) await this.#load();
  }

  async #load() {
    try {
      /** @type {{commands: Command[]}} */
      const { commands } = await api.get(`${this.#url}/background-commands`);
      this.#commands = commands;
      this.#error = "";
    } catch (error) {
      this.#error = errorMessage(error);
    }
    this.pollCount++;
    redraw();
  }

  /** @param {(port: number) => void} openPort */
  view(openPort) {
    if (this.#error) return errorBox(this.#error);
    if (!this.#commands.length) return null;
    /** @param {number} port */
    const portButton = (port) =>
      button([icon("globe"), `Preview port ${port}`], () => openPort(port), { "data-port": port });
    const rows = this.#commands.toReversed().map((command) => this.#commandRow(command));
    return h(
      "section.commands",
      h("h3", "Background commands"),
      this.runningCount > 0 &&
        this.#ports.show(({ ports }) => h("div.file-list", ports.map(portButton)), this.pollCount),
      h("ul", rows),
    );
  }

  /** @param {Command} command */
  #commandRow({ id, command, status, exit_code, started_at, output_path }) {
    const isRunning = status === "running";
    const label = STATUS_LABELS[status] + (exit_code === null ? "" : ` with ${exit_code}`);
    const hasFailed = Boolean(exit_code) || status === "timed_out" || status === "killed";
    const endedTone = hasFailed ? "bad" : "plain";
    const stop = async () => {
      await api.post(`${this.#url}/background-commands/${id}/stop`);
      await this.#load();
    };
    return h(
      "li",
      { key: id },
      h("span.code.clipped", { title: `${command}\nStarted ${dateTime(started_at)}` }, command),
      badge(label, isRunning ? "good" : endedTone),
      output_path && h("button.chip", { type: "button", "data-file": output_path }, "Output"),
      isRunning && button("Stop", stop, { class: "chip", "aria-label": `Stop ${command}` }),
    );
  }
}
