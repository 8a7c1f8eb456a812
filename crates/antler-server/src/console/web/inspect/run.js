// The details of one run: its duration and usage, its timeline, and its raw events.

import { api } from "../api/client.js";
import { poll, streamRunEvents } from "../api/updates.js";
import { Trace } from "../thread/trace.js";
import { h, redraw, runAction } from "../ui/dom.js";
import { cost, count, duration, pluralize } from "../ui/format.js";
import { jsonTree, preview } from "../ui/json.js";
import { RemoteData } from "../ui/remote-data.js";
import { badge, button, collapsible, emptyState, errorBox } from "../ui/widgets.js";
import { statsView } from "./stats.js";
import { spansFromCheckpoints, timelineView } from "./timeline.js";

/** @import { Conversation } from "../thread/conversation.js" */
/** @import { Span } from "../thread/trace.js" */

const EVENTS_PAGE_SIZE = 200;
const STATUSES = /** @type {const} */ ({
  pending: ["Pending", "waiting"],
  running: ["Running", "waiting"],
  success: ["Done", "good"],
  error: ["Failed", "bad"],
  interrupted: ["Stopped", "plain"],
});

/** @param {Run["status"]} status */
export function statusBadge(status) {
  const [label, tone] = STATUSES[status];
  return badge(label, tone);
}

export class RunDetail {
  #conversation;
  /** @type {RemoteData<Run>} */
  #run;
  /** @type {RemoteData<Span[]>} */
  #checkpointSpans;
  #trace = new Trace();
  /** @type {RunEvent[]} */
  #events = [];
  #hasAllEvents = false;
  #shownEvents = EVENTS_PAGE_SIZE;
  #showsTokens = false;
  #abortController = new AbortController();

  /** @param {Conversation} conversation @param {string} id */
  constructor(conversation, id) {
    const path = `/threads/${conversation.id}/runs/${id}`;
    this.id = id;
    this.#conversation = conversation;
    this.#run = new RemoteData(() => api.get(path));
    this.#checkpointSpans = new RemoteData(async () =>
      spansFromCheckpoints(conversation, this.#run.value ?? (await api.get(path))),
    );
    runAction(() => this.#readEvents(`${path}/stream`));
    // Redraw periodically, so that the elapsed time and the timeline's bars advance between events.
    poll(async () => this.#tick(), this.#signal);
  }

  close() {
    this.#abortController.abort();
  }

  view() {
    const content = this.#run.show(
      (run) => [
        summaryView(run),
        run.error && errorBox(`${run.error.error}: ${run.error.message}`),
        h("h2", "Timeline"),
        this.#timeline(run),
        run.usage && [h("h2", "Usage"), usageTable(run.usage.breakdown)],
        h("h2", "Raw"),
        collapsible("raw", `${this.id}/request`, "Request", () => jsonTree(`${this.id}/request`, run.kwargs)),
        collapsible("raw", `${this.id}/events`, pluralize(this.#events.length, "event"), () => this.#eventsView(run)),
      ],
      this.#conversation.run,
    );
    return h("section.detail", { key: this.id, "aria-label": "Run", tabindex: 0 }, content);
  }

  get #signal() {
    return AbortSignal.any([this.#abortController.signal, this.#conversation.signal]);
  }

  #tick() {
    if (this.#run.value?.status === "running") redraw();
  }

  /** @param {string} url */
  async #readEvents(url) {
    await streamRunEvents(url, this.#signal, (event) => {
      this.#events.push(event);
      this.#trace.apply(event);
      redraw();
    });
    this.#hasAllEvents = true;
  }

  /** @param {Run} run */
  #timeline(run) {
    const { resumable, stream_mode } = run.kwargs;
    const isTraced = resumable && stream_mode.includes("tools") && stream_mode.includes("messages-tuple");
    if (isTraced && (this.#events.length || !this.#hasAllEvents)) {
      return timelineView(run, this.#trace.spans, this.#trace.subagents);
    }
    const note = "This is drawn from the run’s checkpoints, so calls that ran side by side share one time.";
    return this.#checkpointSpans.show(
      (spans) => [timelineView(run, spans), h("p.hint", note)],
      this.#conversation.history,
    );
  }

  /** @param {Run} run */
  #eventsView(run) {
    if (!this.#events.length) return emptyState("Events are kept for a day, and only those of a resumable run.");
    const visible = [...this.#events.entries()].filter(([, event]) => this.#showsTokens || !isToken(event));
    const rows = visible.slice(0, this.#shownEvents).map(([index, { name, data, at }]) => {
      const id = `${this.id}/event/${index}`;
      const summary = () => [
        h("span.meta", duration(Math.max(0, at - Date.parse(run.created_at)))),
        h("span.json-key", name),
        h("span.preview", preview(Array.isArray(data) ? (data[0] ?? data) : data)),
      ];
      return h("div", { key: id, memo: [] }, () => collapsible("json-branch", id, summary, () => jsonTree(id, data)));
    });
    const tokenToggleProps = { class: "chip", "aria-pressed": this.#showsTokens };
    return [
      button("Show each token", () => (this.#showsTokens = !this.#showsTokens), tokenToggleProps),
      h("div.json.events", rows),
      visible.length > rows.length && button("Show more", () => (this.#shownEvents += EVENTS_PAGE_SIZE)),
    ];
  }
}

/** @param {RunEvent} event */
function isToken({ data }) {
  return Array.isArray(data) && data[0]?.type === "AIMessageChunk";
}

/** @param {Run} run */
function summaryView({ status, created_at, updated_at, usage }) {
  const end = status === "running" ? Date.now() : Date.parse(updated_at);
  return statsView({
    Status: statusBadge(status),
    Time: status === "pending" ? "–" : duration(end - Date.parse(created_at)),
    Tokens: usage ? count(usage.input_tokens + usage.output_tokens) : "–",
    Cost: usage ? cost(usage) : "–",
  });
}

/** @param {NonNullable<Run["usage"]>["breakdown"]} breakdown */
function usageTable(breakdown) {
  /** @param {string} cell @param {string[]} texts */
  const row = (cell, texts) =>
    h(
      "tr",
      texts.map((text, column) => h(column < 2 ? cell : `${cell}.right`, text)),
    );
  const rows = breakdown.map((it) => {
    const counts = [it.calls, it.input_tokens, it.cached_tokens, it.output_tokens].map(count);
    return row("td", [it.caller, it.model, ...counts, cost(it)]);
  });
  const head = row("th", ["Caller", "Model", "Calls", "Input", "Cached", "Output", "Cost"]);
  return h("div.usage", { tabindex: 0 }, h("table", h("thead", head), h("tbody", rows)));
}
