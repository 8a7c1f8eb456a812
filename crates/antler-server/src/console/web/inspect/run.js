// The details of one run: its duration and usage, its timeline, and its raw events.

import { api } from "../api/client.js";
import { isLive } from "../api/runs.js";
import { poll, streamRunEvents } from "../api/updates.js";
import { fetchSpans } from "../thread/run-records.js";
import { h, redraw, runAction } from "../ui/dom.js";
import { cost, count, duration, pluralize } from "../ui/format.js";
import { jsonTree, preview } from "../ui/json.js";
import { RemoteData } from "../ui/remote-data.js";
import { button, collapsible, emptyState, errorBox } from "../ui/widgets.js";
import { spansFromCheckpoints } from "./estimate.js";
import { statsView } from "./stats.js";
import { statusBadge } from "./status.js";
import { REFRESH_INTERVAL_MS, timelineView } from "./timeline.js";

/** @import { Conversation } from "../thread/conversation.js" */

const EVENTS_PAGE_SIZE = 200;

export class RunDetail {
  #conversation;
  /** @type {RemoteData<{run: Run, spans: Span[]}>} */
  #record;
  /** @type {RemoteData<Span[]>} */
  #estimatedSpans;
  /** @type {RunEvent[]} */
  #events = [];
  #eventLimit = EVENTS_PAGE_SIZE;
  #showsTokens = false;
  #abortController = new AbortController();

  /** @param {Conversation} conversation @param {string} id */
  constructor(conversation, id) {
    const path = `/threads/${conversation.id}/runs/${id}`;
    this.id = id;
    this.#conversation = conversation;
    // The run is fetched first, so that the spans are complete whenever the run is shown as finished.
    this.#record = new RemoteData(async () => ({
      run: await api.get(path),
      spans: await fetchSpans(conversation.id, id),
    }));
    this.#estimatedSpans = new RemoteData(async () => spansFromCheckpoints(conversation, await api.get(path)));
    runAction(() => this.#readEvents(`${path}/stream`));
    poll(() => this.#refresh(), this.#signal, REFRESH_INTERVAL_MS);
  }

  close() {
    this.#abortController.abort();
  }

  view() {
    const content = this.#record.show(
      ({ run, spans }) => [
        summaryView(run, this.#conversation),
        run.error && errorBox(`${run.error.error}: ${run.error.message}`),
        h("h2", "Timeline"),
        this.#timeline(run, spans),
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

  async #refresh() {
    const run = this.#record.value?.run;
    // This object outlives its view when the user switches to another tab.
    const isShown = document.querySelector('.detail[aria-label="Run"]');
    if (isLive(run) && isShown) await this.#record.reload();
  }

  /** @param {string} url */
  async #readEvents(url) {
    await streamRunEvents(url, this.#signal, (event) => {
      this.#events.push(event);
      redraw();
    });
  }

  /** @param {Run} run @param {Span[]} spans */
  #timeline(run, spans) {
    const stopBadge = run.stop_reason && statusBadge(run, this.#conversation);
    if (spans.length || isLive(run)) return timelineView(spans, stopBadge);
    const note = "This run has no recorded spans. It is drawn from its checkpoints, so parallel calls share one time.";
    return this.#estimatedSpans.show((estimated) => {
      if (estimated.length) return [timelineView(estimated, stopBadge), h("p.hint", note)];
      return stopBadge ? timelineView([], stopBadge) : emptyState("This run made no calls.");
    }, this.#conversation.history);
  }

  /** @param {Run} run */
  #eventsView(run) {
    if (!this.#events.length) return emptyState("Events are kept for a day, and only those of a resumable run.");
    const visible = [...this.#events.entries()].filter(([, event]) => this.#showsTokens || !isToken(event));
    const rows = visible.slice(0, this.#eventLimit).map(([index, { name, data, at }]) => {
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
      visible.length > rows.length && button("Show more", () => (this.#eventLimit += EVENTS_PAGE_SIZE)),
    ];
  }
}

/** @param {RunEvent} event */
function isToken({ data }) {
  return Array.isArray(data) && data[0]?.type === "AIMessageChunk";
}

/** @param {Run} run @param {Conversation} conversation */
function summaryView(run, conversation) {
  const { created_at, updated_at, usage } = run;
  const end = isLive(run) ? Date.now() : Date.parse(updated_at);
  return statsView({
    Status: statusBadge(run, conversation),
    Time: duration(end - Date.parse(created_at)),
    Tokens: usage ? count(usage.input_tokens + usage.output_tokens) : "–",
    Cost: usage ? cost(usage) : "–",
  });
}

/** @param {NonNullable<Run["usage"]>["breakdown"]} breakdown */
function usageTable(breakdown) {
  /** @param {string} tag @param {string[]} texts */
  const row = (tag, texts) =>
    h(
      "tr",
      texts.map((text, column) => h(column < 2 ? tag : `${tag}.right`, text)),
    );
  const rows = breakdown.map((it) => {
    const counts = [it.calls, it.input_tokens, it.cached_tokens, it.output_tokens].map(count);
    return row("td", [it.caller, it.model, ...counts, cost(it)]);
  });
  const headerRow = row("th", ["Caller", "Model", "Calls", "Input", "Cached", "Output", "Cost"]);
  return h("div.usage", { tabindex: 0 }, h("table", h("thead", headerRow), h("tbody", rows)));
}
