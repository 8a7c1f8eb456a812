// A run's spans, as bars on a shared time axis.

import { describeCall } from "../chat/calls.js";
import { h } from "../ui/dom.js";
import { count, duration } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { badge } from "../ui/widgets.js";

/** @import { Child } from "../ui/dom.js" */
/** @import { IconName } from "../ui/icons.js" */

/**
 * @typedef {object} Row
 * @property {Span["kind"] | "retry"} kind
 * @property {number} depth
 * @property {IconName} iconName
 * @property {string} label
 * @property {string} [detail]
 * @property {Child} [status]
 * @property {string} [error]
 * @property {string} [tokens]
 * @property {number} start
 * @property {number} end
 * @property {string} time
 */

/** How often the timeline of a live run is reloaded. */
export const REFRESH_INTERVAL_MS = 1000;

/** @type {Partial<Record<Span["kind"], string>>} */
const WAIT_DETAILS = {
  delay: "Scheduled for later",
  queue: "Waiting for its turn",
  setup: "Preparing the run",
};
const OUTCOME_BADGES = /** @type {const} */ ({
  error: ["Failed", "bad"],
  rejected: ["Rejected", "plain"],
  interrupted: ["Interrupted", "waiting"],
  cancelled: ["Stopped", "plain"],
  cut_off: ["Cut off", "bad"],
  unknown: ["Not run again", "plain"],
});

/**
 * @param {Span[]} spans A span whose parent is not among them is drawn at the top level.
 * @param {Child} [ending] A last row, which says why the run stopped.
 */
export function timelineView(spans, ending) {
  const ids = new Set(spans.map((span) => span.id));
  const children = Map.groupBy(spans, ({ parent_id = -1 }) => (ids.has(parent_id) ? parent_id : null));
  const now = Date.now();
  /** @param {number | null} parentId @param {number} depth @returns {Row[]} */
  const descendantRows = (parentId, depth) =>
    (children.get(parentId) ?? []).flatMap((span) => {
      const row = spanRow(span, depth, now);
      const retryRows = (span.retries ?? []).map((retry) => retryRow(retry, row));
      return [row, ...retryRows, ...descendantRows(span.id, depth + 1)];
    });
  const rows = descendantRows(null, 0);
  const axisStart = rows.reduce((time, row) => Math.min(time, row.start), Infinity);
  const axisEnd = rows.reduce((time, row) => Math.max(time, row.end), axisStart + 1);
  return h(
    "ol.timeline",
    rows.map((row) => rowView(row, axisStart, axisEnd)),
    ending && h("li.ending", h("span.line", icon("stop"), ending)),
  );
}

/** @param {Row} row @param {number} axisStart @param {number} axisEnd */
function rowView(row, axisStart, axisEnd) {
  const { kind, depth, iconName, label, detail, status, error, tokens, start, end, time } = row;
  const percent = (/** @type {number} */ length) => `${(100 * length) / (axisEnd - axisStart)}%`;
  const bar = `margin-left: min(${percent(start - axisStart)}, 100% - 3px); width: ${percent(end - start)}`;
  return h(
    "li",
    { "data-kind": kind, "data-nested": depth > 0, style: `--depth: ${depth}` },
    h("span.line", icon(iconName), h("strong", label), h("span.clipped", { title: detail }, detail), status),
    h("span.track", h("span", { style: bar })),
    h("span.meta.tokens", tokens),
    h("span.meta", time),
    error && h("p.reason", error),
  );
}

/** @param {Span} span @param {number} depth @param {number} now @returns {Row} */
function spanRow(span, depth, now) {
  const { kind, error, input_tokens, output_tokens = 0 } = span;
  const start = Date.parse(span.started_at);
  const end = span.ended_at ? Date.parse(span.ended_at) : Math.max(start, now);
  return {
    ...describeSpan(span),
    kind,
    depth,
    status: outcomeBadge(span),
    error,
    tokens: input_tokens === undefined ? "" : `${count(input_tokens)} in, ${count(output_tokens)} out`,
    start,
    end,
    time: timeLabel(span, end - start),
  };
}

/**
 * The row of a failed attempt, whose bar shows the wait before the next attempt.
 * @param {Retry} retry
 * @param {Row} call
 * @returns {Row}
 */
function retryRow({ failed_at, error, wait_ms, fallback }, call) {
  const start = Date.parse(failed_at);
  const end = Math.max(start, Math.min(start + wait_ms, call.end));
  return {
    kind: "retry",
    depth: call.depth + 1,
    iconName: "redo",
    label: fallback ? "fallback" : "retry",
    detail: fallback,
    error,
    start,
    end,
    time: fallback ? "" : duration(end - start),
  };
}

/** @param {Span} span @returns {Pick<Row, "iconName" | "label" | "detail">} */
function describeSpan({ kind, name = "", purpose, description }) {
  switch (kind) {
    case "model":
      return { iconName: "spark", label: purpose ?? "model", detail: name };
    case "tool":
      return { iconName: describeCall({ name, args: {} }).iconName, label: name, detail: description };
    case "node":
      return { iconName: "circle", label: name };
    case "restart":
      return { iconName: "clock", label: kind, detail: name === "crash" ? "After a crash" : "After a shutdown" };
    default:
      return { iconName: "clock", label: kind, detail: WAIT_DETAILS[kind] };
  }
}

/** @param {Span} span */
function outcomeBadge({ outcome, exit_code }) {
  if (!outcome) return h("span.pulse", { role: "img", "aria-label": "In progress" });
  if (exit_code) return badge(`Exit code ${exit_code}`, "bad");
  if (outcome === "success") return null;
  const [label, tone] = OUTCOME_BADGES[outcome];
  return badge(label, tone);
}

/**
 * Formats a span's duration. A crash happens at an unknown time after the run's last save. So for a span that the crash
 * cut off, the duration is only a lower bound, and for the restart after the crash, only an upper bound.
 * @param {Span} span
 * @param {number} milliseconds
 */
function timeLabel({ kind, name, outcome }, milliseconds) {
  if (outcome === "cut_off") return milliseconds < 1 ? "–" : `≥ ${duration(milliseconds)}`;
  if (kind === "restart" && name === "crash") return `≤ ${duration(milliseconds)}`;
  return duration(milliseconds);
}
